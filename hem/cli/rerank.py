"""hem rerank."""

from pathlib import Path
from typing import Annotated

import typer

from hem.cli.exposure import BY, ITEMS, Item, Logs, Merit, Query, Rank, Seed, Targets, Weights
from hem.cli.exposure import parse_targets as shares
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


def rerank(
    logs: Logs,
    items: Annotated[Path, ITEMS],
    by: Annotated[list[str], BY],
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
    from hem.io.logs import log_files
    from hem.io.writing import check_writable, write_table

    check_writable(out)
    check_outputs([*log_files(logs), items], report=report, out=out)
    result = reranking.rerank(
        logs,
        items,
        by=by,
        merit=merit,
        target=shares(target),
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
        from hem.reports.reranking import write_reranking_report

        write_reranking_report(report, result)
    for sentence in result.notes:
        note(sentence)
    if output is Format.table:
        print_frame(result.table(), output)
        print("\n".join(result.summary()))
        return
    if not result.reachable:
        note(result.summary()[0])
    if output is Format.csv:
        print_frame(result.groups, output)
    else:
        parts = "groups reachable gap_before gap_after ndcg_before ndcg_after ndcg_kept"
        print_json({p: getattr(result, p) for p in [*parts.split(), "lists_changed", "notes"]})
