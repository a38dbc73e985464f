"""Bytes into text, for a file of any size."""

import gzip
import re
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO, Any

from hem.errors import InputError, setting

BLOCK = 2**22  # Characters that are read at a time.

# All but the first compete only to be refused: a guess now and then turns Spanish into Polish.
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "gb18030"]
# To a detector, one stray byte makes UTF-8 a code page, in which "é" would read as "Ã©".
_UTF8_LETTER = rb"[\xc2-\xc5\xd0\xd1][\x80-\xbf]|\xe2[\x80\x82]|[\xe3-\xe8][\x80-\xbf]{2}"


@contextmanager
def open_text(path: Path, *, encoding: str | None, errors: str = "strict") -> Iterator[IO[str]]:
    """Yield a file's text as a stream, unpacked if it is .gz, with plain line ends."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as raw:
            encoding = encoding or _encoding_of(raw)
            raw.seek(0)
            try:
                text = TextIOWrapper(raw, encoding=encoding, errors=errors)
            except LookupError:
                raise InputError(f"There is no {setting('encoding', encoding)}.") from None
            yield text
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(start - 20, 0) : start + 20]
        raise InputError(
            f"{path} is not text in {encoding}, near {near.decode(errors='replace')!r}. Save it as "
            f"UTF-8, or name its encoding with {setting('encoding')}: cp1252 is Windows' for "
            "Western Europe, cp1250 for Central Europe and cp1251 for Cyrillic."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', '') or error}."
        ) from error


def read_text(path: str | Path, *, encoding: str | None = None, errors: str = "strict") -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252, or in the given encoding."""
    with open_text(Path(path), encoding=encoding, errors=errors) as file:
        return file.read().removeprefix("\ufeff")


def blocks(file: IO[str]) -> Iterator[str]:
    """Yield a table's lines, many at a time, and a blank one if there are none."""
    yield cleaned(file.read(BLOCK) + file.readline())
    while text := file.read(BLOCK):
        yield cleaned(text + file.readline())


def cleaned(text: str) -> str:
    """Return whole lines without the marks that joining files leaves, and rules such as ----."""
    for mark in "\ufeff\0\x1a":
        if mark in text:  # Looking is faster than replacing nothing.
            text = text.replace(mark, "")
    if any(mark in text and mark * 3 in text for mark in "`-="):
        text = re.sub(r"(?m)^(?:```\w*|[-=]{3}[-=+ ,;|\t]*)$", "", text)
    return text if text.endswith("\n") else text + "\n"


def _encoding_of(raw: IO[bytes]) -> str:
    """Return the encoding to decode with strictly. Text in no other is left to fail as UTF-8."""
    pieces = iter(lambda: raw.read(2**14) + raw.readline(), b"")
    sample = b"".join(islice((piece for piece in pieces if not piece.isascii()), 16))
    if sample.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    if re.search(_UTF8_LETTER, sample) or sample.decode(errors="ignore").encode() == sample:
        return "utf-8"
    from chardet import detect_all

    # Only the phrases beyond ASCII tell code pages apart, and ids and numbers would drown them.
    phrases = dict.fromkeys(re.findall(rb"[\w \x80-\xff]+", sample))
    sample = b"".join(phrase + b" " for phrase in phrases if not phrase.isascii())
    ranked = detect_all(
        sample, ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False
    )
    likely = [one["encoding"] for one in ranked if one["confidence"] >= ranked[0]["confidence"] / 2]
    return "cp1252" if "cp1252" in likely else "utf-8"
