import io
from datetime import date, datetime, time, timedelta

import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from amorphic_dagster_tests.formats.samples import edited, xlsx

WHEN = {"day": "date", "moment": "timestamp", "clock": "time"}
MOMENTS = [date(2024, 2, 29), datetime(2024, 3, 4, 23, 59, 59), time(9, 30)]


def xls(*rows, is_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = is_1904
    sheet = book.add_sheet("Sheet1")
    for number, row in enumerate(rows):
        for position, cell in enumerate(row):
            value, code = cell if isinstance(cell, tuple) else (cell, "general")
            if value == "#DIV/0!":
                sheet.row(number).set_cell_error(position, value)
            else:
                sheet.write(number, position, value, xlwt.easyxf(num_format_str=code))
    book.save(content := io.BytesIO())
    return content.getvalue()


def upload(project, columns, content, code=0, **keys):
    project.dataset("d.t", columns, file_type="xlsx", **keys)
    result = project.upload("d.t", "a.xlsx", content, code=code)
    return result.err if code else project.rows("select * from d.t")


@pytest.mark.parametrize("is_1904", [False, True])
@pytest.mark.parametrize("kind", ["xlsx", "xls"])
def test_dates_are_right_in_both_date_systems(project, kind, is_1904):
    row = list(zip(MOMENTS, ["dd/mm/yyyy", "m/d/yy h:mm", "h:mm AM/PM"], strict=True))
    if kind == "xls":
        content = xls(WHEN, row, is_1904=is_1904)
    else:
        content = xlsx(WHEN, row, epoch=CALENDAR_MAC_1904 if is_1904 else None)
    assert upload(project, WHEN, content, date_format="%Y-%d-%m") == [("2024-02-29", "2024-03-04T23:59:59", "09:30:00")]


@pytest.mark.parametrize("write", [xlsx, xls])
def test_numbers_in_a_text_column_read_as_they_were_typed(project, write):
    cells = [
        420,
        (420, "00000"),
        (1234567, "000\\-00\\-0000"),
        1.5,
        "00420",
        True,
        (45351, "yyyy-mm-dd"),
        (5, '0 "days"'),
    ]
    expected = ["420", "00420", "001-23-4567", "1.5", "00420", "TRUE", "2024-02-29", "5"]
    assert upload(project, {"v": "varchar"}, write(["v"], *([cell] for cell in cells))) == [(v,) for v in expected]


def test_noise_past_the_fifteenth_digit_is_not_a_decimal_place(project):
    content = edited(xlsx(["a", "b", "c"], [0.25] * 3), b"0.25", b"0.30000000000000004")
    columns = {"a": "decimal(5,2)", "b": "varchar", "c": "double precision"}
    assert upload(project, columns, content) == [("0.30", "0.3", 0.1 + 0.2)]


@pytest.mark.parametrize("keys", [{}, {"decimal_separator": ","}])
def test_a_number_cell_is_never_read_by_the_conventions_of_text(project, keys):
    content = xlsx(["a", "b"], [1.234, 1.234], ["2,5", 2])
    columns = dict.fromkeys("ab", "decimal(9,3)")
    assert upload(project, columns, content, **keys) == [("1.234", "1.234"), ("2.500", "2.000")]


@pytest.mark.parametrize(
    ("kind", "cell", "words"),
    [
        ("varchar", "#N/A", "cell B2, column v, is the error #N/A"),
        ("integer", "#DIV/0!", "'#DIV/0!' is not a number"),
        ("integer", "=1+1", "cell B2, column v, is a formula that was never calculated"),
        ("varchar", 1.234567890123456e17, "only 15 digits"),
        ("decimal(10,2)", 1.999, "'1.999' has more decimal places"),
        ("integer", date(2024, 1, 1), "'2024-01-01' is not a number"),
        ("date", 45000, "date_format"),
        ("date", (60, "yyyy-mm-dd"), "no valid value"),
        ("date", datetime(2024, 1, 1, 10), "time of day"),
        ("time", timedelta(hours=30), "'30:00:00' is not a valid time"),
    ],
)
def test_a_cell_that_would_load_wrongly_is_named(project, kind, cell, words):
    assert words in upload(project, {"n": "integer", "v": kind}, xlsx(["n", "v"], [1, cell]), code=1)


def test_an_error_cell_in_xls_is_refused_or_null_on_request(project):
    content, columns = xls(["n", "v"], [1, "#DIV/0!"]), {"n": "integer", "v": "varchar"}
    assert "#DIV/0!" in upload(project, columns, content, code=1)
    assert upload(project, columns, content, null_values=["#DIV/0!"]) == [(1, None)]


def test_a_formula_gives_its_stored_result_but_not_a_placeholder(project):
    content = edited(xlsx(["v"], ["=1-1"]), b"<v />", b"<v>0</v>")
    assert "never calculated" in upload(project, {"v": "integer"}, content, code=1)
    assert upload(project, {"v": "integer"}, edited(content, b'fullCalcOnLoad="1"', b"")) == [(0,)]


def test_rich_text_and_escapes_are_read_without_pronunciation_guides(project):
    runs = b"<r><t>a_x000D_</t></r><r><t>_x005F_x0041_</t></r><rPh><t>guide</t></rPh>"
    assert upload(project, {"v": "varchar"}, edited(xlsx(["v"], ["z"]), b"<t>z</t>", runs)) == [("a\r_x0041_",)]


def test_the_sheet_that_fits_is_found(project):
    content = xlsx(
        Notes=[["Read me"]], Old=[["a", "b"], [9, 9]], Data=[[], [None, "B", "A"], [None, 2, 1]], hidden=["Old"]
    )
    assert upload(project, dict.fromkeys("ab", "integer"), content) == [(1, 2)]


@pytest.mark.parametrize("header", [["a", "b", "c"], ["a", "b", "renamed"]])
def test_several_sheets_that_fit_need_a_choice(project, header):
    content, columns = xlsx(Feb=[header, [4, 5, 6]], Jan=[["a", "b", "c"], [1, 2, 3]]), dict.fromkeys("abc", "integer")
    assert "'Feb', 'Jan' could each hold the rows; set `sheet`" in upload(project, columns, content, code=1)
    assert "did you mean 'Jan'" in upload(project, columns, content, code=1, sheet="Jann")
    assert upload(project, columns, content, sheet="jan") == [(1, 2, 3)]


@pytest.mark.parametrize("more", [[["b", 2]], [["Page 2"], [None, "b", 2], [None, "c", 3]]])
def test_a_sheet_that_continues_the_rows_is_not_passed_over(project, more):
    content, columns = xlsx(One=[["k", "n"], ["a", 1]], Two=more), {"k": "varchar", "n": "integer"}
    assert "set `sheet`" in upload(project, columns, content, code=1)
    assert upload(project, columns, content, sheet="One") == [("a", 1)]


def test_a_sheet_with_another_table_is_passed_over(project):
    content = xlsx(One=[["k", "n"], ["a", 1]], Rates=[["currency", "rate"], ["x", 2], ["y", 3]])
    assert upload(project, {"k": "varchar", "n": "integer"}, content) == [("a", 1)]


@pytest.mark.parametrize(("cell", "reason"), [("#N/A", "is the error #N/A"), (1.234567890123456e17, "15 digits")])
def test_a_cell_without_a_value_sets_its_row_aside(project, cell, reason):
    content = xlsx(["v", "n"], ["a", 1], ["Subtotal", 1], [cell, 2], ["c", 3])
    keys = {"bad_rows": "set_aside", "total_rows": "skip"}
    assert upload(project, {"v": "varchar", "n": "integer"}, content, **keys) == [("a", 1), ("c", 3)]
    [(line, reasons)] = project.rows("select _line, _reasons from d.t__set_aside")
    assert line == 4 and reason in reasons


def test_a_cell_far_from_the_table_is_named_and_costs_nothing(project):
    content = edited(xlsx(["v"], [1], [2]), b'<row r="3"><c r="A3"', b'<row r="1048576"><c r="XFD1048576"')
    assert "cell XFD1048576 holds '2' and has no header" in upload(project, {"v": "integer"}, content, code=1)
