"""Who says each line. Labels and times are told from speech by how they recur."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, chain, islice
from typing import NamedTuple

CLOCK = r"\d+:\d\d?(?::\d\d?)?(?:[.,:]\d{1,3})?"

_OPENING_WORDS = 40
"""A tool labels a transcript from its start, after a title at most. Speech has no such habit."""
_TITLE_WORDS = 100
_NEARLY_ALL = 0.9
_FEWEST_REPEATS = 3

_SPAN = rf"{CLOCK}(?: ?[AP]M\b(?!:))?(?:\s*(?:-+>?|–)\s*{CLOCK})?"
_BRACKETED_TIME = re.compile(rf"[\[(]{_SPAN}[\])](?:\s*[-–:]\s|\s*)")
_TIME_ALONE = re.compile(rf"(?:{_SPAN}|(?:\d+ (?:hour|minute|second)s?,? ?){{1,3}})$")
_TIME_FIRST = re.compile(rf"{_SPAN}(?:\s+[-–|]|:)?\s+(?![ap]\.m\.)")
_TOOLS_NOTE = re.compile(r"Transcribed by \S*otter\.ai|.{1,60} (?:started|stopped) transcription")

_NUMBERED = re.compile(r"(?i:(?:unknown )?speaker[ _]?\d{1,3}|unknown speaker)|Speaker [A-Z]\b")
_WORD = r"(?:(?:Dr|Mrs?|Ms|Prof|[A-Z])\.|[^\W\da-z_][\w'’-]{0,30})"
_PARTICLE = r"(?:van|von|der?|den|da|di|del|la|al|bin)"
_NAME = re.compile(  # As in "Dr. Ana van Ruiz (she/her)".
    rf"(?:{_NUMBERED.pattern}|{_WORD}(?: (?:{_PARTICLE} ){{0,2}}{_WORD}){{0,3}}(?: \d{{1,3}})?)"
    r"(?: ?\([^():]{1,40}\))?"
)
_SENTENCE_GOES_ON = r"(?<![!?…\"”)])(?<![a-z]{2}\.)"
_ANY_NAME = rf"(?:[^\s:\[\]*]{{1,30}}{_SENTENCE_GOES_ON} ){{0,5}}?[^\s:\[\]*]{{1,40}}?"
_WHEN = rf"(?:[-–|] )?[\[(]?{_SPAN}[\])]?"

_HEADING = re.compile(rf"^\[?(?P<name>{_ANY_NAME})\]?:?(?:(?P<sure>\s\s+)|\s){_WHEN}:?$")
_ALONE = re.compile(rf"^(?P<name>{_ANY_NAME})(?<![.,!?])$")
_LABEL = re.compile(
    r"(?:^(?:>> ?|- )?|(?<=[.!?…\"”)\]] ))"  # At the start of a line or a sentence:
    rf"(?:[\[(](?P<sure>{_NUMBERED.pattern})[\])]:?\s*"  # [SPEAKER_00], or
    rf"|[\[*]*(?P<name>{_NAME.pattern}|{_ANY_NAME})[\]*]*"  # a name, perhaps in bold,
    rf"(?:(?:\s{_WHEN})?[:：]\**(?![\d/])\s*|\s\s+{_SPAN}\s*))"  # with a colon or a time.
)

Labels = list[tuple[int, re.Match[str]]]


class Line(NamedTuple):
    """A line of a transcript. The lines of a caption share a `cue`. A `voice` starts a turn."""

    text: str
    cue: int
    voice: str | None = None


def with_voices(lines: list[Line], *, are_captions: bool) -> list[Line]:
    """Return the lines of speech without labels and times, each with its voice if it has one."""
    lines = [line for line in lines if not _TOOLS_NOTE.fullmatch(line.text)]
    if not are_captions:
        if headings := _real(lines, _found(lines, _HEADING)):
            title = headings[0][0] if _opens(lines, headings[0], _TITLE_WORDS) else 0
            lines = _cut(lines, headings)[title:]
        lines = _without_times(lines)
    lines = _cut(lines, _real(lines, _name_lines(lines, are_captions)))
    # A labelled transcript that a tool has labelled again has two layers.
    if labels := _real(lines, _found(lines, _LABEL)):
        lines = _cut(lines, labels)
        lines = _cut(lines, _real(lines, _found(lines, _LABEL)))
    named = [line.voice for line in lines]
    voices: Iterable[str | None] = accumulate(named, lambda last, voice: voice or last)
    return [Line(text, cue, v) for (text, cue, _), v in zip(lines, voices, strict=True) if text]


def _without_times(lines: list[Line]) -> list[Line]:
    """Drop the times that head lines or stand alone."""
    lines, is_headed = list(lines), any(line.voice for line in lines)
    for form in (_BRACKETED_TIME, _TIME_ALONE, _TIME_FIRST):
        times = [(n, match) for n, line in enumerate(lines) if (match := form.match(line.text))]
        recurs = len(times) >= _FEWEST_REPEATS and _opens(lines, times[0])
        is_expected = form is _TIME_ALONE and times and (is_headed or times[0][0] == 0)
        for n, time in times if recurs or is_expected or form is _BRACKETED_TIME else ():
            lines[n] = lines[n]._replace(text=lines[n].text[time.end() :])
    return lines


def _found(lines: list[Line], form: re.Pattern[str]) -> Labels:
    """Few lines could hold a label, which spares searching the rest."""
    return [
        (n, match)
        for n, (text, _, _) in enumerate(lines)
        if ":" in text or "：" in text or "speaker" in text.lower()
        for match in form.finditer(text)
    ]


def _name_lines(lines: list[Line], are_captions: bool) -> Labels:
    """Return the short lines that may be names, standing above what their owners say."""
    spoken = set({line.cue: line.text for line in lines}.values()) if are_captions else set()
    counts = Counter(line.text for line in lines if line.text not in spoken)
    found, is_due = {}, False  # What follows a name is speech, whatever it looks like.
    for n, (text, _, voice) in enumerate(lines):
        may_be_name = counts[text] > 1 or (counts[text] and _NAME.fullmatch(text))
        if may_be_name and not is_due and (match := _ALONE.match(text)):
            found[n] = match
        is_due = n in found or (not text and (is_due or bool(voice)))
    # A few such lines, or many among others as short, come of how the speech was wrapped.
    rest = [len(line.text.split()) for n, line in enumerate(lines) if line.text and n not in found]
    is_habit = len(found) >= max(_FEWEST_REPEATS, len(rest) / 20) and sum(rest) >= 3 * len(rest)
    is_habit = is_habit and not all(match[0].islower() for match in found.values())
    return [(n, match) for n, match in found.items() if is_habit or _NUMBERED.fullmatch(match[0])]


def _real(lines: list[Line], found: Labels) -> Labels:
    """Return those of the possible labels that are no speech."""
    if not found:
        return []
    if names := _on_every_cue(lines, found):
        return [(n, label) for n, label in found if not label.start() and _name(label) in names]
    sure = [(n, m) for n, m in found if m.groupdict().get("sure") or _NUMBERED.fullmatch(_name(m))]
    return sure or _at_turns(lines, found)


def _at_turns(lines: list[Line], found: Labels) -> Labels:
    """Where only a change of voice is labelled, labels recur and start early."""
    counts = Counter(_name(label) for _, label in found)
    shortened = {name for name in counts if " " in name and _initials(name) in counts}
    recurring = {name for name in counts if counts[name] > 1} | shortened
    recurring |= set(map(_initials, shortened))
    # Labels look like names, unless the very first words are one that does not.
    names, (place, first) = set(filter(_NAME.fullmatch, counts)), found[0]
    if place or ":" not in first[0] or _name(first) not in recurring - names:
        recurring &= names
    # Turns take two voices. One word with a colon, such as "Remember:", is more likely speech.
    is_clear = len(recurring) > 1 or any(" " in one or one.isupper() for one in recurring & names)
    early = [_name(label) for n, label in found[:_OPENING_WORDS] if _opens(lines, (n, label))]
    if not is_clear or recurring.isdisjoint(early):
        return []
    # A full name may come only once. "Meet Ana:" is none, if the file has "meet" too.
    words = {word for line in lines for word in line.text.split()}
    firsts = {name: name.lower().split()[0] for name in names if " " in name}
    full = {name for name, w in firsts.items() if w not in words and not re.search("['’]s$", w)}
    return [(n, m) for n, m in found if _name(m) in (recurring if m.start() else recurring | full)]


def _on_every_cue(lines: list[Line], found: Labels) -> set[str]:
    """Return the names of any kind, if nearly every cue opens with one of a few."""
    firsts = {line.cue: n for n, line in reversed(list(enumerate(lines))) if line.text}
    heads = {n: label for n, label in found if firsts[lines[n].cue] == n and not label.start()}
    bare = {n for n, label in heads.items() if label[0] == lines[n].text}
    cues = len({line.cue for n, line in enumerate(lines) if line.text and n not in bare})
    counts = Counter(map(_name, heads.values()))
    names = set(filter(_NAME.fullmatch, counts))
    most = len(heads) - 1 if names == set(counts) else len(heads) / _FEWEST_REPEATS
    if len(heads) < _NEARLY_ALL * cues or len(counts) > most:
        return set()
    # A cue without a label may have a colon of its own, so a single one must look like a name.
    return {name for name in counts if counts[name] > 1 or name in names or len(heads) == cues}


def _cut(lines: list[Line], labels: Labels) -> list[Line]:
    """Return the lines without their labels, split where another voice starts in them."""
    is_inner = any(line.voice for line in lines)
    names = [_name(label) for _, label in labels]
    full = {_initials(name): name for name in names if len(_initials(name)) > 1 and " " in name}
    pieces = [[line] for line in lines]
    for (n, label), name in zip(labels, names, strict=True):
        last, rest = pieces[n].pop(), label.string[label.end() :]
        before = last.text.removesuffix(label.string[label.start() :]).strip()
        voice = None if is_inner else full.get(name, name)
        pieces[n] += [last._replace(text=before), Line(rest, last.cue, voice)]
    return list(chain.from_iterable(pieces))


def _opens(lines: list[Line], found: tuple[int, re.Match[str]], most: int = _OPENING_WORDS) -> bool:
    place, match = found
    before = chain([match.string[: match.start()]], (line.text for line in islice(lines, place)))
    return all(words <= most for words in accumulate(len(text.split()) for text in before))


def _name(label: re.Match[str]) -> str:
    return label["name"] or label["sure"]


def _initials(name: str) -> str:
    """Edited transcripts write "Chris Anderson:" once, and "CA:" from then on."""
    return "".join(word[0] for word in name.split() if word[0].isupper())
