"""The parameters that notebooks share."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hem.errors import InputError, explain_invalid


class Parameters(BaseModel):
    """A parameter has one name and one type in every notebook. The notebooks hold the defaults."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    dataset: str | None = None
    seed: int | None = Field(None, ge=0, lt=2**31)
    effort: Literal["quick", "full"] | None = None
    epsilon: float | None = Field(None, ge=0)
    strength: float | None = Field(None, ge=0)
    vectors: str | None = None
    log: str | None = None
    items: str | None = None


def check_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters with their proper types, or refuse an unknown name or a bad value.

    Examples
    --------
    >>> check_parameters({"seed": "3", "epsilon": "0.05"})
    {'seed': 3, 'epsilon': 0.05}
    """
    try:
        return Parameters(**given).model_dump(exclude_none=True)
    except ValidationError as error:
        problems = explain_invalid(error.errors(), Parameters.model_fields, "parameter")
        raise InputError(" ".join(problems)) from error
