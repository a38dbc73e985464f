"""hem score."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hem.cli.output import EncodingOption, Format, FormatOption, note, print_frame


def score(
    paths: Annotated[
        list[Path], typer.Argument(help="Transcripts, action-unit files, or folders of them.")
    ],
    vectors: Annotated[
        str | None,
        typer.Option(
            help="A name in gensim's downloader, a GloVe or word2vec file, or an encoder's name.",
            show_default="glove-wiki-gigaword-300, a download of about 380 MB",
        ),
    ] = None,
    language: Annotated[str, typer.Option(help="The transcripts' language, such as de.")] = "en",
    topics: Annotated[int, typer.Option(min=1, help="K, the topics in a talk.")] = 10,
    top_words: Annotated[int, typer.Option(min=1, help="n, the words of a topic.")] = 10,
    eigenvalues: Annotated[int, typer.Option(min=1, help="k, the eigenvalues to multiply.")] = 5,
    restarts: Annotated[int, typer.Option(min=1, help="Fits of the topics to average.")] = 20,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the restarts.")] = 0,
    fps: Annotated[
        float | None, typer.Option(help="Frames a second, for files without usable timestamps.")
    ] = None,
    face: Annotated[
        str | None, typer.Option(help="The face_id to score.", show_default="tracked longest")
    ] = None,
    window: Annotated[float, typer.Option(min=0.1, help="Seconds in a window.")] = 10,
    step: Annotated[float, typer.Option(min=0.1, help="Seconds between windows.")] = 5,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="Leave out frames that are tracked less surely.")
    ] = 0.7,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes.", show_default="all cores, if it pays")
    ] = None,
    output: FormatOption = Format.table,
    report: Annotated[
        Path | None,
        typer.Option(help="Explain each score: in one FILE.html, or in a FOLDER with a page each."),
    ] = None,
    encoding: EncodingOption = None,
) -> None:
    """Measure how varied talks are, in their words (HEM_tr) and facial gestures (HEM_ges).

    Files that share a stem, such as talk.srt and talk.csv, are one talk.
    """
    from contextlib import ExitStack, closing

    from tqdm import tqdm

    from hem.errors import InputError
    from hem.io.talk_files import find_talks
    from hem.io.vectors import GLOVE, load_vectors
    from hem.metric.verbal import VerbalSettings
    from hem.studies.scoring_files import FileOptions, readable_scores, score_files, score_table

    talks = find_talks(paths)
    options = FileOptions(
        VerbalSettings(
            topics, top_words, eigenvalues, restarts, language=language, random_state=seed
        ),
        {"window": window, "step": step, "face": face, "min_confidence": min_confidence},
        fps,
        encoding,
    )
    rows, pages = [], None
    with ExitStack() as stack:
        if report:
            from hem.reports.scores import score_report

            pages = stack.enter_context(score_report(report, len(talks), options.verbal))
        asked = vectors and any(talk.transcripts for talk in talks)
        source = load_vectors(vectors) if asked else GLOVE
        results = stack.enter_context(closing(score_files(talks, source, options, n_jobs=jobs)))
        for result in tqdm(results, total=len(talks), unit="talk", delay=1, disable=None):
            for sentence in result.notes + result.reasons:
                tqdm.write(f"{result.talk}: {sentence}", file=sys.stderr)
            for sentence in result.errors:
                tqdm.write(f"Error: {sentence}", file=sys.stderr)
            if result.is_talk:
                rows.append(result.row())
                if pages:
                    pages.add(result)
        if not rows:
            raise InputError("None of the files is a transcript or holds action units.")
        table = score_table(rows)
        if pages:
            pages.finish(table)
    if report:
        note(f"Wrote {report / 'index.html' if report.is_dir() else report}")
    if output is not Format.table:
        print_frame(table, output)
    elif len(shown := readable_scores(table)):
        print_frame(shown, output)
    if table["error"].notna().any():
        raise typer.Exit(1)
