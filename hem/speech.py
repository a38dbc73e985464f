"""What in a transcript was said, as against heard or noted."""

import re

_BRACKETS = re.compile(r"\([^()]{0,300}\)|\[[^\[\]]{0,300}\]|（[^（）]{0,20}）")
_SOUND_WORDS = 4


def without_sounds(text: str) -> str:
    """Drop whatever is in square brackets, and asides of up to four words in round ones.

    Examples
    --------
    >>> without_sounds("[Music] Yes (Audience laughs) (and I do mean this)").split()
    ['Yes', '(and', 'I', 'do', 'mean', 'this)']
    """

    def kept(match: re.Match[str]) -> str:
        is_speech = match[0][0] == "(" and len(match[0][1:-1].split()) > _SOUND_WORDS
        return match[0] if is_speech else " "

    return _BRACKETS.sub(kept, text)
