"""hem audit."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hem.cli.output import (
    EncodingOption,
    Format,
    FormatOption,
    ReportOption,
    check_outputs,
    note,
    print_frame,
)
from hem.errors import InputError, setting

Names = list[str] | None


class Shown(StrEnum):
    gaps = "gaps"
    impact = "impact"
    raters = "raters"
    leans = "leans"
    agreement = "agreement"
    own_group = "own-group"
    corrected = "corrected"
    corrected_errors = "corrected-errors"


def _who(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Who is in a row")


def _held(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="What to hold equal")


def _answers(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="How to read the answers")


def audit(
    table: Annotated[Path, typer.Argument(help="CSV, xlsx, JSON Lines, Parquet, Stata or SPSS.")],
    outcome: Annotated[list[str], typer.Option(help="A column of numbers or answers.")],
    group: Annotated[list[str], typer.Option(help="A column with a sensitive attribute.")],
    speaker: Annotated[Names, _who('Who was rated. "" if each row is another person.')] = None,
    rater: Annotated[Names, _who('Who rated. "" if no column says.')] = None,
    rater_group: Annotated[str | None, _who("The rater's own group, of the first --group.")] = None,
    count: Annotated[str | None, _who("How many people a row stands for.")] = None,
    unit: Annotated[Literal["person", "row"], _who("What counts once in a rate.")] = "person",
    quality: Annotated[Names, _held("A number, with its square.")] = None,
    covariate: Annotated[Names, _held("Another column of numbers or text.")] = None,
    category: Annotated[Names, _held("A column of codes or ids.")] = None,
    positive: Annotated[Names, _answers("The answer that means yes.")] = None,
    levels: Annotated[Names, _answers("Answers from lowest to highest, with commas.")] = None,
    missing: Annotated[Names, _answers("A code for no answer, such as -99.")] = None,
    reference: Annotated[Names, typer.Option(help="The group to compare with.")] = None,
    intersections: Annotated[
        bool, typer.Option("--intersections", help="Also test the combinations of groups.")
    ] = False,
    show: Annotated[Shown, typer.Option(help="The table to print.")] = Shown.gaps,
    output: FormatOption = Format.table,
    report: ReportOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Compare each group's outcomes with everyone else's.

    Repeat an option to give several columns or values.
    """
    from hem.io.tables import read_table
    from hem.ratings.audit import audit_ratings

    check_outputs([table], report=report)
    result = audit_ratings(
        read_table(table, encoding=encoding),
        outcomes=outcome,
        groups=group,
        quality=quality,
        covariates=covariate,
        category=category,
        speaker=speaker,
        rater=rater,
        rater_group=rater_group,
        count=count,
        positive=positive,
        levels=levels,
        missing=missing,
        reference=reference,
        intersections=intersections,
        unit=unit,
    )
    shown = getattr(result, show.name)
    if shown.empty and show is not Shown.leans:
        needs = ["rater_group"] if show is Shown.own_group else ["rater", "speaker"]
        raise InputError(
            f"--show {show} needs raters' marks, and {' and '.join(map(setting, needs))}."
        )
    if report:
        from hem.reports.audit import write_audit_report

        write_audit_report(report, result, table.name)
    in_words = output is Format.table and show is Shown.gaps
    for sentence in result.notes if in_words else [result.scope, *result.notes]:
        note(sentence)
    if in_words:
        print_frame(result.readable(), output)
        print(result.summary())
    else:
        print_frame(
            shown.reset_index(allow_duplicates=True) if any(shown.index.names) else shown, output
        )
