"""A node's model as its op's config, so that the Launchpad shows, checks and edits its settings."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import dagster as dg
from pydantic import ValidationError

from amorphic_dagster.errors import UsageError
from amorphic_dagster.spec.nodes.base import Node
from amorphic_dagster.spec.parsing import explain


def config_schema(node: Node) -> dict[str, dg.Field]:
    """The defaults are this node's own values."""
    values = node.model_dump(mode="json")
    return {
        name: dg.Field(
            _config_type(field.annotation),
            is_required=False,
            description=field.description,
            **({} if values[name] is None else {"default_value": values[name]}),
        )
        for name, field in type(node).model_fields.items()
        if name not in node.FIXED
    }


def _config_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _config_type(arguments[0])
    if origin in (Union, UnionType):
        return dg.Noneable(_config_type(next(argument for argument in arguments if argument is not NoneType)))
    if origin is Literal:
        return type(arguments[0])
    if origin is tuple:
        return [_config_type(arguments[0])]
    if origin is dict:
        return dg.Map(str, _config_type(arguments[1]))
    return annotation


def configured(node: Node, config: Mapping[str, Any]) -> Node:
    try:
        edited = type(node).model_validate({name: getattr(node, name) for name in node.FIXED} | dict(config))
        findings = list(edited.findings())
    except ValidationError as error:
        findings = list(explain(type(node), error))
    if findings:
        raise UsageError("; ".join(f"{where[0]}: {message}" if where else message for where, message in findings))
    return edited
