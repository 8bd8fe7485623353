"""JSON as FHIR needs it: 1.50 stays 1.50, and no key comes twice."""

import json
from typing import Any


class Number(str):
    """A decimal, as it was written."""


class NotFhir(ValueError):
    """Its message holds no value from the file."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise NotFhir("an object has the same key twice")
    return found


def _constant(name: str) -> None:
    raise NotFhir(f"{name} is not a JSON number")


DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=Number, parse_constant=_constant)


def dumped(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumped(key)}:{dumped(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumped, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)
