"""YAML files of settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ValidationError

from hem.errors import InputError, no_such

Model = TypeVar("Model", bound=BaseModel)


def _listed(value: Any) -> Any:
    return list(filter(None, [value])) if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed)]  # One name needs no brackets.


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that a group called "no" or "007" survives. A blank is None."""

    def construct_scalar(self, node: Any) -> Any:
        return super().construct_scalar(node) if node.value or node.style else None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                problem = f'"{key.value}" stands twice'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def parse_settings(text: str, model: type[Model], path: Path) -> Model:
    """Return the settings in the `text` of a YAML file. A blank value is one not given."""
    try:
        content = yaml.load(text, _TextLoader) or {}
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise InputError(
            f"{path}, line {mark.line + 1 if mark else 1}: {error.problem}. "
            "Indent with spaces, and put quotation marks around a value that has punctuation."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from error
    if not isinstance(content, dict):
        raise InputError(f'{path} must hold lines such as "name: value".')
    given = {str(key).strip().lower(): v for key, v in content.items() if v is not None}
    return validated(given, model, "setting", f"{path}: ")


def validated(given: Mapping[str, Any], model: type[Model], kind: str, where: str = "") -> Model:
    """Return the values as a `model`, or raise an error with a line for each fault."""
    try:
        return model(**given)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            name = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                lines.append(no_such(kind, name, model.model_fields))
            elif fault["type"] == "missing":
                lines.append(f'The {kind} "{name}" is missing.')
            else:
                lines.append(f'The {kind} "{name}" cannot be {fault["input"]!r}. {fault["msg"]}.')
        raise InputError("\n".join(where + line for line in lines)) from error
