"""Where the TED files are published, and their conversion to plain tables."""

import hashlib
import json
import re
import tarfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hem.datasets.published import NEGATIVE, POSITIVE
from hem.errors import InputError
from hem.groups import MISSING
from hem.io.cache import cached
from hem.io.downloads import Download
from hem.io.pickles import load_pickle

_RAW = "https://raw.githubusercontent.com/racharyy"
_FAIRNESS = f"{_RAW}/DeepFairness/26c7918aa680e7ea064525f3867165d81e814c54"
_HEM = f"{_RAW}/TED_HEM/e743f678876c382893235e6eba41e8470b2609a8"
_ARCHIVE_COMMIT = "30939282dc37f57ee92f8655ba8c4fe3f0143a2c"
_TABLES = f"{_FAIRNESS}/Data_Preprocessing_Annotation/Ted_data"
_PREDICTIONS = f"{_HEM}/Output/For_plots/test_output_transcript_plus_video"


def _pinned(url: str, sha256: str) -> Download:
    return Download("ted", url.rpartition("/")[2], url, sha256)


FILES = {
    "ratings": _pinned(
        f"{_TABLES}/result.csv", "f376edc4bdb4b2887334a604f35e9c51438a1a52851438e2c0ee05b98706aa32"
    ),
    "attributes": _pinned(
        f"{_TABLES}/protected_features.csv",
        "a04059e379537f57020bd27869196805c446fc4319b5cc525f9b49a7b13e066e",
    ),
    "doc2vec": _pinned(
        f"{_FAIRNESS}/Data/doc2vec/mydoc2vec_200.pkl",
        "df070cfb615b1d3ad0bd208adaf2e11cce17a3be449416a3b23559b6bd77617b",
    ),
    "hem_tr": _pinned(
        f"{_HEM}/Data/text_div_dic.pkl",
        "fb93d5604ef85fec538116332f67049fe749566b26a5a14684ceffd4ec690237",
    ),
    "hem_ges": _pinned(
        f"{_HEM}/Data/tid_vs_variation_visual.pkl",
        "204016a4cfee9f88b56a4502aeaf5b6ded74423fe3d10087627f2ac6c38b55aa",
    ),
    "predictions 0 0": _pinned(
        f"{_PREDICTIONS}_False_False_7_0.3_0.3.pkl",
        "12f6bf270bb0d4a77eff23555b51c669ca48ec3c8e20175b1f6745483615af45",
    ),
    "predictions 0.02 4": _pinned(
        f"{_PREDICTIONS}_True_True_7_0.02_4.0.pkl",
        "d5f47d9a677f9e0703bd9f722d19d500ca9fbc532692f1a4e40dbff0723a800f",
    ),
    "predictions 0.017 5": _pinned(
        f"{_PREDICTIONS}_True_True_7_0.017_5.0.pkl",
        "622ca70817ba30bd82a0a53c2f32f814a60165e137f1bf59c09f077b5613c42d",
    ),
    "archive": Download(
        "ted",
        f"TEDTalk_Analytics-{_ARCHIVE_COMMIT}.tar.gz",
        f"https://github.com/go2chayan/TEDTalk_Analytics/archive/{_ARCHIVE_COMMIT}.tar.gz",
        sha256=None,  # GitHub may repack an archive, so the fields that are read are verified.
    ),
}
ARCHIVE_DIGEST = "b87fd9eb13b199906ee51be3483b943bd05bbc532f28f32a75c7f5df73f246f8"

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


_CONVERTERS: dict[str, Callable[[], pd.DataFrame]] = {
    "talks": _talks,
    "doc2vec": _doc2vec,
    "predictions": _predictions,
    "archive": _archive,
}


@cached
def converted(name: str) -> pd.DataFrame:
    """Return "talks", "doc2vec", "predictions" or "archive" as a plain table."""
    return _CONVERTERS[name]()


def fetch_ted() -> list[Path]:
    """Download and verify the TED files, and return where they are."""
    converted("archive")  # Only its content can verify it.
    return [download.fetch() for download in FILES.values()]
