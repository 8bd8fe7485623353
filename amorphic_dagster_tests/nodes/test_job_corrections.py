"""What a job's commit does about inputs that were corrected, and about rows that it would count twice."""

import pytest

from amorphic_dagster_tests.nodes.job_cases import (
    BOTH,
    TABLE,
    failure,
    output,
    with_one_input,
)

LATEST = {"update": "latest_record", "record_keys": ["id"], "latest_record_indicator": "id"}


@pytest.fixture
def project(project):
    return with_one_input(project)


def test_reading_one_dataset_both_ways_needs_a_write_mode(project):
    script = "job.files('d.a', new_only=True)\njob.write('d.b', job.read('d.a'))"
    project.python_job("total", script, **BOTH)
    assert "write_mode" in failure(project, "total")
    project.python_job("total", script, write_mode="append", **BOTH)
    project.run("total")
    assert output(project) == [1]


def test_a_lookup_may_join_new_rows_but_not_be_written_by_itself(project):
    project.dataset("d.lookup", TABLE, update="reload")
    project.upload("d.lookup", "l.csv", "id\n1\n")
    reads = "new, lookup = job.read('d.a', new_only=True), job.read('d.lookup', new_only=True)\n"
    uses = {"reads": ["d.a", "d.lookup"], "writes": ["d.b"]}
    project.python_job("join", reads + "job.write('d.b', new.merge(lookup))", **uses)
    project.run("join")
    project.run("join")
    project.python_job("join", reads + "job.write('d.b', lookup)", **uses)
    assert "write_mode" in failure(project, "join")
    assert output(project) == [1]


@pytest.mark.parametrize(("update", "expected"), [("append", [2]), ("reload", [1, 2])])
def test_a_latest_record_target_drops_corrected_rows_and_gathers_snapshots(project, update, expected):
    project.dataset("d.a", TABLE, update=update)
    project.dataset("d.b", TABLE, **LATEST)
    project.sql_job("copy", "from d.a", **BOTH)
    project.run("copy")
    project.upload("d.a", "1.csv", "id\n2\n", *["--replace"] * (update == "append"))
    project.run("copy")
    assert output(project) == expected
    project.run("copy", "--full-refresh")
    assert output(project) == [2]


def test_a_refresh_asks_before_it_loses_rows_of_a_deleted_file(project):
    project.dataset("d.b", TABLE, **LATEST)
    project.sql_job("copy", "from d.a", **BOTH)
    project.run("copy")
    project("delete", "d.a", "1.csv", "--yes")
    assert "--yes" in failure(project, "copy", "--full-refresh")
    assert output(project) == [1]
    project.run("copy", "--full-refresh", "--yes")
    assert output(project) == []


def test_a_skipped_overwrite_keeps_its_output_until_the_input_is_corrected_or_refreshed(project):
    script = """
        names = [file.name for file in job.files('d.a')]
        if 'skip' not in job.properties:
            job.write_file('d.b', 'count.csv', f'id\\n{len(names)}\\n')
    """
    project.python_job("count", script, write_mode="overwrite", **BOTH)
    project.run("count")
    project.run("count", "-p", "skip=yes")
    assert output(project) == [1]
    project.upload("d.a", "1.csv", "id\n2\n", "--replace")
    project.run("count", "-p", "skip=yes")
    assert output(project) == []
    project.run("count")
    project.run("count", "-p", "skip=yes", "--full-refresh")
    assert output(project) == []


@pytest.mark.parametrize(
    ("sql", "job"), [("from d.a", {"write_mode": "append", **BOTH}), ("select 1 as id", {"writes": ["d.b"]})]
)
def test_a_refresh_never_drops_a_record_of_runs(project, sql, job):
    project.sql_job("log", sql, **job)
    project.run("log")
    project.run("log", "--full-refresh")
    assert output(project) == [1, 1]


def node(name, job, **fields):
    return {"name": name, "type": "etl_job", "resource": job, **fields}


def test_nodes_that_would_overwrite_each_other_need_ids(project):
    project.sql_job("one", "select $n::int as id", writes=["d.b"], write_mode="overwrite")
    project.workflow("w", *(node(f"n{n}", "one", arguments={"n": n}) for n in (1, 2)))
    assert "its own `id`" in project("check", code=2).text
    project.workflow("w", *(node(f"n{n}", "one", arguments={"n": n}, id=f"n{n}") for n in (1, 2)))
    project("check")


@pytest.mark.parametrize(
    ("graph", "code"),
    [
        ({}, 2),
        ({"x": {"success": ["y"]}}, 2),
        ({"x": {"failure": ["y"]}}, 0),
        ({"gate": {"success": ["x"], "failure": ["y"]}}, 0),
        ({"gate": {"success": ["x"], "failure": ["y"]}, "other": {"failure": ["y"]}}, 2),
    ],
)
def test_two_writers_of_a_reload_dataset_must_exclude_each_other(project, graph, code):
    project.dataset("d.b", TABLE, update="reload")
    project.python_job("idle", "")
    for name in "xy":
        project.sql_job(name, "select 1 as id", writes=["d.b"])
    project.workflow("w", node("gate", "idle"), node("other", "idle"), node("x", "x"), node("y", "y"), graph=graph)
    assert ("only the last one's rows" in project("check", code=code).text) == bool(code)


def test_a_child_workflow_counts_as_a_writer_of_a_reload_dataset(project):
    project.dataset("d.b", TABLE, update="reload")
    for name in "xy":
        project.sql_job(name, "select 1 as id", writes=["d.b"])
    project.workflow("child", node("y", "y"))
    project.workflow("w", node("x", "x"), node("inner", "child", type="workflow"))
    assert "'x' and 'inner' both write" in project("check", code=2).text


def test_a_missing_script_stops_only_its_own_job(project):
    project.define("jobs", "gone", type="python", **BOTH)
    project.upload("d.a", "2.csv", "id\n2\n")
    assert project.column("select count(*) from d.a") == [2]
    assert "no file 'gone.py'" in project("check", code=2).text
    assert "no file 'gone.py'" in failure(project, "gone")
