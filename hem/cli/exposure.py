"""hem exposure."""

from pathlib import Path
from typing import Annotated

import typer

from hem.cli import output as cli
from hem.cli.output import Format, note, print_frame
from hem.errors import InputError

_TOP_ITEMS = 20
_UNFAIR_STATUS = 3

Logs = Annotated[
    list[str],
    typer.Argument(metavar="LOG...", help="Files, globs or a folder of parts, in any format."),
]
ITEMS = typer.Option("--items", help="A table with a row for each item that could be shown.")
BY = typer.Option("--by", help="A column of the items with their groups. Repeatable.")
Merit = Annotated[
    str | None, typer.Option(help="A column of the items to which fair shares are proportional.")
]
Targets = Annotated[
    list[str] | None,
    typer.Option(metavar="GROUP=SHARE", help="A fair share, such as woman=0.5. Repeatable."),
]
Weights = Annotated[
    str, typer.Option(help="linear, logarithmic, geometric[:0.7], uniform, or numbers: 5,3,1.")
]
Split = Annotated[
    str | None,
    typer.Option(help='What stands between the several groups of an item, such as "|".'),
]
Query = Annotated[
    list[str] | None, typer.Option(help="The log's column that names each list. Repeatable.")
]
Relevance = Annotated[
    str | None,
    typer.Option(
        help="The log's column of scores, or -COLUMN if less is better.",
        show_default="relevance or score",
    ),
]
Item = Annotated[str | None, typer.Option(help="The log's column of items, or of lists.")]
Rank = Annotated[str | None, typer.Option(help="The log's column of ranks, from 0 or 1.")]
Seed = Annotated[int, typer.Option(min=0, help="Of the random steps.")]


def exposure(
    logs: Logs,
    items: Annotated[Path | None, ITEMS] = None,
    by: Annotated[list[str] | None, BY] = None,
    split: Split = None,
    owner: Annotated[
        str | None, typer.Option(help="The column of the items that says whose they are.")
    ] = None,
    per: Annotated[
        str | None, typer.Option(help="Audit each value of this column of the log, such as day.")
    ] = None,
    intersections: Annotated[
        bool, typer.Option(help="With several --by, audit their combinations too.")
    ] = True,
    merit: Merit = None,
    target: Targets = None,
    weights: Weights = "linear",
    top: Annotated[int | None, typer.Option(help="Count only this many places: N.")] = None,
    query: Query = None,
    item: Item = None,
    rank: Rank = None,
    relevance: Relevance = None,
    uncertainty: Annotated[bool, typer.Option(help="Intervals, NDKL and the verdict.")] = True,
    fail_on_unfair: Annotated[
        bool,
        typer.Option("--fail-on-unfair", help="Exit with 3 if a group's gap is beyond chance."),
    ] = False,
    per_item: Annotated[
        bool, typer.Option("--per-item", help="Print a row for every item, in place of the groups.")
    ] = False,
    seed: Seed = 0,
    output: cli.FormatOption = Format.table,
    report: cli.ReportOption = None,
    encoding: cli.EncodingOption = None,
) -> None:
    """Say who gets the attention in a recommender's log, and whether that is fair."""
    from hem.exposure.audit import audit_exposure
    from hem.io.log_sources import log_files

    if fail_on_unfair and not (by and uncertainty):
        raise InputError("--fail-on-unfair needs a verdict. Give --by, without --no-uncertainty.")
    cli.check_outputs([*log_files(logs), items], report=report)
    audit = audit_exposure(
        logs,
        items,
        by=by,
        split=split,
        owner=owner,
        per=per,
        intersections=intersections,
        merit=merit,
        target=parse_targets(target),
        weights=weights,
        top=top,
        query=query or None,
        item=item,
        rank=rank,
        relevance=relevance,
        encoding=encoding,
        uncertainty=uncertainty,
        random_state=seed,
    )
    if report:
        from hem.reports.page import write_page

        write_page(report, "exposure.html", title=f"Attention in {audit.source}", audit=audit)
    for sentence in audit.notes:
        note(sentence)
    grouped = bool(by) and not per_item
    if output is Format.json:
        parts = ("items", "groups", "attributes", "inequality", "lists", "unfair", "notes")
        cli.print_json(
            {part: getattr(audit, part) for part in parts} | {"summary": audit.summary()}
        )
    elif output is Format.csv:
        print_frame(audit.groups if grouped else audit.items, output)
    else:
        if grouped:
            print_frame(audit.dues_table(), output)
            if uncertainty:
                print_frame(audit.verdict_table(), output)
        else:
            shown = audit.items.nlargest(len(audit.items) if per_item else _TOP_ITEMS, "score")
            print_frame(audit.dues_table(shown), output)
            if len(shown) < len(audit.items):
                note(f"These are the top {_TOP_ITEMS} items. --per-item prints all.")
        print(audit.summary())
    if fail_on_unfair and audit.unfair:
        raise typer.Exit(_UNFAIR_STATUS)


def parse_targets(targets: list[str] | None) -> dict[str, float]:
    """Return the shares that were typed as woman=0.5 or woman=50%."""
    shares = {}
    for text in targets or []:
        group, _, share = (part.strip() for part in text.rpartition("="))
        try:
            shares[group] = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
        except ValueError:
            group = ""
        if not group:
            raise InputError(f'Cannot read --target "{text}". Write woman=0.5 or woman=50%.')
    return shares
