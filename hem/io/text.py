"""Bytes into text."""

from pathlib import Path

from charset_normalizer import from_bytes

from hem.errors import InputError

# What editors, Excel and Windows write. Among all code pages, a short file's is a lottery.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: str | Path, *, encoding: str | None = None) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252, or in the given encoding."""
    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} is not text in {encoding}: {error}.") from error
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=10, enable_fallback=False)
    # Nearly any bytes pass as Windows-1252, UTF-8's too, so it comes last whatever its score.
    match = min(matches, key=lambda found: found.encoding == "cp1252", default=None)
    if match is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. "
            "Save it as UTF-8, or name its encoding with --encoding."
        )
    return str(match)
