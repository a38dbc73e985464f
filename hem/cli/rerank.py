"""hem rerank."""

from pathlib import Path
from typing import Annotated

import typer

from hem.cli import exposure as shared
from hem.cli import output as cli
from hem.cli.output import Format, note, print_frame

_OUT_OF_REACH = 3
_PARTS = (
    "groups reachable gap_before gap_after ndcg_before ndcg_after ndcg_kept lists_changed notes"
)


def rerank(
    logs: shared.Logs,
    items: Annotated[Path, shared.ITEMS],
    by: Annotated[list[str], shared.BY],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new log, in its suffix's format.")],
    split: shared.Split = None,
    merit: shared.Merit = None,
    target: shared.Targets = None,
    weights: shared.Weights = "linear",
    top: Annotated[
        int | None, typer.Option(help="Treat the lists as candidates for this many places.")
    ] = None,
    relevance: shared.Relevance = None,
    query: shared.Query = None,
    item: shared.Item = None,
    rank: shared.Rank = None,
    seed: shared.Seed = 0,
    output: cli.FormatOption = Format.table,
    report: cli.ReportOption = None,
    encoding: cli.EncodingOption = None,
) -> None:
    """Reorder a log's lists so that each group gets its fair share, at the least cost in NDCG.

    If the candidates do not allow that, it writes the closest lists and exits with 3.
    """
    from hem.exposure import reranking
    from hem.io.log_sources import log_files

    cli.check_outputs([*log_files(logs), items], report=report, out=out)
    result = reranking.rerank(
        logs,
        items,
        by=by,
        split=split,
        merit=merit,
        target=shared.parse_targets(target),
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
        from hem.reports.page import write_page

        write_page(report, "reranking.html", title=f"Re-ranking of {result.source}", result=result)
    for sentence in result.notes:
        note(sentence)
    if output is Format.table:
        print_frame(result.table(), output)
        print(*result.summary(), *result.evenness(), sep="\n")
    elif output is Format.csv:
        print_frame(result.groups, output)
    else:
        cli.print_json({part: getattr(result, part) for part in _PARTS.split()})
    if not result.reachable:
        reason = "The target was not met." if output is Format.table else result.summary()[0]
        note(f"{reason} Log longer lists, and cut them with --top.")
        raise typer.Exit(_OUT_OF_REACH)
