import csv
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
import yaml

from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster_tests.formats.samples import dataset, parquet, read

NESTED = {
    "datapage_v2.snappy",
    "list_columns",
    "nested_lists.snappy",
    "nested_maps.snappy",
    "null_list",
    "nullable.impala",
    "nulls.snappy",
}


def upload(project, kind, values, code=0, **options):
    project.dataset("d.t", {"v": kind}, file_type="parquet")
    result = project.upload("d.t", "a.parquet", parquet({"v": values}, **options), code=code)
    return result.err if code else project.column("select v from d.t")


def test_year_9999_in_an_int96_timestamp_stays_9999(project):
    values = [datetime(9999, 12, 31, 3), datetime(1, 1, 1, 0, 0, 0, 1), None]
    expected = ["9999-12-31T03:00:00", "0001-01-01T00:00:00.000001", None]
    assert upload(project, "timestamp", values, use_deprecated_int96_timestamps=True) == expected


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("varchar", ["", None, "00420"], ["", None, "00420"]),
        ("varchar", pa.array(["a", "b", "a"]).dictionary_encode(), ["a", "b", "a"]),
        ("varchar", pa.array([uuid.UUID(int=1).bytes], pa.uuid()), [str(uuid.UUID(int=1))]),
        ("varchar", pa.array([0], pa.timestamp("ms", "Nowhere/X")), ["1970-01-01 00:00:00.000Z"]),
        ("integer", [12.0], [12]),
        ("decimal(38,0)", pa.array([2**64 - 1], pa.uint64()), [str(2**64 - 1)]),
        ("date", ["13/04/2024", "03/04/2024"], ["2024-04-13", "2024-04-03"]),
        ("timestamp", pa.array([1000], pa.timestamp("ns")), ["1970-01-01T00:00:00.000001"]),
        (
            "timestamptz",
            pa.array([datetime(1880, 1, 1, tzinfo=UTC)], pa.timestamp("ms", "Europe/Berlin")),
            ["1880-01-01T00:00:00+00:00"],
        ),
    ],
)
def test_values_of_another_type_load_if_they_stay_the_same(project, kind, values, expected):
    assert upload(project, kind, values) == expected


@pytest.mark.parametrize(
    ("kind", "values", "words"),
    [
        ("decimal(10,2)", [Decimal("1.999")], "row 1, column v: '1.999'"),
        ("integer", [1.5], "whole number"),
        ("smallint", [2**15], "range"),
        ("varchar(3)", ["abcdef"], "longer"),
        ("varchar", [b"ok", b"\xff"], "row 2, column v"),
        ("varchar", [[1]], "no column can hold"),
        ("date", [datetime(2024, 1, 1, 10)], "time of day"),
        ("date", pa.array([2**31 - 1], pa.date32()), "row 1, column v"),
        ("timestamp", [datetime(2024, 1, 1, tzinfo=UTC)], "time zone"),
        ("timestamp", pa.array([1], pa.timestamp("ns")), "microsecond"),
        ("timestamp", pa.array([2**62], pa.timestamp("us")), "row 1, column v"),
        ("timestamp", pa.array([2**62], pa.timestamp("ms")), "row 1, column v"),
    ],
)
def test_values_that_would_change_are_rejected(project, kind, values, words):
    assert words in upload(project, kind, values, code=1)


def test_nanoseconds_in_int96_are_not_dropped(project):
    values = pa.array([0, -1], pa.timestamp("ns"))
    message = upload(project, "timestamp", values, code=1, use_deprecated_int96_timestamps=True)
    assert "row 2, column v: the timestamp is finer than a microsecond" in message


def test_a_nested_column_can_be_left_out(tmp_path):
    (path := tmp_path / "a").write_bytes(parquet({"Order.ID": [1, 2], "tags": [["a"], []]}, row_group_size=1))
    assert read(path, dataset({"order_id": "integer"}, file_type="parquet", extra_columns="ignore")) == [(1,), (2,)]


def test_parquet_testing_gives_known_answers_or_a_clear_rejection(project, public_data):
    paths = sorted((public_data / "parquet-testing").glob("*.parquet"))
    assert len(paths) == 28
    for path in paths:
        if path.stem in NESTED or path.stem == "int96_from_spark":
            words = (
                "no column can hold" if path.stem in NESTED else "row 6, column a: the timestamp is outside the years"
            )
            assert words in project("infer", path, code=1).err
            continue
        rows = read(path, Dataset.model_validate(yaml.safe_load(project("infer", path).out)))
        if (answers := path.with_name(f"{path.stem}_expect.csv")).exists():
            expected = list(csv.reader(answers.read_text().splitlines()))[1:]
            assert [["" if value is None else str(value) for value in row] for row in rows] == expected, path.name
        else:
            expected = duckdb.execute("from read_parquet(?, binary_as_string = true)", [str(path)]).fetchall()
            assert repr(rows) == repr(expected), path.name
