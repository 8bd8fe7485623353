import signal
import subprocess

import boto3
import pytest

from amorphic_dagster_tests.glue_stand_in import GlueStandIn
from amorphic_dagster_tests.nodes.job_cases import (
    output,
)
from amorphic_dagster_tests.nodes.waiting import wait_for
from amorphic_dagster_tests.workspace import SCRIPT_OPENING

ROLE = "arn:aws:iam::123456789012:role/glue"
COPY_NEW = "job.write('d.b', job.read('d.a', new_only=True))\n"


@pytest.fixture
def glue(tmp_path, monkeypatch, bucket):
    stand_in = GlueStandIn(tmp_path / "glue", monkeypatch)
    yield stand_in
    stand_in.close()


@pytest.fixture
def project(project, bucket, glue):
    project.settings(glue={"role": ROLE, "staging": f"s3://{bucket.name}/staging"})
    project.dataset("d.a", {"id": "bigint"})
    project.dataset("d.b", {"id": "bigint"})
    project.upload("d.a", "1.csv", "id\n9007199254740995\n")
    return project


def glue_job(project, body, **fields):
    project.write("jobs/remote.py", SCRIPT_OPENING + body)
    project.define("jobs", "remote", **{"type": "glue", "reads": ["d.a"], "writes": ["d.b"], **fields})


def leftovers(bucket):
    return [item.key for item in bucket.objects.filter(Prefix="staging")] + boto3.client("glue").list_jobs()["JobNames"]


def until_exists(path):
    return f"import os, time\nwhile not os.path.exists({str(path)!r}): time.sleep(0.1)\n"


def test_a_glue_job_commits_as_a_python_job_does(project, glue, bucket, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cr3t-value")
    project.dataset("d.notes", file_type="txt")
    project.write("libraries/shout.py", "def shout(text):\n    return text.upper()")
    script = COPY_NEW + (
        "from shout import shout\n"
        "from amorphicutils.common import read_param_store\n"
        "for file in job.files('d.a', new_only=True):\n"
        "    job.write_file('d.notes', file.name + '.txt', shout(file.read_text()))\n"
        "print('token', read_param_store('token')['data'])\n"
        "job.properties['length'] = len(job.arguments['key'])\n"
    )
    given = {"arguments": {"key": "${env:TOKEN}"}, "parameters": ["token"], "shared_libraries": ["shout.py"]}
    glue_job(project, script, writes=["d.b", "d.notes"], **given)
    first = project("run", "remote", "--json")
    project.upload("d.a", "2.csv", "id\n2\n")
    project.run("remote")
    assert output(project) == [2, 9007199254740995]
    assert project.contents("d.notes") == [("1.csv.txt", "ID\n9007199254740995\n"), ("2.csv.txt", "ID\n2\n")]
    assert first.json["properties"]["length"] == "12"
    assert "token ${env:TOKEN}" in first.text
    assert "s3cr3t" not in first.text + glue.cloudwatch + str([run.arguments for run in glue.started])
    assert leftovers(bucket) == []


def test_a_glue_job_that_fails_commits_nothing(project, bucket):
    project.settings(storage=f"s3://{bucket.name}/staging-lake", glue={"role": ROLE})
    project.upload("d.a", "2.csv", "id\n2\n")
    glue_job(project, COPY_NEW + "raise ValueError([len(file.read_bytes()) for file in job.files('d.a')])")
    assert "remote.py, line 5: ValueError: [20, 5]" in project.run("remote", code=1)["properties"]["error"]
    assert project.files("d.b") == []


@pytest.mark.parametrize(("arrives", "runs"), [([], 1), ([2], 2)])
def test_the_run_after_a_kill_attaches_unless_the_input_has_changed(project, glue, bucket, arrives, runs):
    glue_job(project, until_exists(project.root / "go") + COPY_NEW)
    with subprocess.Popen(project.command("run", "remote")) as run:
        try:
            wait_for(lambda: glue.started)
        finally:
            run.kill()
    for number in arrives:
        project.upload("d.a", "2.csv", f"id\n{number}\n")
    project.write("go", "")
    project.run("remote")
    assert (output(project), len(glue.started), leftovers(bucket)) == ([*arrives, 9007199254740995], runs, [])


def test_a_stop_stops_the_glue_run(project, glue, bucket):
    glue_job(project, until_exists(project.root / "never"))
    project.workflow("w", {"name": "remote", "type": "etl_job", "resource": "remote", "timeout": 9.5})
    with subprocess.Popen(project.command("run", "w")) as run:
        try:
            wait_for(lambda: glue.started)
        finally:
            run.send_signal(signal.SIGINT)
    assert (glue.stopped, glue.started[0].timeout, leftovers(bucket)) == (list(glue.workers), 10, [])


def test_a_timeout_stops_the_glue_run(project, glue, monkeypatch):
    glue_job(project, until_exists(project.root / "never"))
    project.workflow("w", {"name": "remote", "type": "etl_job", "resource": "remote", "timeout": 60})
    work = glue._work
    # The hour passes as soon as the worker has started.
    monkeypatch.setattr(glue, "_work", lambda *given: (work(*given), signal.setitimer(signal.ITIMER_REAL, 0.5)))
    assert "timed out" in project.run("w", code=1)["properties"]["error"]
    assert (len(glue.stopped), glue.stopped) == (1, list(glue.workers))


def test_check_names_the_settings_that_glue_needs(project):
    project.settings()
    glue_job(project, "")
    text = project("check", code=2).text
    assert "role" in text and "staging" in text
