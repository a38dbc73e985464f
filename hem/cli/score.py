"""hem score."""

from pathlib import Path
from typing import Annotated

import typer

from hem.cli.output import EncodingOption, Format, FormatOption, note, print_frame
from hem.errors import as_flags


def score(
    paths: Annotated[
        list[Path], typer.Argument(help="Transcripts, action-unit files, or folders of them.")
    ],
    vectors: Annotated[
        str | None,
        typer.Option(
            help="A model of gensim-data, a GloVe or word2vec file, or an encoder's name.",
            show_default="glove-wiki-gigaword-300, a download of about 380 MB",
        ),
    ] = None,
    compare: Annotated[
        str | None,
        typer.Option(
            help="ted, or a folder of talks: give each score its percentile among those.",
            show_default="the batch itself",
        ),
    ] = None,
    voice: Annotated[
        str | None,
        typer.Option(help="Whose words to score: a speaker's name, or main.", show_default="all"),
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
    from contextlib import nullcontext

    from hem.io.vectors import GLOVE
    from hem.metric.files import score_files

    if report:
        from hem.reports.scores import score_report

    with score_report(report, paths) if report else nullcontext() as write:
        scores = score_files(
            paths,
            vectors or GLOVE,
            compare=compare,
            voice=voice,
            face=face,
            language=language,
            n_topics=topics,
            n_words=top_words,
            n_eigenvalues=eigenvalues,
            restarts=restarts,
            window=window,
            step=step,
            min_confidence=min_confidence,
            fps=fps,
            encoding=encoding,
            random_state=seed,
            n_jobs=jobs,
            explain=bool(report),
        )
        for sentence in scores.notes:
            note(sentence)
        for talk in scores.talks:
            for sentence in talk.notes + talk.reasons:
                note(f"{talk.talk}: {sentence}")
            for sentence in talk.errors:
                note(f"Error: {sentence}")
        if write:
            write(scores)
    if report:
        note(f"Wrote {report / 'index.html' if report.is_dir() else report}")
    if output is not Format.table:
        errors = scores.table["error"].map(as_flags, na_action="ignore")
        print_frame(scores.table.assign(error=errors), output)
    elif len(shown := scores.readable()):
        print_frame(shown, output)
        print(*map(as_flags, scores.summary()), sep="\n")
    if scores.table["error"].notna().any():
        raise typer.Exit(1)
