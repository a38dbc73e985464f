"""hem exposure and hem rerank."""

from pathlib import Path
from typing import Annotated

import typer

from hem.cli.output import (
    EncodingOption,
    Format,
    FormatOption,
    ReportOption,
    check_outputs,
    note,
    print_frame,
    print_json,
)
from hem.errors import InputError

_TOP_ITEMS = 20

Logs = Annotated[
    list[str],
    typer.Argument(metavar="LOG...", help="CSV, xlsx, JSON Lines or Parquet: files or globs."),
]
_ITEMS = typer.Option("--items", help="A table with a row for each item that could be shown.")
_BY = typer.Option("--by", help="A column of the items with their groups. Repeatable.")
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
Query = Annotated[str | None, typer.Option(help="The log's column that names each list.")]
Item = Annotated[str | None, typer.Option(help="The log's column of items, or of lists.")]
Rank = Annotated[str | None, typer.Option(help="The log's column of ranks, from 0 or 1.")]
Seed = Annotated[int, typer.Option(min=0, help="Of the random steps.")]


def exposure(
    logs: Logs,
    items: Annotated[Path | None, _ITEMS] = None,
    by: Annotated[list[str] | None, _BY] = None,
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
    uncertainty: Annotated[
        bool, typer.Option(help="Intervals, NDKL and the verdict. Without them, it is much faster.")
    ] = True,
    per_item: Annotated[
        bool, typer.Option("--per-item", help="Print a row for every item, in place of the groups.")
    ] = False,
    seed: Seed = 0,
    output: FormatOption = Format.table,
    report: ReportOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Say who gets the attention in a recommender's log, and whether that is fair."""
    from hem.exposure.audit import audit_exposure
    from hem.exposure.readable import dues_table, verdict_table
    from hem.io.logs import log_files

    check_outputs([*log_files(logs), items], report=report)
    audit = audit_exposure(
        logs,
        items,
        by=by,
        intersections=intersections,
        merit=merit,
        target=_shares(target),
        weights=weights,
        top=top,
        query=query,
        item=item,
        rank=rank,
        encoding=encoding,
        uncertainty=uncertainty,
        random_state=seed,
    )
    if report:
        from hem.reports.exposure import write_exposure_report

        write_exposure_report(report, audit)
    for sentence in audit.notes:
        note(sentence)
    grouped = bool(by) and not per_item
    if output is Format.json:
        parts = ("items", "groups", "attributes", "inequality", "lists", "unfair", "notes")
        print_json({part: getattr(audit, part) for part in parts} | {"summary": audit.summary()})
    elif output is Format.csv:
        print_frame(audit.groups if grouped else audit.items, output)
    else:
        if grouped:
            print_frame(dues_table(audit.groups), output)
            if uncertainty:
                print_frame(verdict_table(audit.groups), output)
        else:
            shown = audit.items.nlargest(len(audit.items) if per_item else _TOP_ITEMS, "score")
            print_frame(dues_table(shown), output)
            if len(shown) < len(audit.items):
                note(f"These are the top {_TOP_ITEMS} items. --per-item prints all.")
        print("\n".join(audit.summary()))


def rerank(
    logs: Logs,
    items: Annotated[Path, _ITEMS],
    by: Annotated[list[str], _BY],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new log, in its suffix's format.")],
    merit: Merit = None,
    target: Targets = None,
    weights: Weights = "linear",
    top: Annotated[
        int | None, typer.Option(help="Treat the lists as candidates for this many places.")
    ] = None,
    relevance: Annotated[
        str | None,
        typer.Option(help="The log's column of relevance.", show_default="relevance or score"),
    ] = None,
    query: Query = None,
    item: Item = None,
    rank: Rank = None,
    seed: Seed = 0,
    output: FormatOption = Format.table,
    report: ReportOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Reorder a log's lists so that each group gets its fair share, at the least cost in NDCG."""
    from hem.exposure import reranking
    from hem.exposure.readable import change_table
    from hem.io.logs import log_files
    from hem.io.writing import check_writable, write_table

    check_writable(out)
    check_outputs([*log_files(logs), items], report=report, out=out)
    result = reranking.rerank(
        logs,
        items,
        by=by,
        merit=merit,
        target=_shares(target),
        top=top,
        weights=weights,
        relevance=relevance,
        query=query,
        item=item,
        rank=rank,
        encoding=encoding,
        details=True,
        random_state=seed,
    )
    write_table(result.log, out)
    if report:
        from hem.reports.exposure import write_reranking_report

        write_reranking_report(report, result)
    for sentence in result.notes:
        note(sentence)
    if output is Format.table:
        print_frame(change_table(result.groups), output)
        print("\n".join(result.summary()))
        return
    if not result.reachable:
        note(result.summary()[0])
    if output is Format.csv:
        print_frame(result.groups, output)
    else:
        parts = "groups reachable gap_before gap_after ndcg_before ndcg_after ndcg_kept"
        print_json({p: getattr(result, p) for p in [*parts.split(), "lists_changed", "notes"]})


def _shares(targets: list[str] | None) -> dict[str, float]:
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
