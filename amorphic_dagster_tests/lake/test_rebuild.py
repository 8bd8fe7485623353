import pytest


@pytest.fixture
def project(project):
    project.dataset("d.t", {"code": "integer", "day": "date"}, date_format="%d/%m/%Y")
    project.upload("d.t", "a.csv", "code,day\n00420,03/04/2024\n")
    project.upload("d.t", "b.csv", "code,day\n7,01/02/2024\n")
    return project


def redefine(project, columns, date_format="%d/%m/%Y"):
    project.dataset("d.t", columns, date_format=date_format)


def test_a_change_is_reported_by_check_and_applied_from_the_originals(project):
    before = [(file["id"], file["version"]) for file in project.files("d.t")]
    redefine(project, {"code": "varchar", "day": "date", "note": "varchar"})
    assert "datasets/d.t.yaml:1: columns: its files hold 'code' as integer" in project("check", code=2).out
    project("rebuild", "d.t")
    project("check")
    assert project.rows("from d.t") == [("00420", "2024-04-03", None), ("7", "2024-02-01", None)]
    assert [(file["id"], file["version"]) for file in project.files("d.t")] == before


def test_a_rebuild_that_one_file_does_not_fit_changes_nothing(project):
    redefine(project, {"code": "varchar(1)", "day": "date"})
    assert "a.csv: row 1 (line 2), column code: '00420'" in project("rebuild", "d.t", code=1).err
    redefine(project, {"code": "integer", "day": "date"})
    assert project.column("select code from d.t") == [420, 7]


def test_a_column_can_be_dropped_and_brought_back_but_a_rename_does_not_empty_it(project):
    redefine(project, {"number": "integer", "day": "date"})
    assert "no column number" in project("rebuild", "d.t", code=1).err
    for columns in ({"day": "date"}, {"day": "date"}, {"day": "date", "code": "integer"}):
        redefine(project, columns)
        project("rebuild", "d.t")
        assert list(project.query("from d.t")[0]) == list(columns)
    assert project.column("select code from d.t") == [420, 7]


def test_corrected_reading_settings_are_noted_and_applied(project):
    redefine(project, {"code": "integer", "day": "date"}, "%m/%d/%Y")
    assert "2 files had other reading settings" in project("check").out
    project("rebuild", "d.t")
    assert project.column("select day from d.t") == ["2024-03-04", "2024-01-02"]


def test_a_file_from_before_a_rebuild_is_rebuilt_as_it_is_restored(project):
    project("delete", "d.t", "a.csv", "--yes")
    redefine(project, {"code": "varchar", "day": "date"})
    project("rebuild", "d.t")
    project("restore", "d.t", "a.csv")
    assert project.column("select code from d.t") == ["00420", "7"]


def test_a_jobs_output_is_rebuilt_exactly_and_wakes_no_consumer(project):
    columns = {"text": "varchar", "amount": "decimal(6,3)"}
    project.dataset("d.out", columns, decimal_separator=",", null_values=["NULL"], delimiter=";")
    project.sql_job("make", "from (values ('', 1.234), ('NULL', 2), (null, null)) v(text, amount)", writes=["d.out"])
    project.python_job("count", "job.properties['new'] = len(job.files('d.out', new_only=True))", reads=["d.out"])
    project.run("make")
    project.run("count")
    before = project.rows("from d.out")
    project("rebuild", "d.out")
    assert project.rows("from d.out") == before == [("", "1.234"), ("NULL", "2.000"), (None, None)]
    assert project.run("count")["properties"]["new"] == "0"
