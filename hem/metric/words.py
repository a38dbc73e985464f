"""The words of a transcript that topics are made of."""

import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

import regex

from hem.errors import InputError

MIN_LETTERS = 5

# The length rule removes the shorter function words, in English and most other languages.
_ENGLISH_FUNCTION_WORDS = """
about above after again against because before being below between doing during further having
herself himself itself myself other ourselves should their theirs themselves there these those
through under until where which while yours yourself yourselves couldn doesn haven mightn mustn
needn shouldn weren wouldn
"""
_STOP_WORDS = {"en": frozenset(_ENGLISH_FUNCTION_WORDS.split())}

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_LETTERS = regex.compile(rf"[{_UNSPACED}]+|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_WRAPPED = regex.compile(rf"(?<=[{_UNSPACED}])\s+(?=[{_UNSPACED}])")


def content_words(lines: str | Iterable[str], language: str = "en") -> list[str]:
    """Return the lemmas of the words of five or more letters, without function words.

    Line breaks play no part. Chinese and Japanese, which have no spaces, give pairs of
    characters, and Korean gives words of two or more syllables.

    Examples
    --------
    >>> content_words(["These Oceans are", "warming, and so are the cities."])
    ['ocean', 'warm', 'city']
    """
    if not regex.fullmatch("[a-z]{2,3}", language):
        raise InputError(f'The language "{language}" should be a code such as en, de or zh.')
    text = unicodedata.normalize("NFKC", lines if isinstance(lines, str) else " ".join(lines))
    if not text.isascii():
        text = _WRAPPED.sub("", text)
    return [word for token in text.split() for word in _words_in(token, language)]


@lru_cache(maxsize=2**17)
def _words_in(token: str, language: str) -> tuple[str, ...]:
    words = []
    for run in _LETTERS.findall(token.lower()):
        shortest = 2 if "가" <= run[0] <= "힣" else MIN_LETTERS
        if _IS_UNSPACED.match(run):
            words += [run[start : start + 2] for start in range(len(run) - 1)]
        elif len(run) >= shortest and run not in _STOP_WORDS.get(language, ()):
            words.append(_lemma(run, language))
    return tuple(words)


@cache
def has_lemmas(language: str) -> bool:
    """Return whether words of this language are reduced to their dictionary form."""
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return language in SUPPORTED_LANGUAGES


def _lemma(word: str, language: str) -> str:
    from simplemma import lemmatize

    return lemmatize(word, lang=language).lower() if has_lemmas(language) else word
