"""The rules that a single row can break, over a whole column at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from amorphic_dagster.errors import listed, shown
from amorphic_dagster.formats.arrow_values import FALSE, TRUE, text_scalar
from amorphic_dagster.spec.column_rules import rule_value, whole_match
from amorphic_dagster.spec.column_types import FLOATS, TEXTS
from amorphic_dagster.spec.dataset import Column


@dataclass(frozen=True)
class Breach:
    rule: str
    rows: pa.Array  # true where the rule is broken, and never null
    reason: str  # completes a sentence that starts with the value


def breaches(column: Column, values: pa.Array) -> Iterator[Breach]:
    """`values` are already typed. A null breaks no rule but `required`."""
    for rule, passes, reason in _tests(column, values):
        if (rows := pc.invert(passes.fill_null(TRUE))).true_count:
            yield Breach(rule, rows, reason)


def _tests(column: Column, values: pa.Array) -> Iterator[tuple[str, pa.Array, str]]:
    def typed(*texts: str) -> pa.Array:
        return pa.array([rule_value(text, column.sql_type) for text in texts], values.type)

    if column.required:
        given = values.is_valid()
        if column.sql_type.kind in TEXTS:
            given = pc.not_equal(pc.utf8_trim_whitespace(values), text_scalar("")).fill_null(FALSE)
        yield "required", given, "is missing, and the column is required"
    if "range" in column.row_rules:
        within = pa.repeat(TRUE, len(values))
        for end, compare in ((column.min, pc.greater_equal), (column.max, pc.less_equal)):
            within = within if end is None else pc.and_(within, compare(values, typed(end)[0]))
        yield "range", within, f"is out of range: it must be {column.row_rules['range'].removeprefix('is ')}"
    if column.pattern is not None:
        matches = pc.match_substring_regex(values, whole_match(column.pattern))
        yield "pattern", matches, f"does not match the pattern {column.pattern}"
    if column.allowed_values:
        # Adding zero turns -0.0, which `is_in` tells from 0.0, into it.
        same = pc.add(values, pa.scalar(0, values.type)) if column.sql_type.kind in FLOATS else values
        allowed = pc.or_(pc.is_in(same, typed(*column.allowed_values)), values.is_null())
        yield "allowed_values", allowed, f"is not one of {listed(map(shown, column.allowed_values))}"
