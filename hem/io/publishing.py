"""Fills an output folder all at once, and touches no file that someone else put there."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from hem.errors import InputError

MANIFEST = ".hem-files.json"


@contextmanager
def publishing(out: Path, *, expected: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace our earlier ones in `out`.

    Parameters
    ----------
    expected
        Files that the block will write, so that a clash is refused before the work and not after.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder to write to.")
    _refuse_clashes(out, expected)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".hem-draft-", dir=out))
    try:
        yield draft
        # Ctrl-C reaches only the main thread, and leaving this block waits for the other.
        with ThreadPoolExecutor(1) as uninterrupted:
            uninterrupted.submit(_move_in, draft, out).result()
    finally:
        shutil.rmtree(draft)
        if is_new:
            with suppress(OSError):
                out.rmdir()


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _ours(out: Path) -> set[str]:
    try:
        return set(json.loads((out / MANIFEST).read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return set()


def _refuse_clashes(out: Path, names: Iterable[str]) -> None:
    for name in sorted(set(names) - _ours(out)):
        parents = [out / parent for parent in Path(name).parents]
        taken = [out / name] if (out / name).exists() else [p for p in parents if p.is_file()]
        if taken:
            raise InputError(
                f"{taken[0]} is in the way, and hem did not write it. "
                "Move it, or name another folder."
            )


def _move_in(draft: Path, out: Path) -> None:
    new, old = _files(draft), _ours(out)
    _refuse_clashes(out, new)
    # Listed first, so that a crash from here on leaves no file that looks like someone else's.
    (out / MANIFEST).write_text(json.dumps(sorted(new | old)), encoding="utf-8")
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    for name in (old - new) & _files(out):
        (out / name).unlink()
    (out / MANIFEST).write_text(json.dumps(sorted(new)), encoding="utf-8")
