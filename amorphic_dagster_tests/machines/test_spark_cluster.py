import os
import shutil
from pathlib import Path

import pytest

from amorphic_dagster_tests.database_servers import free_port
from amorphic_dagster_tests.machines.processes import eventually, listens, running
from amorphic_dagster_tests.nodes.job_cases import EVERY_TYPE, EVERY_TYPE_CSV

pyspark = pytest.importorskip("pyspark")
pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")

SCRIPT = """
import os
import doubling
job.write("d.copy", job.read_spark("d.all"))
job.write("d.doubled", job.read_spark("d.numbers").rdd.map(doubling.double).toDF("n int"))
script = __file__
job.properties["worker_sees_script"] = job.spark.sparkContext.parallelize([script], 1).map(os.path.exists).first()
"""


@pytest.fixture
def master(project, tmp_path):
    """A master, and a worker to which the project's folder looks empty."""
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    home, port = Path(pyspark.__file__).parent, free_port()
    environment = os.environ | {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"}
    environment["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    start, url = [home / "bin/spark-class"], f"spark://127.0.0.1:{port}"
    on_loopback = ["--host", "127.0.0.1", "--webui-port", 0]
    leader = [*start, "org.apache.spark.deploy.master.Master", *on_loopback, "--port", port]
    worker = [*start, "org.apache.spark.deploy.worker.Worker", *on_loopback, "-c", 1, "-d", tmp_path / "work", url]
    own_disk = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", project.root]
    log = tmp_path / "master.log"
    with running(leader, log, env=environment):
        eventually(lambda: listens(port), log)
        with running([*own_disk, *worker], tmp_path / "worker.log", env=environment):
            eventually(lambda: "Registering worker" in log.read_text(), log, tmp_path / "worker.log")
            yield url


@pytest.mark.slow
def test_a_job_runs_on_workers_that_do_not_share_the_drivers_disk(project, master, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    for name, columns in {"all": EVERY_TYPE, "copy": EVERY_TYPE, "numbers": {"n": "integer"}}.items():
        project.dataset(f"d.{name}", columns, update="reload")
    project.dataset("d.doubled", {"n": "integer"}, update="reload")
    project.upload("d.all", "a.csv", EVERY_TYPE_CSV)
    project.upload("d.numbers", "a.csv", "n\n21\n")
    project.write("libraries/doubling.py", "def double(row):\n    return (row.n * 2,)")
    project.python_job("all", SCRIPT)
    uses = {"reads": ["d.all", "d.numbers"], "writes": ["d.copy", "d.doubled"]}
    project.define("jobs", "all", type="spark", shared_libraries=["doubling.py"], **uses)
    for options in ({}, {"shared_folder": str(tmp_path / "mounted")}):
        project.settings(spark={"master": master, **options})
        assert project.run("all")["properties"]["worker_sees_script"] == "False"
        assert project.query("from d.copy order by id") == project.query("from d.all order by id")
        assert project.column("from d.doubled") == [42]
        project("truncate", "d.copy", "--yes")

    project.settings(spark={"master": master, "shared_folder": "not_mounted"})
    project.write(
        "jobs/all.py",
        "from amorphic_dagster import job_context as j\nj().write('d.doubled', j().spark.range(3).toDF('n'))",
    )
    assert "`shared_folder` must be" in project.run("all", code=1)["properties"]["error"]
    assert project.column("from d.doubled") == [42]


def test_a_master_that_is_down_is_named_at_once(project):
    project.settings(spark={"master": f"spark://127.0.0.1:{free_port()}"})
    project.write("jobs/j.py", "")
    project.define("jobs", "j", type="spark")
    assert "does not answer" in project.run("j", code=1)["properties"]["error"]
