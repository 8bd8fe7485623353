import pytest

COLUMNS = {"id": "integer", "code": "varchar", "day": "date"}
COPY = {"name": "copy", "type": "copy_dataset", "source": "d.source", "target": "d.target"}
FIRST = '\ufeffID,code,day\r\n1,"007",2026-03-04\r\n'
SECOND = "id,code,day\n2,NULL,2026-01-02\n"


@pytest.fixture
def project(project):
    project.dataset("d.source", COLUMNS)
    project.dataset("d.target", COLUMNS)
    project.workflow("w", COPY | {"write_mode": "overwrite"})
    return project


def downloaded(project, dataset):
    folder = project.root / "downloads" / dataset
    project("download", dataset, folder)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_originals_keep_their_bytes_names_and_partitions(project):
    for dataset in ("d.source", "d.target"):
        project.dataset(dataset, COLUMNS, partition_keys=["region"])
    project.upload("d.source", "a.csv", FIRST, "--partition", "region=e/u 5%")
    project.upload("d.source", "a.csv", SECOND, "--partition", "region=us")
    project.run("w")
    copies = downloaded(project, "d.target")
    assert copies == downloaded(project, "d.source")
    assert set(copies.values()) == {FIRST.encode(), SECOND.encode()}
    assert project.column("select region from d.target order by id") == ["e/u 5%", "us"]


def test_a_target_that_holds_files_needs_a_write_mode(project):
    project.upload("d.source", "a.csv", FIRST)
    project.upload("d.target", "own.csv", SECOND)
    for mode, code, ids in [(None, 1, [2]), ("append", 0, [1, 2]), ("overwrite", 0, [1])]:
        project.workflow("w", COPY | {"write_mode": mode})
        assert ("write_mode" in project.run("w", code=code)["properties"].get("error", "")) == bool(code)
        assert project.column("select id from d.target order by id") == ids


def test_overwriting_copies_only_what_changed(project):
    project.upload("d.source", "a.csv", FIRST)
    project.upload("d.source", "b.csv", SECOND)
    project.run("w")
    project.upload("d.source", "b.csv", SECOND.replace("2,", "3,"), "--replace")
    properties = project.run("w")["properties"]
    assert [properties[f"copy.files_{what}"] for what in ("copied", "unchanged", "replaced")] == ["1", "1", "1"]
    assert project.column("select id from d.target order by id") == [1, 3]


def test_a_file_that_the_target_would_read_differently_goes_as_rows(project):
    project.dataset("d.source", COLUMNS, null_values=["NULL"], date_format="dd/MM/yyyy")
    project.dataset("d.target", COLUMNS, date_format="MM/dd/yyyy")
    project.upload("d.source", "swapped.csv", "id,code,day\n1,a,03/04/2026\n")
    project.upload("d.source", "null.csv", "id,code,day\n2,NULL,01/01/2026\n")
    project.upload("d.source", "same.csv", same := "id,code,day\n3,b,01/01/2026\n")
    project.run("w")
    assert project.rows("from d.target order by id") == project.rows("from d.source order by id")
    copies = downloaded(project, "d.target")
    assert (sorted(copies), copies["same.csv"]) == (["null.csv", "same.csv", "swapped.csv"], same.encode())


def test_superseded_records_do_not_come_back(project):
    project.dataset("d.source", COLUMNS, update="latest_record", record_keys=["id"], latest_record_indicator="day")
    project.upload("d.source", "a.csv", "id,code,day\n1,old,2026-01-01\n1,new,2026-01-02\n")
    project.run("w")
    assert project.column("select code from d.target") == ["new"]


def test_one_refused_file_leaves_the_target_as_it_was(project):
    project.dataset("d.target", COLUMNS | {"code": "varchar(3)"})
    project.upload("d.target", "own.csv", "id,code,day\n9,x,\n")
    project.upload("d.source", "a.csv", FIRST)
    project.upload("d.source", "b.csv", SECOND)
    assert "b.csv" in project.run("w", code=1)["properties"]["error"]
    assert project.statuses("d.target") == [("own.csv", "completed")]
    assert len([path for path in project.root.glob("lake/*/d/target/**/*") if path.is_file()]) == 2


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({"file_type": "pdf"}, "file_type csv"),
        ({"columns": {"id": "integer"}}, "has no column 'code'"),
        ({"partition_keys": ["region"]}, "partitioned by 'region'"),
    ],
)
def test_check_refuses_a_target_that_cannot_take_the_copy(project, target, expected):
    project.dataset("d.target", **target)
    assert expected in project("check", code=2).text


def test_check_refuses_copies_that_would_erase_each_other(project):
    project.workflow("w", COPY | {"write_mode": "overwrite"}, COPY | {"name": "other", "write_mode": "append"})
    assert "could erase what 'other' copies" in project("check", code=2).text


def test_files_go_from_disk_to_s3_and_back(project, bucket):
    project.dataset("d.target", COLUMNS, storage=f"s3://{bucket.name}/far")
    project.dataset("d.back", COLUMNS)
    back = COPY | {"name": "back", "source": "d.target", "target": "d.back"}
    project.workflow("w", COPY, back, graph={"copy": {"success": ["back"]}})
    project.upload("d.source", "a.csv", FIRST)
    project.run("w")
    assert [item.get()["Body"].read() for item in bucket.objects.filter(Prefix="far/data/")] == [FIRST.encode()]
    assert [path.read_bytes() for path in project.root.glob("lake/data/d/back/*/*")] == [FIRST.encode()]
    assert project.rows("from d.back") == project.rows("from d.target") == [(1, "007", "2026-03-04")]


def test_another_file_type_gets_the_rows(project):
    project.dataset("d.target", COLUMNS | {"id": "bigint"}, file_type="parquet")
    project("upload", "d.source", project.write("sent/in/a.csv", FIRST).parents[1])
    project.run("w")
    assert project.statuses("d.target") == [("in/a.parquet", "completed")]
    assert project.rows("from d.target") == [(1, "007", "2026-03-04")]


def test_the_copy_of_a_deleted_file_is_deleted_and_comes_back_with_it(project):
    for name in "abc":
        project.dataset(f"s.{name}", {"n": "integer"})
    project.python_job("new", "job.write('s.c', job.read('s.b', new_only=True))", reads=["s.b"], writes=["s.c"])
    copy = {"name": "copy", "type": "copy_dataset", "source": "s.a", "target": "s.b", "write_mode": "overwrite"}
    project.workflow(
        "p", copy, {"name": "new", "type": "etl_job", "resource": "new"}, graph={"copy": {"success": "new"}}
    )
    for number in (1, 2):
        project.upload("s.a", f"{number}.csv", f"n\n{number}\n")
    project.run("p")
    project("delete", "s.a", "1.csv", "--yes")
    project.run("p")
    assert project.column("select n from s.b") == [2]
    assert "--yes" in project.run("new", "--full-refresh", code=1)["properties"]["error"]
    project("restore", "s.a", "1.csv")
    project.run("p")
    assert project.column("select n from s.b order by 1") == project.column("select n from s.c order by 1") == [1, 2]
