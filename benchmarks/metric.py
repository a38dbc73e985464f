"""HEM_tr, HEM_ges and their readers, beside gensim, NumPy and pandas.

`python -m benchmarks.metric` only measures the agreement with GloVe, and records it in data/.
"""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

import hem
from benchmarks.harness import HEM, Figure, best_time, process, python, versus
from hem.datasets.simulated_raw import recording, transcript
from hem.io.action_units import OPENFACE_UNITS
from hem.io.vectors import MINILM
from hem.metric.words import content_words
from hem.studies.verbal import AGREEMENT_FILE

ROOT = Path(__file__).parents[1]
GLOVE_50 = ROOT.parent / "shared/data/vectors/glove-6b-50d-subset.txt.gz"
LINES = 150  # 600 content words, as in a TED talk of average length.


def agreement() -> dict:
    """Measure on the talks that played no part in settling the topic model's constants."""
    ted = hem.load_talks("ted")
    texts = ted.transcripts()
    held_out = {talk: texts[talk] for talk in sorted(texts, key=int)[1::2]}
    glove = partial(hem.verbal_heterogeneity, held_out, GLOVE_50)
    scores = pd.DataFrame(
        {
            "glove": glove(),
            "second_seed": glove(random_state=1),
            "single_fit": glove(restarts=1),
            "second_single_fit": glove(restarts=1, random_state=1),
            "encoder": hem.verbal_heterogeneity(held_out, MINILM),
            "published": ted.table["hem_tr"],
        }
    ).dropna()
    rho = scores.corr("spearman").round(3)
    return {
        "vectors": "GloVe 6B, 50 dimensions",
        "encoder": MINILM,
        "talks": len(scores),
        "glove_with_published": rho.loc["glove", "published"],
        "glove_between_seeds": rho.loc["glove", "second_seed"],
        "glove_between_single_fits": rho.loc["single_fit", "second_single_fit"],
        "encoder_with_published": rho.loc["encoder", "published"],
        "encoder_with_glove": rho.loc["encoder", "glove"],
    }


def record_agreement() -> dict:
    found = agreement()
    (ROOT / AGREEMENT_FILE).write_text(json.dumps(found, indent=2) + "\n")
    return found


def gensim_fit(lines: list[str]) -> None:
    """One fit as in the paper's code: a document for each caption line, and 15 passes."""
    from gensim.corpora import Dictionary
    from gensim.models import LdaModel

    documents = [content_words(line) for line in lines]
    words = Dictionary(documents)
    LdaModel([words.doc2bow(d) for d in documents], 10, words, passes=15, random_state=0)


def plain_gesture(frames: pd.DataFrame, *, sliced: bool = False) -> float:
    """Select each window by its timestamps or, which is faster, by a binary search and a slice."""
    time, values = frames["timestamp"].to_numpy(), frames[list(OPENFACE_UNITS)].to_numpy()
    pairs = np.triu_indices(len(OPENFACE_UNITS), 1)
    patterns = []
    for start in np.arange(0, time[-1] - 9.9, 5):
        if sliced:
            window = values[slice(*np.searchsorted(time, [start, start + 10]))]
        else:
            window = values[(time >= start) & (time < start + 10)]
        patterns.append(np.nan_to_num(np.corrcoef(window.T))[pairs])
    return pdist(patterns).max()


def write_openface(path: Path, seconds: float, *, wide: bool = False) -> None:
    """Write OpenFace's CSV at 30 frames a second, with 714 columns if `wide`."""
    random = np.random.default_rng(11)
    extra = 674 if wide else 0
    header = ["frame", "face_id", "timestamp", "confidence", "success"]
    header += [f"x_{i}" for i in range(extra)] + list(OPENFACE_UNITS)
    header += [unit.replace("_r", "_c") for unit in (*OPENFACE_UNITS, "AU28_r")]
    units = recording(0.5, 11, seconds=min(seconds, 97), fps=30)[list(OPENFACE_UNITS)].to_numpy()
    rests = [  # One stretch of faces comes round again, so that hours are quick to write.
        ", ".join(
            [f"{x:.1f}" for x in random.uniform(-300, 900, extra)]
            + [f"{x:.2f}" for x in (*row, *random.integers(0, 2, 18))]
        )
        for row in units
    ]
    with path.open("w") as file:
        file.write(", ".join(header) + "\n")
        for frame in range(round(seconds * 30)):
            file.write(f"{frame + 1}, 0, {frame / 30:.3f}, 0.98, 1, {rests[frame % len(rests)]}\n")


def _at_least(feature: str, size: str, value: float, target: float) -> Figure:
    result = f"Spearman {value:.3f}"
    return Figure(feature, size, result=result, target=f"{target} or more", met=value >= target)


def _on_ted() -> Iterator[Figure]:
    found = record_agreement()
    size = f"{found['talks']:,} held-out TED talks, GloVe-50"
    yield _at_least("HEM_tr between two seeds", size, found["glove_between_seeds"], 0.97)
    yield _at_least("HEM_tr against published", size, found["glove_with_published"], 0.75)

    texts = hem.load_talks("ted").transcripts()
    sample = {talk: texts[talk] for talk in sorted(texts, key=int)[1::100]}
    vectors = hem.load_vectors(GLOVE_50)
    ours = best_time(lambda: hem.verbal_heterogeneity(sample, vectors)) / len(sample)
    gensim_fit(transcript(0.5, lines=5))
    theirs = best_time(lambda: [gensim_fit(lines) for lines in sample.values()], 1) / len(sample)
    size = f"a talk, mean of {len(sample)} TED talks"
    yield versus("HEM_tr, 20 restarts", size, ours, "one gensim fit", theirs, at_least=30)
    warm = best_time(lambda: hem.load_vectors(GLOVE_50))
    yield Figure("`load_vectors`, second load", "GloVe-50", warm)


def _verbal(sizes: tuple[int, ...]) -> Iterator[Figure]:
    vectors, each = hem.load_vectors("simulated"), []
    for size in sizes:
        talks = {n: transcript(n / size, (11, n), lines=LINES) for n in range(size)}
        seconds = best_time(partial(hem.verbal_heterogeneity, talks, vectors), 1 + (size < 500))
        each.append(seconds / size)
        yield Figure("`verbal_heterogeneity`", f"{size:,} simulated talks", seconds)
    yield Figure(
        "HEM_tr, growth",
        f"{sizes[-2]:,} to {sizes[-1]:,} talks",
        result=f"{each[-1] / each[-2]:.2f}× the time for each talk",
        target="linear: 1.25× or less",
        met=each[-1] / each[-2] <= 1.25,
    )


def _gesture(folder: Path, minutes: float) -> Iterator[Figure]:
    path = folder / "face.csv"
    for length in (minutes / 10, minutes, minutes * 10):
        frames = recording(0.5, 11, seconds=60 * length, fps=30)
        ours = best_time(partial(hem.gesture_heterogeneity, frames), 20)
        for how, sliced in {"by timestamp": False, "as slices": True}.items():
            yield versus(
                "`gesture_heterogeneity`",
                f"{length:g} minutes",
                ours,
                f"np.corrcoef on windows {how}, and pdist",
                best_time(
                    partial(plain_gesture, frames, sliced=sliced), 20 if length <= minutes else 2
                ),
                at_least=5 if length == minutes else None,
            )
    for length in (minutes / 10, minutes):
        write_openface(path, 60 * length, wide=True)
        yield versus(
            "`read_action_units`",
            f"{length:g} minutes, 714 columns",
            best_time(partial(hem.read_action_units, path)),
            "`pandas.read_csv`",
            best_time(partial(pd.read_csv, path)),
            at_least=4 if length == minutes else None,
        )
    write_openface(path, 60 * minutes * 40, wide=True)
    size = f"{minutes * 40 / 60:g} hours, 714 columns, {path.stat().st_size / 1e9:.1f} GB"
    seconds, peak = process([HEM, "score", path])
    yield Figure("`hem score`", size, seconds, peak_mb=peak, target="under 1 GB", met=peak < 1000)
    path.unlink()


def _command(folder: Path, sizes: tuple[int, ...]) -> Iterator[Figure]:
    command = [HEM, "score", "--vectors", GLOVE_50 if GLOVE_50.exists() else "simulated"]
    (folder / "talk.txt").write_text("\n".join(transcript(0.5, 11, lines=LINES)))
    write_openface(folder / "talk.csv", 15 * 60)
    one = [*command, folder / "talk.txt", folder / "talk.csv"]
    seconds, peak = process(one, 5)
    baseline = python("import pandas", 5)[0]
    size = "one talk of 15 minutes, words and face"
    yield versus(
        "`hem score`", size, seconds, "`import pandas`", baseline, at_least=1 / 3, peak_mb=peak
    )
    seconds, peak = process([*one, "--report", folder / "report.html"])
    yield Figure("`hem score --report`", size, seconds, peak_mb=peak)
    for count in sizes:
        talks = folder / str(count)
        talks.mkdir()
        for n in range(count):
            (talks / f"{n}.txt").write_text("\n".join(transcript(n / count, (11, n), lines=LINES)))
        seconds, peak = process([*command, talks])
        yield Figure("`hem score`", f"{count:,} transcripts", seconds, peak_mb=peak)


def run(talks: int = 200, minutes: float = 15) -> Iterator[Figure]:
    if GLOVE_50.exists():
        yield from _on_ted()
    yield from _verbal((talks // 10, talks, talks * 10))
    with tempfile.TemporaryDirectory() as folder:
        yield from _gesture(Path(folder), minutes)
        yield from _command(Path(folder), (talks, talks * 10))


if __name__ == "__main__":
    print(json.dumps(record_agreement(), indent=2))
