"""One definition from plain data, with every error at its line."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.spec.documents import Document
from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.problems import Finding, KeyPath, Problem
from amorphic_dagster.spec.templates import fill

M = TypeVar("M", bound=Model)

# The environment is read into these only when they are used, which keeps secrets out of run config.
_FILLED_WHEN_USED = ("arguments", "properties")
_EXPECTED = {
    "model_type": "expected keys and values, such as `name: ...`",
    "dict_type": "expected keys and values",
    "tuple_type": "expected a list",
    "string_type": "expected one value",
}


@dataclass(frozen=True)
class Origin:
    """Where a definition stands."""

    document: Document
    path: KeyPath
    model: type[Model]

    @property
    def data(self) -> Any:
        data = self.document.data
        for step in self.path:
            data = data[step]
        return data

    def written(self, field: str) -> Any:
        """A field's value as the user wrote it, even if the definition has errors."""
        data = self.data
        return data.get(_written_key(self.model, data, field)) if isinstance(data, dict) else None

    def inside(self, field: str, position: int, model: type[Model]) -> "Origin":
        return Origin(self.document, (*self.path, _written_key(self.model, self.data, field), position), model)

    def problem(self, where: KeyPath, message: str) -> Problem:
        """A problem at a field, named as the user spelt it."""
        data, model = self.data, self.model
        written: list[str | int] = []
        for step in where:
            if isinstance(data, dict):
                key = _written_key(model, data, str(step))
                written.append(key)
                data, model = data.get(key), _inner_model(model, str(step)) or model
            elif isinstance(data, list) and isinstance(step, int) and step < len(data):
                written.append(step)
                data = data[step]
        keys = [step for step in written if isinstance(step, str)]
        line = self.document.line((*self.path, *written))
        return Problem(self.document.file, line, f"{keys[-1]}: {message}" if keys else message)


def _written_key(model: type[Model], data: dict[str, Any], field: str) -> str:
    return next((key for key in data if model.spellings().get(key) == field), field)


def _inner_model(model: type[Model], field: str) -> type[Model] | None:
    waiting = [model.model_fields[field].annotation] if field in model.model_fields else []
    while waiting:
        annotation = waiting.pop()
        if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Model):
            return annotation
        waiting += get_args(annotation)
    return None


def parse(model: type[M], origin: Origin, problems: list[Problem], notes: list[Problem], **given: Any) -> M | None:
    """The definition at `origin`, with `given` in place of those fields. Errors go to `problems`."""
    data = origin.data
    if isinstance(data, dict):
        spellings = model.spellings()
        late = (*_FILLED_WHEN_USED, *getattr(model, "TEMPLATED", ()))
        findings: list[Finding] = []
        notes += (origin.problem((key,), "has no effect here") for key in data if spellings.get(key, key) is None)
        data = given | {
            key: value if spellings.get(key) in late else _with_environment(value, (key,), findings)
            for key, value in data.items()
            if spellings.get(key) not in given
        }
        for key in (key for key in data if spellings.get(key) in getattr(model, "SENT_AS_JSON", ())):
            data[key] = origin.document.as_json((*origin.path, key), data[key])
        problems += (origin.problem(*finding) for finding in findings)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors()
        problems += (origin.problem(*finding) for finding in explain(model, error))
    # A stray key should not hide the errors that only show between definitions.
    stray = {detail["loc"][0] for detail in details if detail["type"] == "extra_forbidden" and len(detail["loc"]) == 1}
    if len(stray) < len(details):
        return None
    try:
        return model.model_validate({key: value for key, value in data.items() if key not in stray})
    except ValidationError:
        return None


def _with_environment(value: Any, path: KeyPath, findings: list[Finding]) -> Any:
    """A password is read when it is used, so that commands which do not need it work without it."""
    if isinstance(value, dict):
        return {
            key: item if key == "password" else _with_environment(item, (*path, key), findings)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_with_environment(item, (*path, position), findings) for position, item in enumerate(value)]
    try:
        return fill(value) if "${" in value else value
    except UsageError as error:
        findings.append((path, str(error)))
        return value


def explain(model: type[Model], error: ValidationError) -> Iterator[Finding]:
    details = error.errors()
    for detail in details:
        # A list whose items are wrong is also reported as too short.
        inside = (other for other in details if other["loc"][:-1][: len(detail["loc"])] == detail["loc"])
        if detail["type"] != "too_short" or not any(inside):
            yield detail["loc"], _message(model, detail)


def _message(model: type[Model], detail: ErrorDetails) -> str:
    if detail["type"] == "missing":
        return "this key is required"
    if detail["type"] == "extra_forbidden":
        for step in detail["loc"][:-1]:
            model = _inner_model(model, str(step)) or model
        key = str(detail["loc"][-1])
        ours = key[:1].islower()
        return f"unknown key; {suggest(key, (name for name in model.spellings() if name[:1].islower() == ours))}"
    return _EXPECTED.get(detail["type"]) or detail["msg"].removeprefix("Value error, ")
