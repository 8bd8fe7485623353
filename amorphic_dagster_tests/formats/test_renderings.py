"""The original that is kept for a job's rows gives exactly those rows back."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from amorphic_dagster.errors import BadFile
from amorphic_dagster.formats import renderings
from amorphic_dagster.formats.arrow_types import arrow_type
from amorphic_dagster.formats.frames import from_frame, to_frame
from amorphic_dagster.formats.readers import render_rows
from amorphic_dagster.spec.dataset_reading import TABULAR_TYPES
from amorphic_dagster_tests.formats.samples import dataset, read

AWKWARD = ["", " ", "NULL", "=1+1", "_x0041_", "a\r\nb", '"', "\0", "\ufeff", "1,5", "Total", "c7"]
VALUES = {
    "smallint": st.integers(-(2**15), 2**15 - 1),
    "integer": st.integers(-(2**31), 2**31 - 1),
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "real": st.floats(width=32),
    "double precision": st.floats(),
    "decimal(38,10)": st.integers(-(10**38) + 1, 10**38 - 1).map(lambda digits: Decimal(f"{digits}e-10")),
    "char(3)": st.text(max_size=3),
    "varchar": st.text() | st.sampled_from(AWKWARD),
    "date": st.dates(),
    "timestamp": st.datetimes() | st.datetimes().map(lambda moment: moment.replace(microsecond=0)),
    "timestamptz": st.datetimes(timezones=st.just(UTC)),
    "time": st.times(),
    "timetz": st.times(timezones=st.just(UTC)).map(lambda clock: clock.isoformat()),
    "boolean": st.booleans(),
}
COLUMNS = {f"c{position}": kind for position, kind in enumerate(VALUES)}
UNHELPFUL_KEYS = {
    "encoding": "utf-16",
    "delimiter": "|",
    "has_header": False,
    "null_values": ["NULL", "0"],
    "decimal_separator": ",",
    "date_format": "%Y-%d-%m",
    "sheet": "other",
    "header_names": {"c0": "c1"},
    "SkipRowCount": {"header": 3, "footer": 1},
}


def render(path, definition, rows):
    schema = pa.schema((column.name, arrow_type(column.sql_type)) for column in definition.columns)
    table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
    render_rows(table.to_reader(), definition, path)
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize("file_type", TABULAR_TYPES)
@settings(max_examples=40)
@given(rows=st.lists(st.tuples(*(st.none() | values for values in VALUES.values())), max_size=5))
@example(rows=[(None,) * len(VALUES)] * 2)
def test_rows_of_every_type_come_back_whatever_the_reading_keys(tmp_path, file_type, rows):
    definition = dataset(COLUMNS, file_type=file_type, **UNHELPFUL_KEYS)
    expected = render(tmp_path / "a", definition, rows)
    assert repr(read(tmp_path / "a", definition, written_as_rows=True)) == repr(expected)


@pytest.mark.parametrize("file_type", TABULAR_TYPES)
@settings(max_examples=25)
@given(rows=st.lists(st.tuples(*VALUES.values()), max_size=3))
def test_a_rendering_also_loads_as_an_upload(tmp_path, file_type, rows):
    definition = dataset(COLUMNS, file_type=file_type, null_values=[], skip_footer_row_count=0)
    rows = [tuple(v.replace("\0", "") or "x" if isinstance(v, str) else v for v in row) for row in rows]
    expected = render(tmp_path / "a", definition, rows)
    assert repr(read(tmp_path / "a", definition)) == repr(expected)


@pytest.mark.parametrize("file_type", TABULAR_TYPES)
def test_one_column_keeps_null_apart_from_empty_text_after_a_change_of_type(tmp_path, monkeypatch, file_type):
    rows = [(None,), *((text,) for text in AWKWARD), (None,), (None,)]
    render(tmp_path / "a", dataset({"v": "varchar"}, file_type=file_type), rows)
    for size in range(1, 12):
        monkeypatch.setattr(renderings, "BATCH_CHARACTERS", size)
        assert read(tmp_path / "a", dataset({"v": "varchar"}), written_as_rows=True) == rows


def test_other_programs_read_our_workbook_and_its_text_stays_text(tmp_path):
    row = ("=1+1", "00420", "#N/A", 7, 2**60, date(2024, 2, 29))
    columns = {"a": "varchar", "b": "varchar", "c": "varchar", "d": "bigint", "e": "bigint", "f": "date"}
    render(path := tmp_path / "a.xlsx", dataset(columns, file_type="xlsx"), [row])
    cells = openpyxl.load_workbook(path).active[2]
    assert [cell.data_type for cell in cells] == ["s", "s", "s", "n", "s", "d"]
    assert cells[5].value == datetime(2024, 2, 29)
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python()[1] == [*row[:4], str(2**60), row[5]]


def test_text_too_long_for_a_sheet_is_refused_not_cut(tmp_path):
    with pytest.raises(BadFile, match="row 1: a cell of a sheet holds 32,767 characters"):
        render(tmp_path / "a", dataset({"v": "varchar"}, file_type="xlsx"), [("x" * 32_768,)])


def test_nan_that_was_read_stays_nan_and_nan_that_pandas_makes_is_null():
    frame = to_frame(pa.table({"kept": [math.nan, None, 1.0], "plain": [1.0, None, 2.0]}))
    assert repr(from_frame(frame[frame.plain != 2]).to_pydict()) == repr(
        {"kept": [math.nan, None], "plain": [1.0, None]}
    )


def test_a_job_copies_rows_into_every_tabular_type_unchanged(project):
    columns = {"n": "bigint", "x": "double precision", "code": "varchar"}
    targets = [f"d.as_{file_type}" for file_type in TABULAR_TYPES]
    project.dataset("d.t", columns)
    for target, file_type in zip(targets, TABULAR_TYPES, strict=True):
        project.dataset(target, columns, file_type=file_type, update="reload")
    project.upload("d.t", "a.csv", "n,x,code\n9007199254740995,NaN,00420\n,,a\n")
    project.python_job("copy", f"for t in {targets}: job.write(t, job.read('d.t'))", reads=["d.t"], writes=targets)
    project.run("copy")
    for target, file_type in zip(targets, TABULAR_TYPES, strict=True):
        assert project.rows(f"select * from {target}") == [(9007199254740995, "NaN", "00420"), (None, None, "a")]
        assert project.files(target)[0]["name"].endswith(file_type)
