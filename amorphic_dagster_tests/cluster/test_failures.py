"""Each of these breaks a cluster of its own."""

import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import amorphic_dagster
from amorphic_dagster_tests.cluster.conftest import TRANSLATE
from amorphic_dagster_tests.nodes.waiting import wait_for

AT_ONCE = 4  # on each worker
HANGING_MODEL = """
import os, pathlib, time

def predict(path, arguments):
    pathlib.Path(arguments["pid_file"]).write_text(str(os.getpid()))
    time.sleep(600)
"""


@contextmanager
def started(project, *arguments):
    with (project.root / "said").open("w") as said:
        process = subprocess.Popen(project.command(*arguments), stdout=said, stderr=said)
    process.said = (project.root / "said").read_text
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def restart(server, seconds):
    server.stop()
    try:
        time.sleep(seconds)
    finally:
        server.start()


def repaid(site):
    return sum(count - 1 for count in Counter(text for text, _ in site.translator.asked).values())


@pytest.mark.parametrize("files", [18, pytest.param(400, marks=pytest.mark.slow)])
def test_every_file_is_done_once_though_a_worker_is_killed_and_postgres_restarts(project, site, postgres_server, files):
    expected, asked = project.upload_notes(files), site.translator.asked
    site.deploy(project)
    allowed = threading.Semaphore(files // 3)
    site.translator.before_reply = lambda text: allowed.acquire(timeout=120)
    with started(project, "run", "w") as run:
        wait_for(lambda: len(asked) == files // 3 + 2 * AT_ONCE)
        site.dask.kill_worker()
        allowed.release(files // 3)
        wait_for(lambda: len(asked) > files // 3 + 2 * AT_ONCE)
        postgres_server.stop()
        allowed.release(files)  # these answers come while there is no ledger to keep them in
        time.sleep(1)
        postgres_server.start()
        assert run.wait(300) == 0, run.said()
    assert f"{files} files processed" in run.said()
    assert (project.contents("d.german"), repaid(site)) == (expected, AT_ONCE)


@pytest.mark.slow
def test_an_upload_survives_the_same(project, site, postgres_server, postgres):
    project.dataset("d.rows", {"id": "integer"})
    for number in range(600):
        project.write(f"incoming/rows/{number}.csv", f"id\n{number}\n")
    site.deploy(project)
    project.files("d.rows")
    with started(project, "upload", "d.rows", project.root / "incoming/rows") as upload:
        wait_for(lambda: postgres("select count(*) from versions") != [(0,)])
        site.dask.kill_worker()
        assert postgres("select count(*) < 600 from versions") == [(True,)]
        restart(postgres_server, 3)
        assert upload.wait(300) == 0, upload.said()
    assert project.rows("select count(*), count(distinct id) from d.rows") == [(600, 600)]
    assert len(project.files("d.rows", "--all")) == 600


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_ends_starts_no_more_calls_and_the_next_repays_none(project, site, how):
    expected, may_answer = project.upload_notes(30), threading.Event()
    site.deploy(project)
    site.translator.before_reply = lambda text: may_answer.wait(120)
    with started(project, "run", "w") as run:
        wait_for(lambda: len(site.translator.asked) == 2 * AT_ONCE)
        run.send_signal(how)
        assert run.wait(60) != 0
    assert "Traceback" not in run.said()
    threading.Timer(5, may_answer.set).start()  # so that the next run finds these calls under way
    time.sleep(2)
    assert len(site.translator.asked) == 2 * AT_ONCE
    project.run("w")
    assert (project.contents("d.german"), repaid(site)) == (expected, 0)


@pytest.mark.slow
def test_a_stop_ends_the_model_that_a_worker_is_running(project, site, tmp_path):
    project.write("models/m.py", HANGING_MODEL)
    project.define("models", "m", type="python", entry_point="m.py", input="file", output_type="txt")
    node = {"name": "each", "type": "ml_model_inference", "resource": "m", "source": "d.notes", "target": "d.german"}
    project.workflow("w", node | {"arguments": {"pid_file": str(tmp_path / "pid")}})
    project.upload_notes(1)
    site.deploy(project)
    with started(project, "run", "w") as run:
        wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        model = psutil.Process(int((tmp_path / "pid").read_text()))
        assert {parent.pid for parent in model.parents()} & {worker.pid for worker in site.dask.workers}
        run.send_signal(signal.SIGINT)
        run.wait(60)
    wait_for(lambda: not model.is_running(), 30)


@pytest.mark.slow
def test_a_worker_with_other_code_or_other_variables_is_refused(project, site, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGUAGE_WANTED", "de")
    project.workflow("w", TRANSLATE | {"target_language": "${env:LANGUAGE_WANTED}"})
    project.upload_notes(1)
    site.deploy(project)
    assert "LANGUAGE_WANTED is not set" in project.run("w", code=1)["properties"]["error"]
    site.dask.kill_worker()
    site.dask.kill_worker()
    site.add_worker("third", LANGUAGE_WANTED="fr")
    assert "another engine, model or setting" in project.run("w", code=1)["properties"]["error"]
    other = shutil.copytree(Path(amorphic_dagster.__file__).parent, tmp_path / "other/amorphic_dagster")
    (other / "newer.py").write_text("NEW = True\n")
    site.add_worker("fourth", PYTHONPATH=str(other.parent))
    assert "another version of amorphic-dagster" in project.run("w", code=1)["properties"]["error"]
    assert site.translator.asked == []


@pytest.mark.slow
@pytest.mark.parametrize(("lost", "why"), [("scheduler", "went away"), ("workers", "has had no worker for 3 s")])
def test_losing_the_cluster_stops_the_node_and_blames_no_file(project, site, lost, why):
    project.settings(cluster={"address": site.dask.address, "wait_seconds": 3})
    expected = project.upload_notes(40)
    site.deploy(project)
    site.translator.before_reply = lambda text: time.sleep(1)
    with started(project, "run", "w") as run:
        wait_for(lambda: len(site.translator.asked) > 2 * AT_ONCE)
        for process in [site.dask.scheduler] if lost == "scheduler" else site.dask.workers:
            process.kill()
        assert run.wait(120) == 1
    assert why in run.said()
    assert "failed:" not in run.said().partition(why)[2].splitlines()[0]
    assert "Traceback" not in run.said()
    site.translator.before_reply = lambda text: None
    project.settings(cluster=None)
    project.run("w")
    assert project.contents("d.german") == expected
