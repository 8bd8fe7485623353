from datetime import date
from decimal import Decimal

import pytest

from amorphic_dagster.spec.conditions import parse_condition
from amorphic_dagster.spec.output_schema import standard_schema

ROW = {
    "region": "EU",
    "amount": Decimal("10.50"),
    "ratio": 0.1,
    "day": date(2026, 1, 5),
    "vip": True,
    "note": None,
    "n": 5,
}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("{{Region}} in ['EU', \"UK\"]", True),
        ("{{region}} not in ('EU',)", False),
        ("{{region}} != 'eu'", True),
        ("'U' in {{region}}", True),
        ("{{amount}} == 10.5 and {{ratio}} == 0.1", True),
        ("{{n}} == '5' and {{day}} >= '2026-01-05'", True),
        ("{{vip}} == True or {{n}} > 9 and {{n}} < 0", True),
        ("not ({{vip}} == true or {{n}} > 9)", False),
        ("{{note}} is null and {{region}} is not None", True),
        ("{{note}} > 1 or {{note}} <= 1 or {{note}} in ['x']", False),
        ("{{note}} != 'x'", True),
    ],
)
def test_conditions(condition, holds):
    assert parse_condition(condition).holds(ROW) is holds


@pytest.mark.parametrize(
    "text", ["", "{{n}}", "{{n}} = 1", "region == 'EU'", "'{{n}}' == '5'", "{{n}}.real == 5", "(" * 99]
)
def test_what_is_no_condition_is_refused(text):
    with pytest.raises(ValueError, match=r"expected|cannot read|quotes|nests"):
        parse_condition(text)


def test_values_that_cannot_be_compared_are_not_just_unequal():
    with pytest.raises(ValueError, match="cannot be compared"):
        parse_condition("{{region}} > 3").holds(ROW)


def test_amorphics_schema_as_a_definition_gives_it():
    fields = {
        "stars": {"type": "integer", "enum": ["1", "2"], "maximum": "5", "required": "true"},
        "required": {"type": ["string", "null"], "enum": ["007", "null"], "required": "False"},
        "lines": {
            "type": "array",
            "items": {"properties": {"a": {"required": "true"}}, "additionalProperties": "false"},
        },
    }
    line = {"type": "object", "properties": {"a": {}}, "required": ["a"], "additionalProperties": False}
    schema = standard_schema({"properties": fields})
    assert schema["required"] == ["stars"]
    assert schema["properties"] == {
        "stars": {"type": "integer", "enum": [1, 2], "maximum": 5},
        "required": {"type": ["string", "null"], "enum": ["007", None]},
        "lines": {"type": "array", "items": line},
    }
    assert standard_schema(schema) == schema
