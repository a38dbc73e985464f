"""dataset.yml: what a user says about a folder."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from hem.io.settings import Names


def _with_blank_references(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    entries = value if isinstance(value, list) else [value]
    pairs = (e.items() if isinstance(e, dict) else [(str(e), "")] for e in entries)
    return dict(pair for entry in pairs for pair in entry)


class Settings(BaseModel):
    """The content of dataset.yml. All of it is optional."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    title: str = ""
    noun: str = "talk"
    plural: str = ""
    table: Names = []
    id: str = ""
    speaker: str = ""
    rater: str = ""
    attributes: Annotated[dict[str, str], BeforeValidator(_with_blank_references)] = {}
    positive: Names = []
    negative: Names = []
    other_ratings: Names = []
    votes: bool | None = None
    total: str = ""
    views: str = ""
    keywords: str = ""
    covariates: Names = []
    language: str = "en"
    vectors: str = ""
    fps: float | None = Field(default=None, gt=0)
    encoding: str | None = None
