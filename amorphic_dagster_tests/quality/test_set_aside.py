from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amorphic_dagster_tests.quality.test_rules import checks, column, define
from amorphic_dagster_tests.workspace import Workspace

MIXED = "id,Amount\n1,5\nx,-1\n3,7\n4,1.999\n"
ASIDE = "select _file, _row, id, amount from d.t__set_aside order by all"


def orders(project, least=0, **fields):
    amount = column("Amount", "decimal(10,2)", min=least)
    define(project, column("id", "integer"), amount, bad_rows="set_aside", **fields)


def test_bad_rows_are_kept_as_text_with_their_reasons_and_counted(project):
    orders(project)
    assert project.rows(ASIDE) == []
    assert "(2 rows, 2 set aside)" in project.upload("d.t", "a.csv", MIXED).out
    assert project.rows("from d.t") == [(1, "5.00"), (3, "7.00")]
    first, second = project.query("from d.t__set_aside order by _row")
    assert [first[key] for key in ("_file", "_row", "_line", "id", "Amount")] == ["a.csv", 2, 3, "x", "-1"]
    assert "id: 'x'" in first["_reasons"] and "Amount: '-1' is out of range" in first["_reasons"]
    assert second["Amount"] == "1.999"
    assert project.files("d.t")[0]["rows_set_aside"] == 2 and "rows_set_aside" in project("files", "d.t").out
    found = checks(project)["no_rows_set_aside"]
    assert (found["passed"], found["severity"]) == (False, "warn") and "a.csv: 2 rows" in found["description"]


def test_they_follow_their_file(project):
    orders(project)
    project.upload("d.t", "a.csv", MIXED)
    project.upload("d.t", "a.csv", "id,amount\n1,5\n2,-2\n", "--replace")
    assert project.rows(ASIDE) == [("a.csv", 2, "2", "-2")]
    project("delete", "d.t", "a.csv", "--yes")
    assert project.rows(ASIDE) == [] and checks(project)["no_rows_set_aside"]["passed"]
    project("restore", "d.t", "a.csv")
    assert len(project.rows(ASIDE)) == 1
    orders(project, least=-9)
    project("rebuild", "d.t")
    assert (project.rows(ASIDE), project.column("from d.t")) == ([], [1, 2])


def test_the_same_bytes_leave_nothing_behind_unless_the_rules_now_let_more_in(project):
    orders(project)
    for options in ((), (), ("--replace",)):
        project.upload("d.t", "a.csv", "id,amount\n1,5\n2,-2\n", *options)
    project.upload("d.t", "a.csv", MIXED, code=1)
    assert len(project.objects("tables")) == 2
    orders(project, least=-9)
    assert "replaced" in project.upload("d.t", "a.csv", "id,amount\n1,5\n2,-2\n", "--replace").out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("day,n\n03/04/2024,1\n2024-01-01,x\n", "date_format"),
        ("day,n\n03/04/2024,1\n13/04/2024,1\n04/13/2024,1\n", "date_format"),
        ('day,n\n2024-01-01,"1,234"\n', "decimal_separator"),
        ("day,n\n2024-01-01,1\n2024-01-01,1,2\n", "line 3"),
        ("day\n2024-01-01\n", "n"),
    ],
)
def test_doubt_or_a_fault_in_shape_still_rejects_the_file(project, content, message):
    project.dataset("d.t", {"day": "date", "n": "double"}, bad_rows="set_aside")
    assert message in project.upload("d.t", "a.csv", content, code=1).err
    assert project.rows("from d.t") == project.rows("from d.t__set_aside") == []


def test_a_file_that_settles_its_own_dates_has_only_its_bad_rows_set_aside(project):
    project.dataset("d.t", {"day": "date"}, bad_rows="set_aside")
    project.upload("d.t", "a.csv", "day\n03/04/2024\nsoon\n13/04/2024\n")
    assert project.column("from d.t") == ["2024-04-03", "2024-04-13"]
    assert project.column("select day from d.t__set_aside") == ["soon"]


@pytest.mark.parametrize(("fields", "options"), [({"update": "reload"}, ()), ({}, ("--replace",))])
def test_only_bad_rows_never_take_the_place_of_good_ones(project, fields, options):
    orders(project, **fields)
    project.upload("d.t", "a.csv", MIXED)
    error = project.upload("d.t", "a.csv", "id,amount\n9,-1\n", *options, code=1).err
    assert "every row would be set aside" in error and "'-1' is out of range" in error
    orders(project, least=100, **fields)
    assert "every row would be set aside" in project("rebuild", "d.t", code=1).err
    assert project.column("from d.t") == [1, 3]


def test_a_job_whose_rows_are_all_bad_does_not_empty_its_target(project):
    orders(project, update="reload")
    project.upload("d.t", "a.csv", MIXED)
    project.sql_job("j", "select 1 id, -1 amount", writes=["d.t"])
    assert "every row would be set aside" in project("run", "j", code=1).text
    assert project.column("from d.t") == [1, 3]


@pytest.mark.parametrize("file_type", ["csv", "json", "parquet", "xlsx"])
def test_the_original_of_a_job_holds_the_rows_that_were_set_aside(project, file_type):
    def target(kind, **rule):
        columns = [column("n", kind, **rule), column("at", "timestamptz"), column("note", "varchar")]
        project.define("datasets", "t", domain="d", file_type=file_type, columns=columns, bad_rows="set_aside")

    target("integer", min=0)
    rows = "select unnest([1, 2.5, -3, null]) n, timestamptz '2026-01-05 09:00:00Z' \"at\", '007' note"
    project.sql_job("j", rows, writes=["d.t"])
    project.run("j")
    for _ in range(2):
        assert project.column("from d.t") == [1, None]
        assert project.column("select _row from d.t__set_aside order by 1") == [2, 3]
        project("rebuild", "d.t")
    target("double")
    project("rebuild", "d.t")
    assert project.rows("from d.t") == [(n, "2026-01-05T09:00:00+00:00", "007") for n in (1, 2.5, -3, None)]


def test_values_that_a_file_types_itself_are_set_aside_too(project):
    project.define(
        "datasets", "t", domain="d", file_type="json", columns=[column("n", "integer", max=5)], bad_rows="set_aside"
    )
    project.upload("d.t", "a.json", '[{"n": 1}, {"n": 1.5}, {"n": 9}, {"n": [1]}]')
    assert project.column("select n from d.t__set_aside order by _row") == ["1.5", "9", "[1]"]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(["0", "7", "-1", "x", "", "1.5"]), min_size=1, max_size=30))
def test_every_row_ends_up_in_exactly_one_of_the_two_tables(tmp_path_factory, cells):
    project = Workspace(Path(tmp_path_factory.mktemp("project")))
    define(project, column("id", "integer"), column("n", "integer", min=0, required=True), bad_rows="set_aside")
    project.upload("d.t", "a.csv", "id,n\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells, 1)))
    both = project.rows("select id, true from d.t union all select _row, false from d.t__set_aside order by 1")
    assert both == [(row, cell in ("0", "7")) for row, cell in enumerate(cells, 1)]
