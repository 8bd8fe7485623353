import subprocess

import pytest

TABLE = {"id": "integer"}


def ids(project):
    return project.column("select id from d.t order by id")


@pytest.fixture(params=["disk", "s3"])
def project(project, request):
    if request.param == "s3":
        project.settings(storage=f"s3://{request.getfixturevalue('bucket').name}/lake")
    return project


def test_the_same_file_again_changes_nothing_and_another_name_is_another_file(project):
    project.dataset("d.t", TABLE)
    project.upload("d.t", "a.csv", "id\n1\n")
    assert "unchanged" in project.upload("d.t", "a.csv", "id\n1\n").out
    project.upload("d.t", "b.csv", "id\n1\n")
    assert ids(project) == [1, 1]


def test_a_rejected_file_is_kept_and_stops_no_other(project, tmp_path):
    project.dataset("d.t", TABLE)
    for name, content in {
        "bad.csv": "id\n1\nx\n",
        "empty.csv": "",
        "header.csv": "id\n",
        "sub/ok.csv": "id\n2\n3\n",
        ".DS_Store": "x",
    }.items():
        project.write(f"in/{name}", content)
    for _ in range(2):
        project("upload", "d.t", project.root / "in", code=1)
    assert ids(project) == [2, 3]
    assert [(file["name"], file["status"], file["rows"]) for file in project.files("d.t")] == [
        ("bad.csv", "failed", None),
        ("empty.csv", "failed", None),
        ("header.csv", "completed", 0),
        ("sub/ok.csv", "completed", 2),
    ]
    project("download", "d.t", tmp_path / "out", "--rejected")
    assert (tmp_path / "out/bad.csv").read_text() == "id\n1\nx\n"
    project.upload("d.t", "bad.csv", "id\n1\n")
    assert ids(project) == [1, 2, 3]


def test_a_known_name_with_other_bytes_waits_for_a_choice(project):
    project.dataset("d.t", TABLE)
    project.upload("d.t", "a.csv", "id\n1\n")
    for message in (project.upload("d.t", "a.csv", "id\n2\n", code=1).err for _ in range(2)):
        assert all(choice in message for choice in ("--replace", "same_name: add", "same_name: replace"))
    project("process", "d.t", code=1)
    assert (ids(project), project.statuses("d.t")) == ([1], [("a.csv", "completed"), ("a.csv", "pending")])
    project.upload("d.t", "a.csv", "id\n3\n", "--replace")
    assert (ids(project), project.statuses("d.t")) == ([3], [("a.csv", "completed")])
    first, *_, last = project.files("d.t", "--all")
    assert (first["id"], first["status"], last["version"]) == (last["id"], "deleted", 2)


@pytest.mark.parametrize(("choice", "expected"), [("add", [1, 2, 3]), ("replace", [3])])
def test_process_applies_the_choice_once_it_is_made(project, choice, expected):
    project.dataset("d.t", TABLE)
    for number in (1, 2, 3):
        project.upload("d.t", "a.csv", f"id\n{number}\n", code=int(number > 1))
    project.dataset("d.t", TABLE, same_name=choice)
    project("process", "d.t")
    assert ids(project) == expected
    assert {status for _, status in project.statuses("d.t")} == {"completed"}


def test_a_bad_correction_leaves_the_file_it_would_replace(project):
    project.dataset("d.t", TABLE, same_name="replace")
    project.upload("d.t", "a.csv", "id\n1\n")
    project.upload("d.t", "a.csv", "id\nx\n", code=1)
    assert ids(project) == [1]


def test_held_files_wait_for_process(project):
    project.dataset("d.t", TABLE)
    project.upload("d.t", "a.csv", "id\n1\n", "--hold")
    assert (ids(project), project.statuses("d.t")) == ([], [("a.csv", "pending")])
    project("process", "d.t")
    assert (ids(project), project.statuses("d.t")) == ([1], [("a.csv", "completed")])


def test_a_reload_is_all_or_nothing(project):
    project.dataset("d.t", TABLE, update="reload")
    first = [project.write(f"one/{number}.csv", f"id\n{number}\n") for number in (1, 2)]
    project("upload", "d.t", *first)
    before = project.files("d.t", "--all")
    project("upload", "d.t", *first)
    assert project.files("d.t", "--all") == before
    project("upload", "d.t", project.write("two/3.csv", "id\n3\n"), project.write("two/4.csv", "id\nx\n"), code=1)
    project("process", "d.t")
    assert ids(project) == [1, 2]
    project("upload", "d.t", first[0])
    assert ids(project) == [1]


def test_held_files_make_one_reload(project):
    project.dataset("d.t", TABLE, update="reload")
    project.upload("d.t", "old.csv", "id\n9\n")
    for name, value in (("a", 0), ("a", 1), ("b", 2)):
        project.upload("d.t", f"{name}.csv", f"id\n{value}\n", "--hold")
    assert ids(project) == [9]
    project.upload("d.t", "_SUCCESS", "")
    assert ids(project) == [1, 2]
    project.upload("d.t", "c.csv", "id\n3\n", "--hold")
    project.upload("d.t", "d.csv", "id\nx\n", "--hold")
    project("process", "d.t", code=1)
    project("process", "d.t")
    assert ids(project) == [1, 2]


def test_latest_record_keeps_the_highest_version_then_the_later_upload_then_the_later_row(project):
    columns = {"id": "integer", "v": "integer", "note": "varchar"}
    project.dataset("d.t", columns, update="latest_record", record_keys=["id"], latest_record_indicator="v")
    project.upload("d.t", "a.csv", "id,v,note\n7,2,high\n7,1,low\n8,1,early\n8,1,late\n9,1,first\n")
    project.upload("d.t", "a.csv", "id,v,note\n9,1,second\n7,,none\n")
    assert project.rows("select id, note from d.t order by id") == [(7, "high"), (8, "late"), (9, "second")]
    assert project.rows("select * from d.t where note = 'low'") == []
    assert "record key" in project.upload("d.t", "b.csv", "id,v,note\n,1,x\n", code=1).err


def test_partition_values_come_from_the_upload_a_folder_or_the_rows(project):
    project.dataset("d.t", TABLE, partition_keys=[{"name": "month", "type": "integer"}])
    assert "--partition month" in project.upload("d.t", "a.csv", "id\n1\n", code=1).err
    project.upload("d.t", "a.csv", "id\n1\n", "--partition", "month=01")
    project.upload("d.t", "a.csv", "id\n1\n", "--partition", "month=1")
    project.write("in/month=2/a.csv", "id\n1\n")
    project("upload", "d.t", project.root / "in")
    project.upload("d.t", "b.csv", "id,month\n2,3\n")
    project.upload("d.t", "c.csv", "id,month\n2,3\n", "--partition", "month=4", code=1)
    project.upload("d.t", "c.csv", "id\n2\n", "--partition", "moth=4", code=2)
    assert project.rows("select * from d.t order by month") == [(1, 1), (1, 2), (2, 3)]


def test_download_gives_the_bytes_back_and_overwrites_nothing(project, tmp_path):
    project.dataset("d.f", file_type="others", same_name="add", partition_keys=["p"])
    for content in (b"\x00one", b"\xfftwo"):
        project.upload("d.f", "a b%20é.gz", content, "--partition", "p=../x")
    for _ in range(2):
        project("download", "d.f", tmp_path / "out")
    found = {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in (tmp_path / "out").rglob("*.gz")}
    assert found == {"out/p=%2E.%2Fx/a b%20é.gz": b"\x00one", "out/p=%2E.%2Fx/a b%20é (2).gz": b"\xfftwo"}


def test_uploads_side_by_side_load_each_file_once(project):
    project.dataset("d.t", TABLE)
    for number in range(20):
        project.write(f"in/{number}.csv", f"id\n{number}\n")
    uploads = [subprocess.Popen(project.command("upload", "d.t", project.root / "in")) for _ in range(3)]
    assert [upload.wait() for upload in uploads] == [0, 0, 0]
    assert ids(project) == list(range(20))


def test_a_reload_overtakes_files_held_for_an_earlier_one_and_says_what_it_removes(project):
    project.dataset("d.t", TABLE, update="reload")
    project.upload("d.t", "live.csv", "id\n1\n")
    project.upload("d.t", "held.csv", "id\n2\n", "--hold")
    said = project.upload("d.t", "new.csv", "id\n3\n").out
    assert ("removed   live.csv" in said, "removed   held.csv" in said) == (True, True)
    project("process", "d.t")
    assert ids(project) == [3]
    project.upload("d.t", "a.csv", "id\n4\n", "--hold")
    project("upload", "d.t", project.write("b.csv", "id\n5\n"), project.write("_SUCCESS", ""))
    assert ids(project) == [4, 5]


@pytest.mark.parametrize(("options", "expected"), [([], [1, 2]), (["--replace"], [2])])
def test_the_fix_of_a_rejected_file_does_what_that_file_set_out_to_do(project, options, expected):
    project.dataset("d.t", TABLE, same_name="add")
    project.upload("d.t", "a.csv", "id\n1\n")
    project.upload("d.t", "a.csv", "id\nx\n", *options, code=1)
    project.upload("d.t", "a.csv", "id\n2\n", "--replace")
    assert ids(project) == expected


def test_with_replace_the_last_upload_wins_and_one_call_cannot_hold_two_of_a_name(project):
    project.dataset("d.t", TABLE, same_name="replace")
    for value, options in ((1, []), (2, ["--hold"]), (1, [])):
        project.upload("d.t", "a.csv", f"id\n{value}\n", *options)
    project("process", "d.t")
    project("upload", "d.t", *(project.write(f"{value}/a.csv", f"id\n{value}\n") for value in (3, 4)), code=2)
    assert ids(project) == [1]


def test_replace_reads_the_same_bytes_again_under_corrected_settings(project):
    for date_format, options in (("%d/%m/%Y", []), ("%m/%d/%Y", ["--replace"])):
        project.dataset("d.t", {"day": "date"}, date_format=date_format)
        project.upload("d.t", "a.csv", "day\n03/04/2024\n", *options)
    assert project.column("from d.t") == ["2024-03-04"]
