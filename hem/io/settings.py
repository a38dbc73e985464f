"""YAML files of settings."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ValidationError

from hem.errors import InputError, explain_invalid
from hem.io.text import read_text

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


def read_settings(path: Path, model: type[Model]) -> Model:
    """Return a YAML file's settings, checked against `model`. A blank value is one not given."""
    return parse_settings(read_text(path), model, path)


def parse_settings(text: str, model: type[Model], path: Path) -> Model:
    """Return the settings in `text`, which messages ascribe to `path`."""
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
    try:
        given = {str(key).strip().lower(): v for key, v in content.items() if v is not None}
        return model(**given)
    except ValidationError as error:
        problems = explain_invalid(error.errors(), model.model_fields, "setting")
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems)) from error
