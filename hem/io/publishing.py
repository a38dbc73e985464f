"""Fills an output folder all at once, and touches no file that someone else put there."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from hem.errors import InputError
from hem.io.writing import replacing

MANIFEST = ".hem-files.json"
"""The files that each command has written in a folder."""

Owner = Literal["book", "study", "score", "init"]

# Version 0.1 kept one bare list, of whichever command wrote last. These files tell which.
_MARKS = {"results.json": "book", "study.csv": "study", "dataset.yml": "init"}


@contextmanager
def publishing(out: Path, *, owner: Owner, expected: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace the owner's in `out`.

    Parameters
    ----------
    owner
        The command that writes. It never replaces or deletes a file of another, or of the user.
    expected
        Files that the block will write, so that a clash is refused before the work and not after.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder to write to.")
    _refuse_clashes(out, owner, expected)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".hem-draft-", dir=out))
    try:
        yield draft
        # Ctrl-C reaches only the main thread, and leaving this block waits for the other.
        with ThreadPoolExecutor(1) as uninterrupted:
            uninterrupted.submit(_move_in, draft, out, owner).result()
    finally:
        shutil.rmtree(draft)
        if is_new:
            with suppress(OSError):
                out.rmdir()


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _manifest(out: Path) -> dict[str, list[str]]:
    try:
        listed = json.loads((out / MANIFEST).read_text(encoding="utf-8"))
        if isinstance(listed, list):
            listed = {next((_MARKS[name] for name in _MARKS if name in listed), "score"): listed}
        return {owner: list(map(str, names)) for owner, names in listed.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _record(out: Path, owner: Owner, names: set[str]) -> None:
    # A name that was another's, whose file the user has deleted since, changes hands.
    others = {other: sorted(set(files) - names) for other, files in _manifest(out).items()}
    with replacing(out / MANIFEST) as draft:
        draft.write_text(json.dumps(others | {owner: sorted(names)}), encoding="utf-8")


def _refuse_clashes(out: Path, owner: Owner, names: Iterable[str]) -> None:
    writers = {name: writer for writer, files in _manifest(out).items() for name in files}
    for name in sorted(names):
        is_taken = os.path.lexists(out / name) and writers.get(name) != owner
        above = [parent.as_posix() for parent in Path(name).parents if (out / parent).is_file()]
        if taken := name if is_taken else next(iter(above), ""):
            why = f"`hem {writers[taken]}` wrote it" if taken in writers else "hem did not write it"
            raise InputError(
                f"{out / taken} is in the way, and {why}. Move it, or name another folder."
            )


def _move_in(draft: Path, out: Path, owner: Owner) -> None:
    new, old = _files(draft), set(_manifest(out).get(owner, []))
    _refuse_clashes(out, owner, new)
    # Listed first, so that a crash from here on leaves no file that looks like someone else's.
    _record(out, owner, new | old)
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(out / name) as beside:
            shutil.move(draft / name, beside)
    for name in (old - new) & _files(out):
        (out / name).unlink()
    _record(out, owner, new)
