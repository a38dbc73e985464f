"""The hem command."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence

import typer

from hem.cli import audit, book, exposure, folder, score
from hem.cli.output import note
from hem.errors import InputError

app = typer.Typer(
    help="Fairness in ratings and recommendations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(score.score)
app.command()(audit.audit)
app.command()(exposure.exposure)
app.command()(exposure.rerank)
app.command()(folder.init)
app.command()(folder.check)
app.command()(book.fetch)
app.command()(book.study)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(book.book)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and turn bad input into one message and a non-zero exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    # Importing makes objects by the million and hardly any garbage, at the start or at the end.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows pipe has no "−" by default.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="hem")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
