"""The error that users can act on."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the file, the place and the remedy."""


def did_you_mean(name: str, known: Iterable[object]) -> str:
    """Return a sentence that suggests the closest known name, or nothing if none is close.

    Examples
    --------
    >>> did_you_mean("gendre", ["talk", "gender"])
    ' Did you mean "gender"?'
    """
    spellings = {str(option).casefold(): str(option) for option in known}
    close = get_close_matches(name.casefold(), spellings, n=1)
    return f' Did you mean "{spellings[close[0]]}"?' if close else ""


def explain_invalid(
    faults: Iterable[Mapping[str, Any]], known: Collection[str], kind: str
) -> list[str]:
    """Return a sentence for each of pydantic's faults, where `known` are the allowed names."""
    sentences = []
    for fault in faults:
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            choices = f"The {kind}s are: {', '.join(known)}.{did_you_mean(name, known)}"
            sentences.append(f'There is no {kind} "{name}". {choices}')
        elif fault["type"] == "missing":
            sentences.append(f'The {kind} "{name}" is missing.')
        else:
            sentences.append(f'The {kind} "{name}" cannot be {fault["input"]!r}. {fault["msg"]}.')
    return sentences
