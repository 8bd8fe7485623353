"""Sets Spark up through the environment, so that it also holds for a script that makes its own session."""

import atexit
import os
import shlex
import shutil
import socket
import sys
from pathlib import Path

from amorphic_dagster.scripting import exchange
from amorphic_dagster.scripting.exchange import SparkSetup

_DEFAULTS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.ui.enabled": "false",  # it has no login
    "spark.ui.showConsoleProgress": "false",
}
_ON_THIS_MACHINE = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}


def is_local(master: str) -> bool:
    return master == "local" or master.startswith("local[")


def unreachable(master: str) -> str | None:
    """Why none of a standalone cluster's masters can be reached. Spark tries for a minute, and then does not say."""
    why = None
    for address in master.removeprefix("spark://").split(",") if master.startswith("spark://") else ():
        host, _, port = address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            why = str(error)
        except (ValueError, OverflowError):
            why = "its form is spark://host:7077"
        else:
            return None
    return why


def modules_archive(folder: Path) -> Path:
    return folder / "amorphic_job_modules.zip"


def configure_spark(setup: SparkSetup, job: str, folder: Path) -> None:
    (folder / exchange.LIBRARIES).mkdir(exist_ok=True)
    archive = shutil.make_archive(str(modules_archive(folder).with_suffix("")), "zip", folder / exchange.LIBRARIES)
    if setup.master is None:
        return
    conf = dict(_DEFAULTS)
    if is_local(setup.master):
        conf |= _ON_THIS_MACHINE | {"spark.sql.warehouse.dir": str(folder / "tables")}
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    if "spark.local.dir" not in setup.conf:
        # In the run's folder, the driver's files go when the run does, even if Spark is killed.
        os.environ.setdefault("SPARK_LOCAL_DIRS", str(folder))
    atexit.register(_stop_spark)
    options = [word for name, value in (conf | setup.conf).items() for word in ("--conf", f"{name}={value}")]
    words = ["--master", setup.master, "--name", job, "--py-files", archive, *options, "pyspark-shell"]
    os.environ["PYSPARK_SUBMIT_ARGS"] = shlex.join(words)
    os.environ.setdefault("PYSPARK_DRIVER_PYTHON", sys.executable)
    if "spark.pyspark.python" not in setup.conf:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)


def _stop_spark() -> None:
    """Whatever outlives the script is killed, which a cluster would record as a lost driver."""
    if "pyspark.sql" in sys.modules and (session := sys.modules["pyspark.sql"].SparkSession.getActiveSession()):
        session.stop()
