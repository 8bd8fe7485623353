"""A job's `id` and limits."""

import pytest


@pytest.mark.parametrize("new_only", [False, True])
def test_a_renamed_job_does_not_double_its_rows(project, new_only):
    for name in ("source", "out"):
        project.dataset(f"d.{name}", {"n": "integer"})
    project.upload("d.source", "a.csv", "n\n1\n")
    script = f"job.write('d.out', job.read('d.source', new_only={new_only}))"
    fields = {"reads": ["d.source"], "writes": ["d.out"], "write_mode": None if new_only else "overwrite"}
    project.python_job("old", script, **fields)
    project.run("old")
    project.python_job("new", script, id="old", **fields)
    assert "the job 'old' already keeps" in project("check", code=2).out
    (project.root / "jobs/old.yaml").unlink()
    project.python_job("new", script, **fields)
    assert "give the job `id: old`" in project.run("new", code=1)["properties"]["error"]
    project.python_job("new", script, id="old", **fields)
    project.run("new")
    assert project.column("select n from d.out") == [1]


def test_a_job_s_limits_hold_by_itself_and_for_nodes_that_name_none(project):
    project.python_job("j", "import time; time.sleep(60)", timeout=0.002, retries=1, max_concurrent_runs=1)
    error = project.run("j", code=1)["properties"]["error"]
    assert "after 0.002 minutes" in error and "2 attempts" in error
    project.workflow("w", {"name": "n", "type": "etl_job", "resource": "j", "retries": 0})
    error = project.run("w", code=1)["properties"]["error"]
    assert "after 0.002 minutes" in error and "attempts" not in error


def test_max_concurrent_runs_holds_across_a_job_s_nodes(project):
    script = "import os, time; os.mkdir('busy'); time.sleep(1); os.rmdir('busy')"
    project.python_job("j", script, max_concurrent_runs=1)
    project.workflow("w", *({"name": name, "id": name, "type": "etl_job", "resource": "j"} for name in "ab"))
    assert project.run("w")["nodes"] == {"a": "success", "b": "success"}
