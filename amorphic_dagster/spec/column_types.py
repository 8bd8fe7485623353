"""The SQL types that a column may have."""

import re
from dataclasses import dataclass
from functools import cache

from amorphic_dagster.errors import suggest

INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
FLOATS = ("real", "double precision")
TEXTS = ("varchar", "char")
KINDS = (*INTEGER_BITS, *FLOATS, "decimal", *TEXTS, "date", "timestamp", "timestamptz", "time", "timetz", "boolean")
SYNONYMS = {
    "int": "integer",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "float4": "real",
    "float8": "double precision",
    "float": "double precision",
    "double": "double precision",
    "numeric": "decimal",
    "text": "varchar",
    "string": "varchar",
    "character varying": "varchar",
    "character": "char",
    "bool": "boolean",
    "datetime": "timestamp",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
    "time with time zone": "timetz",
}
LARGEST_SIZE = {"decimal": 38, "varchar": 65535, "char": 4096}
DEFAULT_SIZE = {"decimal": 18, "char": 1}


@dataclass(frozen=True)
class ColumnType:
    kind: str
    size: int | None = None  # characters of text, or digits of a decimal
    scale: int = 0

    def __str__(self) -> str:
        if self.kind == "decimal":
            return f"decimal({self.size},{self.scale})"
        return f"{self.kind}({self.size})" if self.size else self.kind

    @property
    def is_number(self) -> bool:
        return self.kind in (*INTEGER_BITS, *FLOATS, "decimal")

    @property
    def whole_digits(self) -> int:
        """The most digits before the point, for integers and decimals."""
        return (
            len(str(2 ** (INTEGER_BITS[self.kind] - 1))) if self.kind in INTEGER_BITS else (self.size or 0) - self.scale
        )

    def holds(self, other: "ColumnType") -> bool:
        """Whether every value of `other` is also a value of this type, unchanged."""
        if self.kind in TEXTS and other.kind in TEXTS:
            return self.size is None or (other.size is not None and other.size <= self.size)
        if self.kind in INTEGER_BITS and other.kind in INTEGER_BITS:
            return INTEGER_BITS[other.kind] <= INTEGER_BITS[self.kind]
        if self.kind == "decimal" and other.kind in ("decimal", *INTEGER_BITS):
            return other.scale <= self.scale and other.whole_digits <= self.whole_digits
        return self == other or (self.kind, other.kind) == ("timestamp", "date")


@cache
def parse_type(text: str) -> ColumnType:
    parts = re.fullmatch(r"([a-z][a-z0-9 ]*?) ?(?:\( ?(\d+) ?(?:, ?(\d+) ?)?\))?", " ".join(text.lower().split()))
    if not parts:
        hint = '; inside braces YAML needs quotes, as in "decimal(10,2)"' if "(" in text and ")" not in text else ""
        raise ValueError(f"'{text}' is not a column type{hint}")
    kind = SYNONYMS.get(parts[1], parts[1])
    if kind not in KINDS:
        raise ValueError(f"'{text}' is not a column type; {suggest(kind, KINDS)}")
    if parts[2] is None:
        return ColumnType(kind, DEFAULT_SIZE.get(kind))
    if kind not in LARGEST_SIZE or (parts[3] and kind != "decimal"):
        raise ValueError(f"'{text}' is not a column type: {kind} does not take that size")
    size, scale = int(parts[2]), int(parts[3] or 0)
    if not 1 <= size <= LARGEST_SIZE[kind]:
        raise ValueError(f"the size of {kind} is from 1 to {LARGEST_SIZE[kind]}, not {size}")
    if scale > size:
        raise ValueError(f"'{text}' has more decimal places than digits")
    return ColumnType(kind, size, scale)
