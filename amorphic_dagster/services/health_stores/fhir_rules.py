"""Checks a resource against FHIR R4 (4.0.1): elements, cardinality, types and required value sets.

The elements are fhirclient's. Its own check looks at the first item of a list only, knows no value sets, and quotes
values in its errors, so they are walked here.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources
from typing import Any

from amorphic_dagster.services.engines import extra
from amorphic_dagster.services.health_stores.fhir_json import NotFhir, Number

_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_LOWEST = {"positiveInt": 1, "unsignedInt": 0}
_DATES = {"FHIRDate": "date", "FHIRDateTime": "dateTime", "FHIRInstant": "instant", "FHIRTime": "time"}


@dataclass(frozen=True)
class _Element:
    kind: type
    is_list: bool
    choice: str | None  # `value` for `valueString`
    rule: str | None  # a required value set, or a narrower primitive type

    @property
    def is_primitive(self) -> bool:
        return not hasattr(self.kind, "elementProperties")


def check_resource(resource: Any, path: str = "") -> None:
    """Raises `NotFhir` with the path of the first fault."""
    name = resource.get("resourceType") if isinstance(resource, dict) else None
    if not isinstance(name, str) or name not in _rules()["codes"]["resource-types"] or name.endswith("Resource"):
        raise NotFhir(f"{path or 'this'} has no resourceType of FHIR R4")
    if "id" in resource and not (type(resource["id"]) is str and _ID.fullmatch(resource["id"])):
        raise NotFhir(f"{path or name}.id must be 1 to 64 letters, digits, dots and hyphens")
    _check_object({key: value for key, value in resource.items() if key != "resourceType"}, _model(name), path or name)


@cache
def _rules() -> dict[str, Any]:
    rules = json.loads(resources.files(__package__).joinpath("r4_rules.json").read_bytes())
    return rules | {"codes": {name: frozenset(codes) for name, codes in rules["codes"].items()}}


@cache
def _model(name: str) -> type:
    with extra("health"):
        return getattr(import_module(f"fhirclient.models.{name.lower()}"), name)


@cache
def _elements(model: type) -> tuple[dict[str, _Element], frozenset[str]]:
    """By name, and the names of those that are required."""
    rules = {key: rule for base in model.__mro__ for key, rule in _rules()["elements"].get(base.__name__, {}).items()}
    listed = model().elementProperties()
    return (
        {name: _Element(kind, is_list, choice, rules.get(name)) for _, name, kind, is_list, choice, _ in listed},
        frozenset(choice or name for _, name, _, _, choice, is_required in listed if is_required),
    )


def _check_object(value: Any, model: type, path: str) -> None:
    if not isinstance(value, dict):
        raise NotFhir(f"{path} must be an object")
    elements, required = _elements(model)
    present: dict[str, str] = {}
    for key, given in value.items():
        name = key.removeprefix("_")
        if not (element := elements.get(name)) or (name != key and not element.is_primitive):
            shown = f"'{key}'" if re.fullmatch(r"_?[a-z][A-Za-z]{0,50}", key) else "of that name"
            raise NotFhir(f"{path} has no element {shown} in FHIR R4")
        if present.setdefault(element.choice or name, name) != name:
            raise NotFhir(f"{path} has more than one {element.choice}[x]")
        if isinstance(given, list) != element.is_list:
            raise NotFhir(f"{path}.{key} must {'' if element.is_list else 'not '}be a list")
        # `_name` holds the extensions of a primitive. In a list, null keeps the two in step.
        beside = value.get(f"_{name}" if name == key else name)
        for place, item in enumerate(given or [None]) if element.is_list else [(0, given)]:
            where = f"{path}.{key}[{place}]" if element.is_list and given else f"{path}.{key}"
            if item is None and given and isinstance(beside, list) and any(beside[place : place + 1]):
                continue
            if item is None or item in ("", {}):
                raise NotFhir(f"{where} is null or empty; leave it out")
            if name != key:
                _check_object(item, _model("Element"), where)
            else:
                _check_value(item, element, where)
    if missing := required - present.keys():
        raise NotFhir(f"{path}.{min(missing)} is required")


def _check_value(value: Any, element: _Element, path: str) -> None:
    kind, codes = element.kind, _rules()["codes"].get(element.rule)
    if kind.__name__ == "Resource":
        check_resource(value, path)
    elif not element.is_primitive:
        _check_object(value, kind, path)
    elif wanted := _lack(value, kind, element.rule):
        raise NotFhir(f"{path} must be {wanted}")
    if codes and codes.isdisjoint(
        [value] if element.is_primitive else (c.get("code") for c in value.get("coding", ()))
    ):
        choices = f": {', '.join(sorted(codes))}" if len(codes) <= 12 else ""
        raise NotFhir(f"{path} must have a code of the value set {element.rule}{choices}")


def _lack(value: Any, kind: type, rule: str | None) -> str | None:
    """What a primitive should have been, if it is not."""
    if kind is bool:
        return None if isinstance(value, bool) else "true or false"
    if kind is int:
        lowest = _LOWEST.get(rule or "", -(2**31))
        return None if type(value) is int and lowest <= value < 2**31 else f"a whole number from {lowest} to 2147483647"
    if kind is float:
        return None if type(value) in (int, Number) else "a number"
    if type(value) is not str or _NOT_TEXT.search(value):
        return "text"
    if kind is str:
        return "1 to 64 letters, digits, dots and hyphens" if rule == "id" and not _ID.fullmatch(value) else None
    try:
        kind(value)
    except ValueError:
        name = _DATES[kind.__name__]
        return f"a valid {name}" + (
            ", in which a time has seconds and a zone" if name in ("dateTime", "instant") else ""
        )
    return None
