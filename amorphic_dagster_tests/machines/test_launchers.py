"""Dagster's daemon and default launcher as real processes, with Dagster's storage on PostgreSQL."""

import os
import sys
from pathlib import Path

import pytest

from amorphic_dagster_tests.database_servers import free_port
from amorphic_dagster_tests.machines.processes import eventually, listens, running
from amorphic_dagster_tests.machines.test_move import another_machine
from amorphic_dagster_tests.machines.test_own_disks import share_history
from amorphic_dagster_tests.workspace import Workspace

pytestmark = pytest.mark.slow
TABLE = {"id": "integer"}


@pytest.fixture
def project(local_project):
    project = local_project
    project.dataset("d.t", TABLE)
    project.dataset("d.copy", TABLE)
    script = "print('in', __file__); job.write('d.copy', job.read('d.t'))"
    project.python_job("copy", script, reads=["d.t"], writes=["d.copy"], write_mode="append")
    project.define("schedules", "arrivals", run="copy", on_new_files=["d.t"])
    return project


def successes(project):
    return [run["run_id"] for run in project("runs", "copy", "--json").json if run["status"] == "success"]


def test_dev_goes_on_after_a_move_and_repeats_no_run(project, shared_lake, postgres, tmp_path):
    log = tmp_path / "dev.log"
    project.upload("d.t", "a.csv", "id\n1\n")
    with running(project.command("dev", "--port", free_port()), log):
        eventually(lambda: successes(project), log)
    project = Workspace(project.root, **shared_lake)
    share_history(project, postgres.url)
    assert "1 schedule" in project("move").out
    with running(project.command("dev", "--port", free_port()), log):
        project("runs")
        eventually(lambda: postgres("select 1 from job_ticks where tick_body like '%No new file%'"), log)
        assert project("runs", "copy", "--json").json == []
        project.stored(f"{shared_lake['storage']}/landing/d/t/b.csv").write_text("id\n2\n")
        eventually(lambda: successes(project), log)
    assert project.column("from d.copy order by id") == [1, 1, 2]


def test_a_daemon_launches_runs_on_another_machine(project, shared_lake, postgres, postgres_server, tmp_path):
    project, port = Workspace(project.root, **shared_lake), free_port()
    share_history(project, postgres.url)
    worker = another_machine(project, **shared_lake)
    project.write("workspace.yaml", f"load_from: [{{grpc_server: {{host: 127.0.0.1, port: {port}}}}}]")
    project("runs")
    serve = [sys.executable, "-m", "dagster", "api", "grpc", "-m", "amorphic_dagster.definitions"]
    daemon = [Path(sys.executable).with_name("dagster-daemon"), "run", "-w", project.root / "workspace.yaml"]
    logs = tmp_path / "server.log", tmp_path / "daemon.log"
    with running([*serve, "-h", "127.0.0.1", "-p", port], logs[0], cwd=worker.root):
        eventually(lambda: listens(port), logs[0])
        with running(daemon, logs[1], env=os.environ | {"DAGSTER_HOME": str(project.root / "lake/dagster")}):
            project.upload("d.t", "a.csv", "id\n1\n")
            (run,) = eventually(lambda: successes(project), *logs)
            assert f"in {worker.root}/jobs/copy.py" in project("logs", run).out
            postgres_server.stop()
            postgres_server.start()
            project.upload("d.t", "b.csv", "id\n2\n")
            eventually(lambda: len(successes(project)) == 2, *logs)
    assert project.column("from d.copy order by id") == [1, 1, 2]
