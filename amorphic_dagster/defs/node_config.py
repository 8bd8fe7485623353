"""A node's model as its op's config, so that the Launchpad shows, checks and edits its settings.

What Dagster's config types cannot hold without loss, such as a union or a free-form mapping, is shown as JSON text.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import dagster as dg
from pydantic import BaseModel, ValidationError

from amorphic_dagster.errors import UsageError, listed, shown
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.parsing import explain


@dataclass(frozen=True)
class _Shape:
    """A config type, and the way from a dumped value to its config and back."""

    type: Any
    to_config: Callable[[Any], Any] = lambda value: value
    to_value: Callable[[Any], Any] = lambda config: config


def config_schema(node: Node) -> dict[str, dg.Field]:
    """The defaults are this node's own values."""
    values, fields = node.model_dump(mode="json"), type(node).model_fields
    return {
        name: dg.Field(
            shape.type,
            is_required=False,
            description=fields[name].description,
            **({} if values[name] is None else {"default_value": shape.to_config(values[name])}),
        )
        for name, shape in _editable(node).items()
    }


def configured(node: Node, config: Mapping[str, Any]) -> Node:
    """The node with the run's edits. What was not edited keeps the very value that was loaded."""
    values, shapes = node.model_dump(mode="json"), _editable(node)
    edits = {
        name: shapes[name].to_value(given)
        for name, given in config.items()
        if given != shapes[name].to_config(values[name])
    }
    if not edits:
        return node
    for name, value in edits.items():
        if added := _secrets_named(value) - _secrets_named(values[name]):
            raise UsageError(f"{name}: only a definition may refer to {listed(sorted(added))}; put it in the workflow")
    try:
        edited = type(node).model_validate({name: getattr(node, name) for name in node.model_fields_set} | edits)
        findings = list(edited.findings())
    except ValidationError as error:
        findings = list(explain(type(node), error))
    if findings:
        raise UsageError("; ".join(f"{where[0]}: {message}" if where else message for where, message in findings))
    return edited


def _secrets_named(value: Any) -> set[str]:
    return set(re.findall(r"\$\{(?:env|ssm):[^{}]+\}", json.dumps(value, ensure_ascii=False)))


def _editable(node: Node) -> dict[str, _Shape]:
    fields = type(node).model_fields
    return {name: _shape(field.annotation, ()) for name, field in fields.items() if name not in node.FIXED}


def _shape(annotation: Any, inside: tuple[type, ...]) -> _Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shape(arguments[0], inside)
    if annotation in (str, int, float, bool):
        return _Shape(annotation)
    if origin is Literal and len(kinds := set(map(type, arguments))) == 1:
        return _shape(kinds.pop(), inside)
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        inner = _shape(next(argument for argument in arguments if argument is not NoneType), inside)
        return _around(dg.Noneable(inner.type), inner, lambda f, value: None if value is None else f(value))
    if origin is list or (origin is tuple and arguments[-1] is ...):
        inner = _shape(arguments[0], inside)
        return _around([inner.type], inner, lambda f, items: [f(item) for item in items])
    if origin is dict and arguments[0] is str and arguments[1] in (str, int, float, bool):
        return _Shape(dg.Map(str, arguments[1]))
    is_model = origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return _model_shape(annotation, (*inside, annotation)) if is_model and annotation not in inside else _JSON


def _around(config_type: Any, inner: _Shape, apply: Callable[[Callable[[Any], Any], Any], Any]) -> _Shape:
    return _Shape(config_type, lambda value: apply(inner.to_config, value), lambda given: apply(inner.to_value, given))


def _model_shape(model: type[BaseModel], inside: tuple[type, ...]) -> _Shape:
    """No field is required or has a default here: the model itself says what is missing."""
    model.model_rebuild()
    shapes = {name: _shape(field.annotation, inside) for name, field in model.model_fields.items()}
    fields = {
        name: dg.Field(shape.type, is_required=False, description=model.model_fields[name].description)
        for name, shape in shapes.items()
    }
    unset = {name for name, field in model.model_fields.items() if field.default is None}
    return _Shape(
        dg.Shape(fields),
        lambda value: {
            name: shapes[name].to_config(item) for name, item in value.items() if item is not None or name not in unset
        },
        lambda config: {name: shapes[name].to_value(item) for name, item in config.items()},
    )


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise UsageError(f"{shown(text)} is not JSON: {error}") from None


_JSON = _Shape(str, lambda value: json.dumps(value, ensure_ascii=False), _from_json)
