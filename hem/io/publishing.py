"""Fills an output folder all at once, and touches no file that someone else put there."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hem.errors import InputError
from hem.io.writing import replacing

MANIFEST = ".hem-files.json"  # The files in a folder, each with the command that wrote it.

# Version 0.1 kept a bare list, of whichever command wrote last. These files tell which.
_MARKS = {"results.json": "book", "study.csv": "study", "dataset.yml": "init"}


@contextmanager
def publishing(out: Path, *, owner: str, expected: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace the `owner`'s in `out`.

    A clash with one of the `expected` files is refused before the work, and not after it.
    """
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a folder to write to.")
    _refuse_clashes(out, owner, expected)
    with TemporaryDirectory(prefix=".hem-draft-", dir=nearest) as draft:
        yield Path(draft)
        # Ctrl-C reaches only the main thread, and leaving this block waits for the other.
        with ThreadPoolExecutor(1) as uninterrupted:
            uninterrupted.submit(_move_in, Path(draft), out, owner).result()


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _owners(out: Path) -> dict[str, str]:
    try:
        listed = json.loads((out / MANIFEST).read_text(encoding="utf-8"))
        owner = next((_MARKS[name] for name in _MARKS if name in listed), "score")
        return listed if isinstance(listed, dict) else dict.fromkeys(listed, owner)
    except (OSError, ValueError, TypeError):
        return {}


def _refuse_clashes(out: Path, owner: str, names: Iterable[str]) -> None:
    owners = _owners(out)
    for name in sorted(names):
        taken = [name] if os.path.lexists(out / name) and owners.get(name) != owner else []
        taken += [above.as_posix() for above in Path(name).parents if (out / above).is_file()]
        for file in taken:
            why = f"`hem {owners[file]}` wrote it" if file in owners else "hem did not write it"
            raise InputError(f"{out / file} is in the way, and {why}. Move it, or write elsewhere.")


def _move_in(draft: Path, out: Path, owner: str) -> None:
    new, owners = _files(draft), _owners(out)
    _refuse_clashes(out, owner, new)
    out.mkdir(parents=True, exist_ok=True)
    for name in _files(out) - new:
        if owners.get(name) == owner:
            (out / name).unlink()
    # Listed first, so that a crash from here on leaves no file that looks like someone else's.
    others = {name: other for name, other in owners.items() if other != owner}
    with replacing(out / MANIFEST) as manifest:
        manifest.write_text(json.dumps(others | dict.fromkeys(sorted(new), owner)))
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(out / name) as beside:
            shutil.move(draft / name, beside)
