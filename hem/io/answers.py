"""Columns of answers: numbers, yes and no, and the words of a scale."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from hem.errors import InputError, setting
from hem.groups import group_key, tidy_groups
from hem.io.numbers import NOT_AVAILABLE, as_numbers, refusal
from hem.io.tables import first_few

# Excel writes TRUE and FALSE in its user's language.
_YES = "yes y true t 1 j ja wahr waar oui vrai sí si sì verdadero vero sim verdadeiro"
_NO = "no n false f 0 nein falsch nee onwaar non faux falso não nao nej"
_ANSWERS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
_NUMBER = r"[-+−]?[\d.,' ]*\d[\d.,' ]*(e[-+]?\d+)?%?"
_MAX_FAULTS = 20

_OUT_OF = re.compile(r"([\d.,]+) ?(?:/|out of|of) ?(\d+)(?: stars)?")
_NUMBERED = re.compile(r"(-?\d+)(?: ?[-–=:.)] ?| \(| (?=stars?$))[^\W\d]\D*|[^\W\d]\D* \((-?\d+)\)")
_MOST_STEPS = 7
_SHORT_SCALE = 100
_CODES = [77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9999, 99999]


def _two_sided(low: str, high: str, *strongest: str) -> Iterator[list[str]]:
    """Yield the usual scales of five and seven steps between two opposites."""
    middle = f"neutral|undecided|neither|neither {high} nor {low}|neither {low} nor {high}"
    middle += f"|neither {high} or {low}"
    for most in strongest:
        plain = [f"{most} {low}", low, middle, high, f"{most} {high}"]
        yield plain
        for mild in ("somewhat", "slightly", "moderately", "tend to"):
            yield [plain[0], f"{mild} {low}", middle, f"{mild} {high}", plain[4]]
            yield [*plain[:2], f"{mild} {low}", middle, f"{mild} {high}", *plain[3:]]
        steps = (most, "moderately", "slightly")
        yield [*(f"{s} {low}" for s in steps), middle, *(f"{s} {high}" for s in steps[::-1])]


_SCALES = [
    *_two_sided("disagree", "agree", "strongly", "completely", "totally"),
    *_two_sided("dissatisfied", "satisfied", "very", "extremely"),
    *_two_sided("unsatisfied", "satisfied", "very"),
    *_two_sided("unlikely", "likely", "very", "extremely"),
    *_two_sided("bad", "good", "very", "extremely"),
    ["never", "rarely|seldom", "sometimes|occasionally", "often|usually", "always|very often"],
    ["never", "rarely", "sometimes", "very often", "always"],
    ["never", "sometimes", "about half the time", "most of the time", "always"],
    ["poor", "fair", "good", "very good", "excellent"],
    ["very poor|terrible", "poor", "fair|average|acceptable", "good", "very good|excellent"],
    ["poor", "below average", "average", "above average|good", "excellent"],
    ["very low", "low", "medium|moderate|average", "high", "very high"],
]
_DEGREES = ["not at all", "slightly|not so|not very", "moderately|somewhat", "very", "extremely"]


def as_ratings(
    frame: pd.DataFrame,
    column: str,
    *,
    positive: object = None,
    levels: Sequence[object] | None = None,
    missing: Iterable[object] = (),
) -> pd.Series:
    """Return a column of answers as floats, with NaN for no answer.

    Numbers, yes and no, "4 / 5", "4 - Agree" and the usual Likert wordings need no setting.

    Parameters
    ----------
    positive
        The value, or values, that mean yes. They become 1, and every other answer 0.
    levels
        Worded answers from lowest to highest, which become 1, 2 and so on.
    missing
        Codes for no answer. Without any, a stray -99 or 999 on a short scale is refused.

    `positive` and `levels` are passed over in a column that holds none of their values, since
    one table may have answers of several kinds.

    Examples
    --------
    >>> answers = pd.DataFrame({"hired": ["Yes", "no ", None], "clear": ["Agree", "Neutral", "-9"]})
    >>> as_ratings(answers, "hired").tolist()
    [1.0, 0.0, nan]
    >>> as_ratings(answers, "clear", missing=[-9]).tolist()
    [4.0, 3.0, nan]
    """
    missing = _listed(missing)
    cells = without_codes(frame[column], missing)
    single, numbers = _with(frame, cells), None
    if positive is None and not levels:
        with suppress(InputError):
            numbers = as_numbers(single, column)
    if numbers is None:
        numbers = _from_words(single, column, _listed(positive), _listed(levels))
    if not missing:
        _refuse_stray_code(frame, column, numbers)
    return numbers


def without_codes(cells: pd.Series, missing: Iterable[object]) -> pd.Series:
    """Return a column with the cells blank that hold one of the codes for no answer."""
    if not (codes := set(map(_key, _listed(missing)))):
        return cells
    return cells.mask(cells.isin([cell for cell in cells.dropna().unique() if _key(cell) in codes]))


def _listed(values: object) -> list[object]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]


def _key(cell: object) -> str:
    """Return the form in which -99, -99.0 and "−99" are equal, as are "Agree" and "agree"."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", group_key(cell).replace("−", "-"))


def _with(frame: pd.DataFrame, cells: pd.Series) -> pd.DataFrame:
    """Return one column as a frame that still names its file in messages."""
    single = cells.to_frame()
    single.attrs = frame.attrs
    return single


def _from_words(
    frame: pd.DataFrame, column: str, positive: list[object], levels: list[object]
) -> pd.Series:
    cells = frame[column]
    yes, steps = set(map(_key, positive)), {_key(word): n for n, word in enumerate(levels, 1)}
    keys = {cell: _key(cell) for cell in cells.dropna().unique()}
    blank = re.compile(f"{NOT_AVAILABLE}|-")
    keys = {c: k for c, k in keys.items() if k in {*yes, *steps} or not blank.fullmatch(k)}
    words = set(keys.values())
    # A declared scale may have a "No", and another column's yes and no are still not its steps.
    is_yes_or_no = words <= set(_ANSWERS) or (words & yes and len(words) <= 2)
    values: Mapping[str, float]
    if words & set(steps) and (words <= set(steps) or not is_yes_or_no):
        values, problem = steps, f"is not among the {setting('levels')}"
    elif words & yes:
        values, problem = {word: word in yes for word in words}, ""
    elif (
        words & set(_ANSWERS) - {"0", "1"} and cells.map(keys).dropna().isin(_ANSWERS).mean() > 0.9
    ):
        values, problem = _ANSWERS, "is not yes or no, as other cells there are"
    elif values := _known_scale(words):
        problem = "is not on the scale of the other answers there"
    else:
        return _from_numbers_in_words(frame, column, keys)
    for cell in (cell for cell, key in keys.items() if key not in values):
        remedy = f"Correct it, or list it in {setting('missing')}."
        raise refusal(frame, column, cell, f"{problem}. {remedy}")
    return cells.astype(object).map({cell: values[key] for cell, key in keys.items()}).astype(float)


def _from_numbers_in_words(frame: pd.DataFrame, column: str, keys: dict[object, str]) -> pd.Series:
    cells = frame[column]
    numbers = {cell: _number_in(key) for cell, key in keys.items()}
    if keys and cells.map(numbers).dropna().astype("str").str.fullmatch(_NUMBER).mean() <= 0.5:
        raise InputError(
            f'{frame.attrs.get("source", "The table")}: column "{column}" holds words: '
            f"{first_few(keys, 8)}. Give them from lowest to highest with {setting('levels')}, or "
            f"the one that means yes with {setting('positive')}. "
            f"{setting('missing')} lists any that are no answer."
        )
    tops = {match[2]: cell for cell, key in keys.items() if (match := _OUT_OF.fullmatch(key))}
    if len(tops) > 1:
        first, other, *_ = tops.values()
        raise refusal(frame, column, other, f'is on another scale than "{first}". Use one.')
    spelt = {
        cell: str(cell) if numbers[cell] == key else numbers[cell] for cell, key in keys.items()
    }
    return as_numbers(_with(frame, cells.astype(object).map(spelt).astype("str")), column)


def _number_in(word: str) -> str:
    """Return the 4 of "4 / 5", "4 - agree" or "agree (4)", and any other word as it is."""
    if match := _OUT_OF.fullmatch(word):
        return match[1]
    return (match[1] or match[2]) if (match := _NUMBERED.fullmatch(word)) else word


def _known_scale(words: set[str]) -> dict[str, int]:
    """Return the steps of the usual scale that has most of the words, if it is the only reading."""
    if len(words) > _MOST_STEPS + 1:
        return {}
    # "Very clear" and "Slightly clear" grade one quality, whichever that is.
    qualities = {word.split()[-1] for word in words}
    graded = [
        ["|".join(f"{word} {quality}" for word in step.split("|")) for step in _DEGREES]
        for quality in (qualities if len(qualities) == 1 else ())
    ]
    scales = [
        {word: n for n, step in enumerate(scale, 1) for word in step.split("|")}
        for scale in (*_SCALES, *graded)
    ]
    scales = [s for s in scales if len({s[w] for w in words & set(s)}) == len(words & set(s))]
    most = max(len(words & set(scale)) for scale in scales)
    fitting = [scale for scale in scales if len(words & set(scale)) == most]
    fewest_steps = min(max(scale.values()) for scale in fitting)
    fitting = [scale for scale in fitting if max(scale.values()) == fewest_steps]
    readings = {tuple(scale.get(word) for word in sorted(words)) for scale in fitting}
    if len(readings) > 1 or most < max(len(words) - 1, min(len(words), 3), 1):
        return {}
    scale = fitting[0]
    middle = next((n for word, n in scale.items() if word == "neutral"), 0)
    used = {scale[word] for word in words if word in scale}
    if middle and used == set(scale.values()) - {middle}:  # A forced choice has no middle step.
        return {word: n - (n > middle) for word, n in scale.items() if n != middle}
    return scale


def _refuse_stray_code(frame: pd.DataFrame, column: str, numbers: pd.Series) -> None:
    """Ask about -99, 999 and their like, where they lie far off a short scale of other answers."""
    values = numbers.dropna().unique()
    is_code = np.isin(np.abs(values), _CODES) | np.isin(values, [-9, -8, -7])
    rest = values[~is_code]
    if len(rest) < 2 or rest.max() > _SHORT_SCALE or rest.min() < -10:
        return
    reach = rest.max() - rest.min()
    lowest, highest = rest.min() - reach if rest.min() < 0 else 0, rest.max() + 5 * reach
    stray = values[is_code & ((values < lowest) | (values > highest))]
    if len(stray):
        cell = frame[column].iloc[int(np.argmax(numbers == stray[0]))]
        raise refusal(
            frame,
            column,
            cell,
            f"lies far off the other answers, {rest.min():g} to {rest.max():g}. If it stands for "
            f"no answer, add {setting('missing', f'{stray[0]:g}')}. If it is an answer, add "
            f"{setting('missing', 'NA')}.",
        )


def _readable(cells: pd.Series) -> pd.Series:
    text = cells.dropna().astype("str").str.strip().str.lower()
    text = text[~text.str.fullmatch(NOT_AVAILABLE)]
    return text.str.fullmatch(_NUMBER) | text.isin(_ANSWERS)


def holds_ratings(cells: pd.Series) -> bool:
    """Return whether most cells are numbers, or yes and no, so that the others are slips."""
    if cells.dtype.kind in "biuf":
        return True
    initials = cells.dropna().astype("str").str.strip().str.lower().isin(["m", "w"])
    return bool(_readable(cells).mean() > 0.5) and not initials.any()  # F beside M is no "false".


def as_covariate(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as numbers if it mostly holds numbers, and as categories otherwise."""
    cells = frame[column]
    if cells.dtype.kind in "mM":
        return (cells - cells.min()).dt.total_seconds()
    return as_ratings(frame, column) if holds_ratings(cells) else tidy_groups(cells)[0]


def faulty_cells(frame: pd.DataFrame, column: str) -> Iterator[str]:
    """Yield a message for each of the first cells that `as_ratings` would refuse."""
    readable = _readable(frame[column])
    context = readable.index[readable][:20]
    for row in readable.index[~readable][:_MAX_FAULTS]:
        try:
            as_ratings(frame.loc[context.insert(0, row)], column)
        except InputError as error:
            yield str(error)
