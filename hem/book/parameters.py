"""The parameters that notebooks share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hem.errors import InputError, explain_invalid


class Parameters(BaseModel):
    """A parameter has one name, one type and one default in every notebook."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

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
    """Return the parameters with their proper types, or refuse an unknown name or a bad value.

    Paths become absolute, so that a notebook can be run again from anywhere.

    Examples
    --------
    >>> check_parameters({"seed": "3", "epsilon": "0.05"})
    {'seed': 3, 'epsilon': 0.05}
    """
    try:
        checked = Parameters(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        problems = explain_invalid(error.errors(), Parameters.model_fields, "parameter")
        raise InputError(" ".join(problems)) from error
    for name in {"dataset", "vectors", "log", "items"} & checked.keys():
        value = checked[name]
        if value not in ("", "ted", "simulated") and (name == "log" or Path(value).exists()):
            checked[name] = str(Path(value).absolute())
    return checked
