"""hem init and hem check."""

from pathlib import Path
from typing import Annotated

import typer

FolderArgument = Annotated[Path, typer.Argument(help="The folder of a dataset.")]


def init(folder: FolderArgument) -> None:
    """Write a small simulated dataset to edit."""
    from hem.datasets.example import write_example

    write_example(folder)
    print(f"Wrote a simulated example to {folder}. Its dataset.yml explains each setting.")


def check(folder: FolderArgument) -> None:
    """List all problems of a dataset, and say which chapters it supports."""
    from hem.studies.checking import check_folder

    report = check_folder(folder)
    print(report)
    raise typer.Exit(1 if report.problems else 0)
