"""Values and names go out unchanged, or are refused."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from amorphic_dagster.lake.storage import Storage
from amorphic_dagster_tests.warehouse.clients import only

TEXTS = ["", " x ", "q\"'`,\\N %s", "\\.", "a\r\nb\t😀", "NULL"]
VALUES = {
    "smallint": [-32768, 32767],
    "integer": [-(2**31), 2**31 - 1],
    "bigint": [-(2**63), 2**63 - 1],
    "real": [1.1, 16777216.0, 3.4028235e38, 1e-45, 0.12345679],
    "double precision": [0.1 + 0.2, 1.7976931348623157e308, 5e-324, -2.2250738585072014e-308],
    "decimal(38,18)": [Decimal("9" * 20 + "." + "9" * 18), Decimal("-1e-18"), Decimal(0)],
    "decimal(19,0)": [Decimal("9" * 19)],
    "varchar": [*TEXTS, "é" * 30000],
    "varchar(12)": [*TEXTS, "😀" * 12],
    "char(4)": ["a", "a ", "😀😀😀😀"],
    "date": [date.min, date.max, date(1582, 10, 10)],
    "timestamp": [datetime.min, datetime.max, datetime(2026, 3, 29, 2, 30, 0, 1)],
    "timestamptz": [datetime(1, 1, 2, tzinfo=UTC), datetime(2500, 1, 1, 0, 0, 0, 999999, UTC)],
    "time": [time.min, time.max],
    "timetz": [time.fromisoformat("01:02:03.000004+05:30"), time.fromisoformat("23:59:59-11:00")],
    "boolean": [True, False],
}


def as_declared(value, kind):
    """Where a driver or Parquet has no such type."""
    if isinstance(value, timedelta):
        return (datetime.min + value).time()
    if isinstance(value, str) and kind in ("time", "timetz"):
        return time.fromisoformat(value)
    if value is not None and kind == "real":
        return pa.scalar(value, pa.float32()).as_py()
    return value.replace(tzinfo=UTC) if kind == "timestamptz" and value and not value.tzinfo else value


def test_every_type_goes_out_and_is_exported_unchanged(site, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Kolkata")
    kinds = [kind for kind in VALUES if (site.kind, kind) != ("mariadb", "timetz")]
    rows = [[n, *(VALUES[kind][n] if n < len(VALUES[kind]) else None for kind in kinds)] for n in range(8)]
    columns = {f"C{place}": kind for place, kind in enumerate(["integer", *kinds])}
    site.define(columns, file_type="json", sort_keys=["C0"] if site.kind == "postgres" else [])
    site.upload("a.json", json.dumps([dict(zip(columns, row, strict=True)) for row in rows], default=str))

    def declared(found):
        ordered = sorted(found, key=lambda row: row[0])
        return [[as_declared(*pair) for pair in zip(row, columns.values(), strict=True)] for row in ordered]

    assert declared(site.sql(f"select * from {site.table}")) == declared(rows)
    storage = Storage(site.project.root, None)
    (entry,) = json.loads(storage.read(site.sync()["properties"]["sync.output_manifest_file"]))
    parts = [pq.read_table(pa.BufferReader(storage.read(file))) for file in entry["files"]]
    assert declared(list(row.values()) for part in parts for row in part.to_pylist()) == declared(rows)


@only("duckdb", "postgres")
def test_floats_that_are_not_finite_and_a_lone_null_arrive(site):
    site.define({"x": "double precision"}, file_type="json")
    site.upload("a.json", '[{"x": "NaN"}, {"x": "-Infinity"}, {"x": null}, {"x": -0.0}]')
    assert sorted(repr(x) for (x,) in site.sql(f"select * from {site.table}")) == ["-0.0", "-inf", "None", "nan"]


@pytest.mark.parametrize(
    ("site", "kind", "value", "why"),
    [
        ("postgres", "varchar", "a\0b", "NUL"),
        ("mariadb", "real", "NaN", "NaN"),
        ("redshift", "varchar", "é" * 40000, "65,535 bytes"),
    ],
    ids=["nul", "nan", "long"],
    indirect=["site"],
)
def test_a_value_that_cannot_be_held_is_named_and_no_part_of_its_load_arrives(site, kind, value, why):
    site.define({"x": kind}, file_type="json")
    site.upload("a.json", '{"x": 1}')
    error = site.project.upload(site.table, "b.json", json.dumps([{"x": 2}, {"x": value}])).err
    assert why in error and "'x' has in row 2 of b.json" in error
    assert site.sql(f"select count(*) from {site.table}") == [(1,)]
    site.project("delete", site.table, "b.json", "--yes")
    assert site.project("warehouse", "--json").json["tables"][0]["state"] == "current"


def test_odd_names_stay_names(site):
    ref, names = f"1{site.domain}.Order", ["select", "Values", "group", "x" * 63]
    keyed = {"update": "latest_record", "record_keys": ["select", "values"], "latest_record_indicator": "group"}
    site.project.dataset(ref, dict.fromkeys(names, "integer"), target="auroramysql", partition_keys=["from"], **keyed)
    for number in (1, 2):
        content = f"{','.join(names)}\n1,1,{number},4\n"
        assert not site.project.upload(ref, f"{number}.csv", content, "--partition", "from=';--").err
    table = f'"1{site.domain}"."order"'.replace('"', "`" if site.kind == "mariadb" else '"')
    assert site.sql(f"select * from {table}") == [(1, 1, 2, 4, "';--")]


@only("mariadb")
@pytest.mark.parametrize(("count", "kind"), [(360, "varchar(60)"), (28, "varchar(60)"), (3, "varchar(65535)")])
def test_wide_rows_fit_mysql(site, count, kind):
    names = [f"c{number}" for number in range(count)]
    site.define(dict.fromkeys(names, kind))
    site.upload("a.csv", f"{','.join(names)}\n{','.join(['😀' * 60] * count)}\n")
    assert len(site.rows()) == 1


@pytest.mark.parametrize(
    ("url", "ref", "columns", "fields", "message"),
    [
        ("postgresql://h/d", "d.t", {"x" * 64: "date"}, {}, "up to 63 characters"),
        ("postgresql://h/d", f"d.{'t' * 64}", {"x": "date"}, {}, "up to 63 characters"),
        ("postgresql://h/d", "d.t", {"XMin": "real"}, {}, "keeps the column name"),
        ("postgresql://h/d", "pg_x.t", {"x": "real"}, {}, "keeps the name"),
        ("mysql://h", "mysql.user", {"x": "real"}, {}, "keeps the name"),
        ("mysql://h", "d.t", {"x": "timetz"}, {}, "no time with an offset"),
        ("mysql://h", "d.t", {"x": "decimal(38,31)"}, {}, "30 decimal places"),
        ("mysql://h", "d.t", {f"c{n}": "varchar" for n in range(400)}, {}, "too wide"),
        ("redshift://h/d", "d.t", {"x": "real"}, {}, "Redshift loads from S3"),
        ("oracle://u:hunter2@h/d", "d.t", {"x": "real"}, {}, "must be a URL"),
        ("duckdb:///w.db", "d.t", {"x": "real"}, {"sort_keys": ["y"]}, "'y' is not a column"),
        ("duckdb:///w.db", "d.t", {"x": "real"}, {"dist_type": "key"}, "needs `dist_key`"),
        ("duckdb:///w.db", "d.t", {"x": "real"}, {"dist_type": "all", "dist_key": "x"}, "takes no `dist_key`"),
    ],
)
def test_check_refuses_what_the_warehouse_cannot_hold(project, url, ref, columns, fields, message):
    project.settings(warehouse=url)
    project.dataset(ref, columns, target="redshift", **fields)
    text = project("check", code=2).text
    assert message in text and "hunter2" not in text
