"""From a reply's text to a value that fits a schema."""

import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from amorphic_dagster.errors import SetupError, listed

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_VAST_EXPONENT = re.compile(r"[eE][+-]?\d{4}")
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


def without_thinking(text: str) -> str:
    """Some servers leave a reasoning model's thoughts before its answer."""
    return _THINKING.sub("", text).strip()


def unfenced(text: str) -> str:
    return fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text


def check_json(text: str, schema: Mapping[str, Any]) -> None:
    """Raises ValueError with what is wrong, in words for the model and the user alike."""
    from referencing.exceptions import Unresolvable

    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
        json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair cannot be stored
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    try:
        errors = list(_validator(json.dumps(schema)).iter_errors(_without_optional_nulls(value, schema)))
    except Unresolvable as error:
        raise SetupError(f"the output schema refers to '{error.ref}', which it does not hold") from None
    if errors:
        raise ValueError(listed((f"{error.json_path}: {error.message[:300]}" for error in errors), 5, "; "))


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)) or _VAST_EXPONENT.search(number):
        raise ValueError(f"the number {number} is out of range")
    return value


@lru_cache(maxsize=64)
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # The empty registry keeps a reference from being fetched.
    formats = Draft202012Validator.FORMAT_CHECKER
    return Draft202012Validator(json.loads(schema), registry=Registry(), format_checker=formats)


def _without_optional_nulls(value: Any, schema: Any) -> Any:
    """Models write null for an optional field as often as they leave it out."""
    if isinstance(value, list) and isinstance(schema, Mapping):
        return [_without_optional_nulls(item, schema.get("items")) for item in value]
    if not (isinstance(value, dict) and isinstance(schema, Mapping)):
        return value
    fields, required = schema.get("properties", {}), schema.get("required", ())
    return {
        name: _without_optional_nulls(item, fields.get(name))
        for name, item in value.items()
        if item is not None or name in required or name not in fields
    }
