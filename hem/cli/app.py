"""The hem command."""

import sys
from collections.abc import Sequence

import typer

from hem.cli.output import note
from hem.errors import InputError

app = typer.Typer(
    help="Fairness in ratings and recommendations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and turn bad input into one message and a non-zero exit."""
    try:
        app(arguments, prog_name="hem")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
