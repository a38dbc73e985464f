"""The published TED files, converted to plain tables."""

import hashlib
import json
import re
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hem.errors import InputError
from hem.groups import MISSING
from hem.io.cache import cached
from hem.io.downloads import pinned
from hem.io.pickles import load_pickle

FILES = pinned("ted")
ARCHIVE_DIGEST = "b87fd9eb13b199906ee51be3483b943bd05bbc532f28f32a75c7f5df73f246f8"
"""GitHub may repack an archive, so the fields that are read are verified, and not the file."""

POSITIVE = ("fascinating", "ingenious", "jaw-dropping")
NEGATIVE = ("longwinded", "unconvincing", "ok")
_UNSTUDIED = "beautiful confusing courageous funny informative inspiring obnoxious persuasive"
RATINGS = tuple(sorted([*POSITIVE, *NEGATIVE, *_UNSTUDIED.split()]))
GENDERS = ("female", "male", "other")
RACES = ("White", "African American", "Asian", "other")
_RENAMED = {
    "Totalviews": "views",
    "Video_Length_(sec)": "length",
    "Nb_Words_in_Transcript_(without_tags)": "words",
    "Retention_time_in_days": "age_days",
    "Keywords": "keywords",
}


def _unpickle(key: str) -> Any:
    path = FILES[key].fetch()
    return load_pickle(path.read_bytes(), str(path))


def _group(flags: pd.DataFrame, names: dict[str, str]) -> pd.Series:
    chosen = np.select([flags[column] == 1 for column in names], list(names.values()), "other")
    return pd.Series(chosen, index=flags.index)


def _by_text_id(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sort_index().rename(index=str).rename_axis("talk")


def speakers(addresses: pd.Series, authors: pd.Series) -> pd.Series:
    """Return each talk's speaker, by the archive's names, which are separated by ";".

    A joint talk goes to whichever of its speakers has most talks. One that the archive lacks goes
    to whoever has other talks whose address starts with the same two words, as a name does.
    """
    names = authors.str.rstrip(";").str.split(";").explode()
    busiest = names.iloc[np.argsort(-names.map(names.value_counts()).to_numpy(), kind="stable")]
    named = busiest.groupby(level=0).first().reindex(addresses.index)
    start = addresses.str.extract(r"/talks/([^_]+(?:_[^_]+)?)", expand=False)
    return named.fillna(named.groupby(start).transform("first")).fillna(start).str.lower()


def _talks() -> pd.DataFrame:
    table = pd.read_csv(FILES["ratings"].fetch(), index_col="Video_ID").rename(columns=_RENAMED)
    flags = pd.read_csv(FILES["attributes"].fetch(), index_col="Video_ID")
    # The file's Male and Female headers are swapped.
    table["gender"] = _group(flags, {"Male": "female", "Female": "male"})
    races = {"White": "White", "Black_or_African_American": "African American", "Asian": "Asian"}
    table["race"] = _group(flags, races)
    authors = converted("archive")["speaker"]
    table["speaker"] = speakers(table["url"], authors.rename(index=int))
    table = table.assign(**{key: pd.Series(_unpickle(key)) for key in ("hem_tr", "hem_ges")})
    table = table.fillna({"gender": MISSING, "race": MISSING})
    return _by_text_id(table.drop(columns=["Title", "Words_per_second", "Is_a_Talk?", "url"]))


def _doc2vec() -> pd.DataFrame:
    content = _unpickle("doc2vec")
    return _by_text_id(pd.DataFrame(content["transcript"], content["Video_ID"]).add_prefix("d"))


def _predictions() -> pd.DataFrame:
    parts = []
    for key in (key for key in FILES if key.startswith("predictions")):
        predicted, true = _unpickle(key)
        _, epsilon, strength = key.split()
        talks = {
            "epsilon": float(epsilon),
            "strength": float(strength),
            "talk": np.arange(len(true["a"])),
            "gender": np.take(GENDERS, true["a"][:, :3].argmax(axis=1)),
            "race": np.take(RACES, true["a"][:, 3:].argmax(axis=1)),
        }
        for column, rating in enumerate(POSITIVE + NEGATIVE):
            labels = {
                "predicted": predicted["rating"][:, column],
                "true": true["rating"][:, column],
            }
            parts.append(pd.DataFrame(talks | {"rating": rating} | labels))
    return pd.concat(parts, ignore_index=True)


def _archive_rows(path: Path) -> list[tuple[int, str, list[str], list[str]]]:
    rows = []
    with tarfile.open(path) as archive:
        for member in archive:
            if re.fullmatch(r"[^/]+/talks/\d+\.pkl", member.name) and (
                file := archive.extractfile(member)
            ):
                talk = load_pickle(file.read(), f"{member.name} in {path}")
                about = talk["talk_meta"]
                related = json.loads(about["alldata_JSON"])["talks"][0]["related_talks"]
                lines = [line for paragraph in talk["talk_transcript"] for line in paragraph]
                rows.append((about["id"], about["author"], lines, [str(r["id"]) for r in related]))
    return sorted(rows)


def _archive() -> pd.DataFrame:
    download = FILES["archive"]
    was_cached = download.cached_path.exists()
    path = download.fetch()
    try:
        rows = _archive_rows(path)
        if (found := hashlib.sha256(json.dumps(rows).encode()).hexdigest()) != ARCHIVE_DIGEST:
            raise InputError(f"its talks have the digest {found}, not {ARCHIVE_DIGEST}")
    except (InputError, tarfile.TarError, EOFError, OSError, zlib.error) as error:
        with suppress(OSError):
            download.cached_path.unlink()
            if was_cached:  # It was damaged in the cache.
                return _archive()
        raise InputError(
            f"{path} is not the published archive ({error}). Run `hem fetch` again, "
            f"or put {download.url} into HEM_DATA_DIR."
        ) from error
    frame = pd.DataFrame(rows, columns=["talk", "speaker", "lines", "related"])
    return _by_text_id(frame.set_index("talk"))


@cached
def converted(name: str) -> pd.DataFrame:
    """Return "talks", "doc2vec", "predictions" or "archive" as a plain table."""
    ways = {"talks": _talks, "doc2vec": _doc2vec, "predictions": _predictions, "archive": _archive}
    return ways[name]()
