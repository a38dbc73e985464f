"""hem audit."""

from pathlib import Path
from typing import Annotated, Any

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


def audit(
    table: Annotated[Path, typer.Argument(help="CSV, xlsx, JSON Lines or Parquet.")],
    outcome: Annotated[list[str], typer.Option(help="A column of numbers, or yes and no.")],
    group: Annotated[list[str], typer.Option(help="A column with a sensitive attribute.")],
    quality: Annotated[list[str] | None, typer.Option(help="A number to hold equal.")] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(help="Another column to hold equal.")
    ] = None,
    speaker: Annotated[
        str | None,
        typer.Option(
            help='The column that names who was rated, or "".', show_default="found by itself"
        ),
    ] = None,
    intersections: Annotated[
        bool, typer.Option("--intersections", help="Also audit the combinations of groups.")
    ] = False,
    output: FormatOption = Format.table,
    report: ReportOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Compare each group's outcomes with everyone else's.

    --outcome, --group, --quality and --covariate can be repeated.
    """
    from hem.datasets.people import repeated_person
    from hem.io.tables import find_column, read_table
    from hem.ratings.audit import audit_ratings
    from hem.ratings.verdicts import readable

    check_outputs([table], report=report)
    rows = read_table(table, encoding=encoding)
    person = speaker
    if speaker is None:
        used = [
            find_column(rows, name) for name in [*outcome, *(quality or []), *(covariate or [])]
        ]
        person = repeated_person(rows, [find_column(rows, name) for name in group], used)
    options: dict[str, Any] = {
        "outcomes": outcome,
        "groups": group,
        "quality": quality,
        "covariates": covariate,
        "speaker": person,
        "intersections": intersections,
    }
    result = audit_ratings(rows, **options)
    if report:
        from hem.reports.audit import write_audit_report

        write_audit_report(report, result, rows, options)
    if person and not speaker:
        note(f'Rows with the same "{person}" count as one person. --speaker names another column.')
    for sentence in result.notes:
        note(sentence)
    if output is Format.table:
        print_frame(readable(result.gaps), output)
        print("\n".join(result.summary()))
    else:
        print_frame(result.gaps, output)
