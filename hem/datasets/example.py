"""The small simulated dataset that `hem init` writes."""

import shutil
from pathlib import Path

import numpy as np

from hem.datasets.simulated import simulate_talks
from hem.datasets.simulated_raw import recording
from hem.io.resources import resource
from hem.io.writing import MANIFEST, publishing

_SCORES = {"fascinating": "engaging", "ingenious": "original", "longwinded": "boring"}


def is_unused(folder: Path) -> bool:
    """Return whether a path is no folder yet, or one that holds nothing but hidden files."""
    return not folder.is_dir() or all(path.name.startswith(".") for path in folder.iterdir())


def write_example(folder: Path, n_talks: int = 120) -> None:
    """Write simulated talks with scores from 1 to 5, and a planted gap by gender only."""
    talks = simulate_talks(n_talks, gender_bias=0.4, race_bias=0)
    scores = (1 + 4 * talks.shares[list(_SCORES)].rank(pct=True)).round(1).rename(columns=_SCORES)
    table = talks.table[["speaker", "gender", "length", "views", "keywords"]].join(scores)
    bands = np.random.default_rng(0).choice(["under 40", "40 and over"], n_talks + 1)
    table.insert(2, "age_band", bands[table["speaker"].factorize()[0]])
    with publishing(folder, owner="init") as draft:
        shutil.copyfile(resource("data/example/dataset.yml"), draft / "dataset.yml")
        table.to_csv(draft / "talks.csv")
        for name in ("transcripts", "action_units"):
            (draft / name).mkdir()
        for seed, (talk, lines) in enumerate(talks.transcripts().items()):
            (draft / "transcripts" / f"{talk}.txt").write_text("\n".join(lines), encoding="utf-8")
            frames = recording(talks.table.at[talk, "true_variety_ges"], seed, seconds=60, fps=8)
            frames.to_csv(draft / "action_units" / f"{talk}.csv", index=False)
    (folder / MANIFEST).unlink()  # From here on the files are the user's.
