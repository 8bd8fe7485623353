"""The columns that a dataset has in each kind of warehouse, and what each kind cannot hold.

Types are spelt as the warehouse's own catalog spells them, so that a table can be compared with its definition. `char`
is never used, as it pads or trims.
"""

from collections.abc import Iterator

from amorphic_dagster.spec.column_types import TEXTS, ColumnType
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.warehouse_settings import Kind

LABELS = {"duckdb": "DuckDB", "postgresql": "PostgreSQL", "mysql": "MySQL", "redshift": "Redshift"}
# Each server's driver, and the extra that brings it.
DRIVERS = {"postgresql": ("psycopg", "postgres"), "redshift": ("psycopg", "postgres"), "mysql": ("pymysql", "mysql")}
REDSHIFT_TEXT_BYTES = 65535
MYSQL_POSITIONS = "_amorphic_positions"

_ZONED = {"timestamptz": "timestamp with time zone", "timetz": "time with time zone"}
_POSTGRES = _ZONED | {"timestamp": "timestamp without time zone", "time": "time without time zone"}
_SPELLINGS: dict[Kind, dict[str, str]] = {
    "duckdb": _ZONED | {"real": "float", "double precision": "double"},
    "postgresql": _POSTGRES,
    "redshift": _POSTGRES,
    "mysql": {
        "integer": "int",
        "real": "double",  # FLOAT is sent to clients rounded to six digits
        "double precision": "double",
        "timestamp": "datetime(6)",
        "timestamptz": "datetime(6)",  # in UTC; TIMESTAMP holds only 1970 to 2038
        "time": "time(6)",
        "boolean": "tinyint(1)",
    },
}
_LONGEST_NAME = {"postgresql": 63, "mysql": 64}
_MOST_COLUMNS = {"postgresql": 1600, "redshift": 1600, "mysql": 1017}
_MOST_SCALE = {"mysql": 30, "redshift": 37}
_POSTGRES_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_SYSTEM_COLUMNS = {
    "postgresql": _POSTGRES_COLUMNS,
    "redshift": (*_POSTGRES_COLUMNS, "oid", "insertxid", "deletexid"),
    "mysql": ("db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"),
}
# InnoDB keeps up to 8,126 bytes of a row in its page, and MySQL allows 65,535 for all but TEXT columns.
_MYSQL_PAGE_BYTES = 8000
_MYSQL_ROW_BYTES = 60000
_MYSQL_POINTER_BYTES = 22
_MYSQL_BYTES = {"boolean": 1, "smallint": 2, "date": 3, "integer": 4, "time": 6}


def warehouse_columns(kind: Kind, dataset: Dataset) -> dict[str, str]:
    """Names are in lower case where SQL without quotes would otherwise miss them."""
    types = [column.sql_type for column in dataset.table_columns]
    if kind == "mysql" and not _fits_mysql_as_varchar(types):
        types = [ColumnType("varchar") if declared.kind in TEXTS else declared for declared in types]
    return {
        column.name if kind in ("duckdb", "mysql") else column.name.lower(): _spelt(kind, declared)
        for column, declared in zip(dataset.table_columns, types, strict=True)
    }


def _spelt(kind: Kind, declared: ColumnType) -> str:
    size = declared.size
    if declared.kind == "decimal":
        # Redshift keeps 19 digits in 64 bits, which do not hold them all.
        size = 20 if (kind, size) == ("redshift", 19) else size
        return f"{'decimal' if kind in ('duckdb', 'mysql') else 'numeric'}({size},{declared.scale})"
    if declared.kind not in TEXTS:
        return _SPELLINGS[kind].get(declared.kind, declared.kind)
    if kind == "redshift":  # which counts bytes
        return f"character varying({min(4 * (size or REDSHIFT_TEXT_BYTES), REDSHIFT_TEXT_BYTES)})"
    if kind == "postgresql":
        return f"character varying({size})" if size else "text"
    if kind == "mysql":
        return f"varchar({size})" if size else "longtext"
    return "varchar"


def _mysql_bytes(declared: ColumnType) -> int:
    if declared.kind in TEXTS:
        return _MYSQL_POINTER_BYTES
    return (declared.size or 0) // 2 + 1 if declared.kind == "decimal" else _MYSQL_BYTES.get(declared.kind, 8)


def _fits_mysql_as_varchar(types: list[ColumnType]) -> bool:
    """Text of up to 255 bytes is always kept in the page."""
    texts = [4 * declared.size for declared in types if declared.kind in TEXTS and declared.size]
    rest = sum(map(_mysql_bytes, types)) + len(types)
    in_page = sum(size if size < 256 else _MYSQL_POINTER_BYTES for size in texts)
    return rest + sum(texts) <= _MYSQL_ROW_BYTES and rest + in_page <= _MYSQL_PAGE_BYTES


def refusals(kind: Kind, dataset: Dataset, tenant: str) -> Iterator[Finding]:
    label, longest = LABELS[kind], _LONGEST_NAME.get(kind, 127)
    for field, name in (("domain", dataset.domain), ("name", dataset.name)):
        if len(name) > longest:
            yield (field,), f"{label} takes names of up to {longest} characters, and this has {len(name)}; shorten it"
    domain = dataset.domain.lower()
    if kind in ("postgresql", "redshift") and (len(tenant) > 63 or tenant in ("template0", "template1")):
        yield ("domain",), f"{label} cannot have a database for the tenant '{tenant}'; rename the tenant"
    if (kind in ("postgresql", "redshift") and domain.startswith("pg_")) or (
        kind == "mysql" and domain in ("mysql", "sys", "performance_schema")
    ):
        yield ("domain",), f"{label} keeps the name '{domain}' for itself; choose another domain name"
    if kind == "mysql" and dataset.name.lower().startswith("_amorphic"):
        yield ("name",), f"names that start with _amorphic are used for loading {label}; choose another"
    if len(dataset.table_columns) > (most := _MOST_COLUMNS.get(kind, len(dataset.table_columns))):
        yield ("columns",), f"{label} takes up to {most:,} columns; split the dataset"
    elif kind == "mysql" and sum(_mysql_bytes(c.sql_type) + 1 / 8 for c in dataset.table_columns) > _MYSQL_PAGE_BYTES:
        yield ("columns",), f"a row of these columns is too wide for {label}; split the dataset"
    for place, column in enumerate(dataset.table_columns):
        where = ("columns", place) if place < len(dataset.columns) else ("partition_keys",)
        if len(column.name) > longest:
            yield where, f"{label} takes names of up to {longest} characters, and '{column.name}' is longer; shorten it"
        if column.name.lower() in _SYSTEM_COLUMNS.get(kind, ()):
            yield where, f"{label} keeps the column name '{column.name}' for itself; choose another"
        if column.sql_type.scale > (most := _MOST_SCALE.get(kind, 38)):
            yield where, f"{label} holds up to {most} decimal places, and '{column.name}' has more"
        if (kind, column.type) == ("mysql", "timetz"):
            yield where, f"{label} has no time with an offset; declare '{column.name}' as varchar, or use PostgreSQL"
