"""The chapters' notebooks, and the parameters that they share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, Field

from hem.errors import InputError, no_such
from hem.io.resources import resource
from hem.io.settings import validated

OPENING = "overview"


class Parameters(BaseModel, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False):
    """A parameter has one name, one type and one default in every notebook."""

    dataset: str = "simulated"
    seed: int = Field(0, ge=0, lt=2**31)
    effort: Literal["quick", "full"] = "quick"
    epsilon: float = Field(0.017, ge=0)
    strength: float = Field(5.0, ge=0)
    vectors: str = ""
    log: str = ""
    items: str = ""
    by: str = ""
    owner: str = ""


def check_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters with their types, and with paths that hold from any folder."""
    checked = validated(given, Parameters, "parameter").model_dump(exclude_unset=True)
    for name in {"dataset", "vectors", "log", "items"} & checked.keys():
        value = checked[name]
        if value not in ("", "ted", "simulated") and (name == "log" or Path(value).exists()):
            checked[name] = str(Path(value).absolute())
    return checked


def chapter_names() -> list[str]:
    """Return the notebooks in the order of the table of contents."""
    parts = yaml.safe_load(resource("_toc.yml").read_bytes())["parts"]
    files = [Path(entry["file"]) for part in parts for entry in part["chapters"]]
    return [OPENING, *(file.name for file in files if file.parent.name == "chapters")]


def notebook_path(name: str) -> Path:
    if name not in (names := chapter_names()):
        raise InputError(no_such("chapter", name, names))
    return resource("notebooks") / f"{name}.ipynb"
