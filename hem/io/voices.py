"""Who says each line. Labels and times are told from speech by how they recur."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, chain, groupby, islice, pairwise
from typing import NamedTuple

CLOCK = r"\d+:\d\d?(?::\d\d?)?(?:[.,:]\d{1,3})?"

_OPENING_WORDS = 40
"""A tool labels a transcript from its start, after a title at most. Speech has no such habit."""
_NEARLY_ALL = 0.9
_FEWEST_REPEATS = 3

_SPAN = rf"{CLOCK}(?: ?[AP]M\b(?!:))?(?:\s*(?:-+>?|–)\s*{CLOCK})?"
_SPELT = r"(?:\d+ (?:hour|minute|second)s?,? ?){1,3}"
_BRACKETED_TIME = re.compile(rf"[\[(]{_SPAN}[\])](?:\s*[-–:]\s|\s*)")
_TIME_ALONE = re.compile(rf"(?:{_SPAN}|{_SPELT})$")
_TIME_FIRST = re.compile(rf"{_SPAN}(?:\s+[-–|]|:)?\s+")
_NAME_AND_TIME = re.compile(
    rf"\[?(?P<name>[^\[\]]{{1,60}}?)\]?(?P<gap>\s+)(?:[-–|] )?[\[(]?{_SPAN}[\])]?:?$"
)
_TOOLS_NOTE = re.compile(r"Transcribed by \S*otter\.ai|.{1,60} (?:started|stopped) transcription")

_NUMBERED = r"(?i:(?:unknown )?speaker[ _]?\d{1,3}|unknown speaker)|Speaker [A-Z]\b"
_WORD = r"(?:(?:Dr|Mrs?|Ms|Prof|[A-Z])\.|[^\W\da-z_][\w'’-]{0,30})"
_PARTICLE = r"(?:van|von|der?|den|da|di|del|la|al|bin)"
_NAME = rf"(?:{_NUMBERED}|{_WORD}(?: (?:{_PARTICLE} ){{0,2}}{_WORD}){{0,3}}(?: \d{{1,3}})?)"
_ASIDE = r"(?: ?\([^()]{1,40}\))?"  # As in "Ana Ruiz (she/her)".
_IS_NAME = re.compile(_NAME + _ASIDE)
_IS_NUMBERED = re.compile(_NUMBERED)
_ANY_LABEL = re.compile(r"(?:>> ?|- )?\[?(?P<name>[^:\[\]]{1,60}?)\]?(?::(?:\s+|$)|：)")
_LABEL = re.compile(
    rf"(?:^(?:>> ?|- )?|(?<=[.!?…\"”)\]] ))(?:\[?(?P<name>{_NAME}{_ASIDE})\]?:(?:\s+|$)"
    rf"|[\[(](?P<number>{_NUMBERED})[\])]\s*)"
)


class Line(NamedTuple):
    """A line of a transcript. The lines of a caption share a `cue`. A `voice` starts a turn."""

    text: str
    cue: int
    voice: str | None = None


def with_voices(lines: list[Line], *, are_captions: bool) -> list[Line]:
    """Return the lines of speech without labels and times, each with its voice if it has one."""
    lines = [line for line in lines if not _TOOLS_NOTE.fullmatch(line.text)]
    if not are_captions:
        lines = _without_times(lines)
    lines = _without_name_lines(lines, are_captions)
    # A labelled transcript that a tool has labelled again has two layers.
    if (unlabelled := _without_labels(lines)) is not lines:
        lines = _without_labels(unlabelled)
    named = [line.voice for line in lines]
    voices: Iterable[str | None] = accumulate(named, lambda last, voice: voice or last)
    return [
        Line(line.text, line.cue, voice)
        for line, voice in zip(lines, voices, strict=True)
        if line.text
    ]


def _opens(lines: list[Line], place: int, column: int = 0) -> bool:
    before = chain([lines[place].text[:column]], (line.text for line in islice(lines, place)))
    return all(words <= _OPENING_WORDS for words in accumulate(len(t.split()) for t in before))


def _with_colons(lines: list[Line]) -> list[tuple[int, str]]:
    """Return the few lines that could hold a label or a time, which spares searching the rest."""
    return [
        (n, text) for n, (text, *_) in enumerate(lines) if ":" in text or "peaker" in text.lower()
    ]


def _without_times(lines: list[Line]) -> list[Line]:
    """Drop times that head lines or stand alone, and read headings such as "Ana Ruiz  0:03"."""
    lines = list(lines)
    found = {n: match for n, text in _with_colons(lines) if (match := _NAME_AND_TIME.match(text))}
    counts = Counter(match["name"] for match in found.values())
    headings = {
        n: name
        for n, match in found.items()
        if not _TIME_FIRST.match(match[0]) and len((name := match["name"]).split()) <= 6
        if match["gap"] != " " or counts[name] > 1 or (len(found) > 1 and _IS_NAME.fullmatch(name))
    }
    if is_headed := bool(headings) and _opens(lines, min(headings)):
        for n, name in headings.items():
            lines[n] = Line("", lines[n].cue, name)
    for pattern in (_BRACKETED_TIME, _TIME_ALONE, _TIME_FIRST):
        times = {n: match for n, line in enumerate(lines) if (match := pattern.match(line.text))}
        recurs = len(times) >= _FEWEST_REPEATS and _opens(lines, min(times))
        is_alone = pattern is _TIME_ALONE
        # In a file with a time over each line, a line may still begin with "2:30 p.m.".
        if pattern is _TIME_FIRST:
            recurs = recurs and len(times) >= sum(not line.text for line in lines)
        if recurs or pattern is _BRACKETED_TIME or (is_alone and (is_headed or 0 in times)):
            for n, match in times.items():
                lines[n] = lines[n]._replace(text=lines[n].text[match.end() :])
    # What stands above the first heading is the meeting's title and date.
    return lines[next(n for n, line in enumerate(lines) if not line.text) :] if is_headed else lines


def _without_name_lines(lines: list[Line], are_captions: bool) -> list[Line]:
    """Read the names that stand on lines of their own, above what their owners say."""
    cues = [[line.text for line in cue] for _, cue in groupby(lines, lambda line: line.cue)]
    spoken = {cue[-1] for cue in cues} if are_captions else set()
    counts = Counter(line.text for line in lines if line.text and line.text not in spoken)
    heads = [cue[0] for cue in cues if cue[0] in counts and len(cue[0].split()) <= 6]
    are_few = len(set(heads)) <= len(heads) / 2 and not all(map(str.islower, heads))
    if are_captions and are_few and len(heads) >= _NEARLY_ALL * len(cues):
        names = set(heads)
    else:
        names = {text for text in counts if _IS_NAME.fullmatch(text) and not text.endswith(".")}
        places = [n for n, line in enumerate(lines) if line.text in names and counts[line.text] > 1]
        rest = [len(line.text.split()) for line in lines if line.text and line.text not in names]
        is_habit = len(places) >= max(_FEWEST_REPEATS, len(rest) / 20) and _opens(lines, places[0])
        if is_habit and sum(rest) >= 3 * len(rest):
            # A name that comes once is a full one, and comes after a finished sentence.
            texts = pairwise(["", *(line.text for line in lines if line.text)])
            fresh = {text for last, text in texts if " " in text and last.endswith(tuple(".!?"))}
            names = {name for name in names if counts[name] > 1 or name in fresh}
        else:
            names = set(filter(_IS_NUMBERED.fullmatch, names))
    result, is_due = [], False  # What follows a name is speech, whatever it looks like.
    for line in lines:
        is_name = line.text in names and not is_due
        result.append(Line("", line.cue, line.text.removesuffix(":")) if is_name else line)
        is_due = is_name or (not line.text and (is_due or bool(line.voice)))
    return result


def _without_labels(lines: list[Line]) -> list[Line]:
    """Read labels such as "Ana Ruiz:", and cut a line where another voice starts in it."""
    labels = _label_on_every_cue(lines) or _labels_of_turns(lines)
    if not labels:
        return lines
    is_inner = any(line.voice for line in lines)
    names = [_name(match) for found in labels.values() for match in found]
    full = {_initials(name): name for name in names if len(_initials(name)) > 1 and " " in name}
    result = []
    for n, line in enumerate(lines):
        found = labels.get(n, [])
        edges = [0, *(edge for match in found for edge in match.span()), len(line.text)]
        voices = [line.voice, *(None if is_inner else full.get(v, v) for v in map(_name, found))]
        for voice, (start, end) in zip(voices, list(pairwise(edges))[::2], strict=True):
            result.append(Line(line.text[start:end].strip(), line.cue, voice))
    return result


def _name(label: re.Match[str]) -> str:
    return (label["name"] or label["number"]).strip()


def _initials(name: str) -> str:
    """Edited transcripts write "Chris Anderson:" once, and "CA:" from then on."""
    return "".join(word[0] for word in name.split() if word[0].isupper())


def _label_on_every_cue(lines: list[Line]) -> dict[int, list[re.Match[str]]]:
    """Where nearly every cue has one of a few labels, any name counts, such as "ana's iPad"."""
    firsts = {line.cue: n for n, line in reversed(list(enumerate(lines))) if line.text}
    heads = {n: text for n in firsts.values() if ":" in (text := lines[n].text) or "：" in text}
    found = {n: match for n, text in heads.items() if (match := _ANY_LABEL.match(text))}
    counts = Counter(map(_name, found.values()))
    are_names = all(map(_IS_NAME.fullmatch, counts))
    most = len(found) - 1 if are_names else len(found) / _FEWEST_REPEATS
    if len(found) < _NEARLY_ALL * len(firsts) or len(counts) > most:
        return {}
    # A cue without a label may have a colon of its own, so a single one must look like a name.
    return {
        n: [match]
        for n, match in found.items()
        if counts[name := _name(match)] > 1 or _IS_NAME.fullmatch(name) or len(found) == len(firsts)
    }


def _labels_of_turns(lines: list[Line]) -> dict[int, list[re.Match[str]]]:
    """Where only a change of voice is labelled, labels look like names, recur and start early."""
    found = [(n, match) for n, text in _with_colons(lines) for match in _LABEL.finditer(text)]
    found = [(n, match) for n, match in found if _IS_NUMBERED.fullmatch(_name(match))] or found
    counts = Counter(_name(match) for _, match in found)
    shortened = {name for name in counts if " " in name and _initials(name) in counts}
    recurring = {name for name in counts if counts[name] > 1} | shortened
    recurring |= set(map(_initials, shortened))
    early = [_name(m) for n, m in found[:_OPENING_WORDS] if _opens(lines, n, m.start())]
    # Turns take two voices. One word with a colon, such as "Remember:", is more likely speech.
    are_names = len(recurring) > 1 or any(" " in name or name.isupper() for name in recurring)
    is_labelled = are_names and not recurring.isdisjoint(early)
    plain_words = {word for line in lines for word in line.text.split()} if is_labelled else set()
    labels: dict[int, list[re.Match[str]]] = {}
    for n, match in found:
        name = _name(match)
        # "Meet Ana:" comes once too, but the file has its first word in lower case.
        first_word, *others = name.lower().split()
        is_full_name = (
            others
            and not match.start()
            and first_word not in plain_words
            and not first_word.endswith(("'s", "’s"))
        )
        if _IS_NUMBERED.fullmatch(name) or (is_labelled and (name in recurring or is_full_name)):
            labels.setdefault(n, []).append(match)
    return labels
