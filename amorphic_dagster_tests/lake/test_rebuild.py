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


def test_an_added_column_stays_empty_through_later_rebuilds(project):
    for code in ("integer", "varchar", "bigint"):
        redefine(project, {"code": code, "day": "date", "note": "varchar"})
        project("rebuild", "d.t")
    assert project.rows("select code, note from d.t") == [(420, None), (7, None)]
    project("truncate", "d.t", "--yes")
    assert not project.objects("tables")


def test_an_altered_original_is_not_trusted(project):
    project.stored(project.files("d.t")[0]["location"]).write_text("code,day\n")
    assert "has been altered" in project("rebuild", "d.t", code=1).err
    assert project.column("select code from d.t") == [420, 7]


@pytest.mark.parametrize(
    "command", [["repair", "--fix"], ["rebuild", "d.t", "--keep-reading"], ["restore", "d.t", "*"]]
)
def test_a_lost_table_comes_back_as_it_was(project, command):
    if command[0] == "restore":
        project("delete", "d.t", "*", "--yes")
    for table in project.objects("tables"):
        table.unlink()
    redefine(project, {"code": "integer", "day": "date"}, "%m/%d/%Y")
    project(*command)
    assert project.column("select day from d.t") == ["2024-04-03", "2024-02-01"]


def test_a_rebuild_asks_before_it_passes_over_rows(project):
    project.dataset("d.t", {"code": "integer", "day": "date"}, skip_footer_row_count=1)
    assert "2 rows" in project("rebuild", "d.t", code=2).err
    assert project.column("select count(*) from d.t") == [2]


def test_a_file_with_no_header_keeps_the_order_that_it_had(project):
    project.dataset("d.bare", dict.fromkeys("abc", "integer"), has_header=False)
    project.upload("d.bare", "a.csv", "1,2,3\n")
    for names, expected in (("ca", (3, 1)), ("cad", (3, 1, None))):
        project.dataset("d.bare", dict.fromkeys(names, "integer"), has_header=False)
        project("rebuild", "d.bare")
        assert project.rows("from d.bare") == [expected]


def test_a_renamed_json_key_needs_its_old_name(project):
    project.dataset("d.j", {"id": "integer", "v": "varchar"}, file_type="json")
    project.upload("d.j", "a.json", '{"id": 1, "v": "a"}')
    project.dataset("d.j", {"id": "integer", "w": "varchar"}, file_type="json")
    assert "header_names" in project("rebuild", "d.j", code=1).err
    project.dataset("d.j", {"id": "integer", "w": "varchar"}, header_names={"w": "v"})
    project("rebuild", "d.j")
    assert project.query("from d.j") == [{"id": 1, "w": "a"}]


def test_rows_from_before_there_were_record_keys_are_not_merged(project):
    columns = {"id": "integer", "v": "varchar"}
    project.dataset("d.keyed", columns)
    project.upload("d.keyed", "a.csv", "id,v\n1,a\n,b\n,c\n")
    project.dataset("d.keyed", columns, update="latest_record", record_keys="id", latest_record_indicator="v")
    assert project.column("select v from d.keyed order by v") == ["a", "b", "c"]
