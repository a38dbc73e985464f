"""hem rerank."""

from pathlib import Path
from typing import Annotated

import typer

from hem.cli.exposure import (
    BY,
    ITEMS,
    Item,
    Logs,
    Merit,
    Query,
    Rank,
    Relevance,
    Seed,
    Split,
    Targets,
    Weights,
    parse_targets,
)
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

_OUT_OF_REACH = 3
_PARTS = (
    "groups reachable gap_before gap_after ndcg_before ndcg_after ndcg_kept lists_changed notes"
)


def rerank(
    logs: Logs,
    items: Annotated[Path, ITEMS],
    by: Annotated[list[str], BY],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new log, in its suffix's format.")],
    split: Split = None,
    merit: Merit = None,
    target: Targets = None,
    weights: Weights = "linear",
    top: Annotated[
        int | None, typer.Option(help="Treat the lists as candidates for this many places.")
    ] = None,
    relevance: Relevance = None,
    query: Query = None,
    item: Item = None,
    rank: Rank = None,
    seed: Seed = 0,
    output: FormatOption = Format.table,
    report: ReportOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Reorder a log's lists so that each group gets its fair share, at the least cost in NDCG.

    If the candidates do not allow that, it writes the closest lists and exits with 3.
    """
    from hem.exposure import reranking
    from hem.io.logs import log_files

    check_outputs([*log_files(logs), items], report=report, out=out)
    result = reranking.rerank(
        logs,
        items,
        by=by,
        split=split,
        merit=merit,
        target=parse_targets(target),
        top=top,
        weights=weights,
        relevance=relevance,
        query=query or None,
        item=item,
        rank=rank,
        encoding=encoding,
        out=out,
        details=True,
        random_state=seed,
    )
    if report:
        from hem.reports.reranking import write_reranking_report

        write_reranking_report(report, result)
    for sentence in result.notes:
        note(sentence)
    if output is Format.table:
        print_frame(result.table(), output)
        print(*result.summary(), *result.evenness(), sep="\n")
    elif output is Format.csv:
        print_frame(result.groups, output)
    else:
        print_json({part: getattr(result, part) for part in _PARTS.split()})
    if not result.reachable:
        reason = "The target was not met." if output is Format.table else result.summary()[0]
        note(f"{reason} Log longer lists, and cut them with --top.")
        raise typer.Exit(_OUT_OF_REACH)
