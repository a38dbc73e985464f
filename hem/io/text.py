"""Bytes into text, for a file of any size."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

from hem.errors import InputError, setting

BLOCK = 2**22
"""How many characters are read at a time."""

_WESTERN = "cp1252"
_CANDIDATES = ["utf-8", "utf-8-sig", "utf-16", _WESTERN, "cp1250", "cp1251", "cp932", "gb18030"]
_SAMPLED_LINES = 2000


@contextmanager
def open_text(
    path: Path, *, encoding: str | None = None, errors: str = "strict"
) -> Iterator[TextIOWrapper]:
    """Yield a file's text as a stream, unpacked if it is .gz, with plain line ends."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as raw:
            encoding = encoding or _encoding_of(raw, path)
            raw.seek(0)
            try:
                text = TextIOWrapper(raw, encoding=encoding, errors=errors)
            except LookupError:
                raise InputError(f"There is no {setting('encoding', encoding)}.") from None
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{path} is not text in {encoding} throughout. Save it as UTF-8, or name its "
            f"encoding with {setting('encoding')}.{_damage(error)}"
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error


def read_text(path: str | Path, *, encoding: str | None = None, errors: str = "strict") -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252, or in the given encoding."""
    with open_text(Path(path), encoding=encoding, errors=errors) as file:
        return file.read().removeprefix("\ufeff")


def blocks(file: IO[str]) -> Iterator[str]:
    """Yield whole lines, many at a time, without the marks that joining files leaves in them."""
    while text := file.read(BLOCK) + file.readline():
        for mark in filter(text.__contains__, "\ufeff\0\x1a"):
            text = text.replace(mark, "")
        yield text if text.endswith("\n") else text + "\n"


def _damage(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    near = error.object[max(error.start - 20, 0) : error.end + 20].decode(error.encoding, "replace")
    return f" The first stray byte is in {near!r}."


def _encoding_of(raw: IO[bytes], path: Path) -> str:
    """Return UTF-8, UTF-16 or Windows-1252. Any other is too likely a wrong guess to act on."""
    phrases = _beyond_ascii(raw)
    if not phrases:
        return "utf-8"
    from chardet import detect_all

    sample = b" ".join([*phrases, b""])
    ranked = detect_all(
        sample, ignore_threshold=True, include_encodings=_CANDIDATES, compat_names=False
    )
    odds = {guess["encoding"] or "utf-8": guess["confidence"] for guess in ranked}
    best = next(iter(odds))
    if best.startswith("utf"):
        return best
    # No detector allows for a stray byte in UTF-8. Decoding it as such will point to the byte.
    if (
        sum("\ufffd" not in phrase.decode(errors="replace") for phrase in phrases)
        > len(phrases) / 4
    ):
        return "utf-8"
    reading = sample.decode(best, "replace")
    if odds.get(_WESTERN, -1) >= odds[best] / 2 or reading == sample.decode(_WESTERN, "replace"):
        return _WESTERN
    raise InputError(
        f'{path} is not in UTF-8. If "{reading[:40].strip()}" is right, add '
        f"{setting('encoding', best)}. If not, name its encoding, or save it as UTF-8."
    )


def _beyond_ascii(raw: IO[bytes]) -> list[bytes]:
    """Return the first phrases that tell encodings apart. Ids and numbers would drown them."""
    lines: list[bytes] = []
    for block in iter(partial(raw.read, BLOCK), b""):
        if not block.isascii():
            lines += [line for line in (block + raw.readline()).splitlines() if not line.isascii()]
        if len(lines) >= _SAMPLED_LINES:
            break
    runs = re.findall(rb"[\w \x80-\xff]+", b"\n".join(lines[:_SAMPLED_LINES]))
    return [phrase for phrase in dict.fromkeys(runs) if not phrase.isascii()]
