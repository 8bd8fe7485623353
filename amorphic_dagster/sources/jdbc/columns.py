"""A source's columns: their names in the lake, and whether a dataset's columns fit them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from amorphic_dagster.errors import BadFile, UsageError, listed, shown, suggest
from amorphic_dagster.formats.headers import bind_names, match_names
from amorphic_dagster.spec.column_types import LARGEST_SIZE, TEXTS, ColumnType, parse_type
from amorphic_dagster.spec.dataset import Column, Dataset

_LONGEST_NAME = 110  # leaves room for a number
# What each kind may be read as, apart from text. Every cell is still checked.
_MAY_BECOME = {
    "number": ("number", "boolean"),
    "date": ("date", "timestamp", "timestamptz"),
    "timestamp": ("date", "timestamp", "timestamptz"),
}


@dataclass(frozen=True)
class SourceColumn:
    name: str
    source_type: str = ""  # as the database calls it
    lake_type: str = "varchar"  # what holds its values unchanged
    # None where it could be anything, as with text. `other` is what only text can hold.
    kind: str | None = None
    is_utc_anyway: bool = False  # a timestamptz that its users see as a timestamp in UTC


def typed_column(name: str, source_type: str, lake_type: str) -> SourceColumn:
    return SourceColumn(name, source_type, lake_type, _kind(parse_type(lake_type)))


def _kind(column_type: ColumnType) -> str | None:
    return None if column_type.kind in TEXTS else "number" if column_type.is_number else column_type.kind


def decimal_type(digits: int | None, scale: int) -> str:
    """Text is exact where no decimal is wide enough."""
    if not digits:
        return "varchar"
    digits, scale = max(digits, scale) - min(scale, 0), max(scale, 0)
    return f"decimal({digits},{scale})" if digits <= LARGEST_SIZE["decimal"] else "varchar"


def lake_name(name: str) -> str:
    """`Order ID` is `Order_ID`, `größe` is `gro_u00df_e`, and `2nd` is `c_2nd`."""
    if re.fullmatch(r"[A-Za-z]\w{0,119}", name, re.ASCII):
        return name
    plain = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    spelt = "".join(f" u{ord(c):04x} " if c.isalnum() and not c.isascii() else c for c in plain)
    words = "_".join(re.findall(r"[A-Za-z0-9]+", spelt))
    return (words if words[:1].isalpha() else f"c_{words}")[:_LONGEST_NAME]


def distinct_names(names: Sequence[str]) -> list[str]:
    """A name that is allowed as it stands has the first claim, and the others are numbered."""
    found, taken = {}, set()
    for position in sorted(range(len(names)), key=lambda at: lake_name(names[at]) != names[at]):
        name, number = lake_name(names[position]), 1
        while name.lower() in taken:
            number += 1
            name = f"{lake_name(names[position])[:_LONGEST_NAME]}_{number}"
        taken.add(name.lower())
        found[position] = name
    return [found[position] for position in range(len(names))]


def column_named(columns: Sequence[SourceColumn], name: str, key: str) -> SourceColumn:
    exact = [column for column in columns if column.name == name]
    alike = exact or [column for column in columns if column.name.lower() == name.lower()]
    if len(alike) != 1:
        raise UsageError(f"`{key}`: the source has no column {shown(name)}; {suggest(name, (c.name for c in columns))}")
    return alike[0]


@dataclass(frozen=True)
class Binding:
    source: SourceColumn
    label: str  # the name under which the dataset finds it
    column: Column | None  # None if the dataset has no `columns`

    @property
    def read_as(self) -> str:
        """The kind of its column, where all text is varchar."""
        return "varchar" if self.column is None or self.column.sql_type.kind in TEXTS else self.column.sql_type.kind


def bind(columns: Sequence[SourceColumn], target: Dataset) -> list[Binding]:
    """The source's columns that the target takes. Refuses to lose, invent or mistake one."""
    names = [column.name for column in columns]
    if not target.columns:
        return [Binding(column, label, None) for column, label in zip(columns, distinct_names(names), strict=True)]
    labels = [name if found else lake_name(name) for name, found in zip(names, match_names(names, target), strict=True)]
    try:
        found = bind_names(labels, target, ())
    except BadFile as error:
        hint = "; tell them apart in the dataset's `header_names`" * ("more than one" in str(error))
        raise UsageError(f"the source's columns do not fit {target.ref}: {error}{hint}") from None
    declared = {column.name: column for column in target.table_columns}
    bound = zip(columns, labels, found, strict=True)
    bindings = [Binding(column, label, declared[name]) for column, label, name in bound if name]
    if faults := list(filter(None, map(_misfit, bindings))):
        raise UsageError(f"the source's columns do not fit {target.ref}: {listed(faults, separator='; ')}")
    return bindings


def _misfit(binding: Binding) -> str | None:
    source, column = binding.source, binding.column
    if column is None or binding.read_as == "varchar" or source.kind is None:
        return None
    if _kind(column.sql_type) in _MAY_BECOME.get(source.kind, (source.kind,)):
        return None
    if source.is_utc_anyway and binding.read_as == "timestamp":
        return None
    if source.kind == "timestamptz":
        return f"{shown(source.name)} is a moment with a time zone, which {column.type} cannot hold; use timestamptz"
    return f"{shown(source.name)} is {source.source_type}, which {column.type} cannot hold; use {source.lake_type}"
