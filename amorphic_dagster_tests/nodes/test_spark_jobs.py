import shutil
from importlib.util import find_spec

import pytest

from amorphic_dagster_tests.nodes.job_cases import (
    EVERY_TYPE,
    EVERY_TYPE_CSV,
)

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") and find_spec("pyspark")), reason="Spark jobs need Java and the `spark` extra"
)

# One script, as each start of Spark takes seconds. It goes through files, and then as on a cluster with none shared.
SCRIPT = """
from amorphicutils.pyspark import read, write
from amorphicutils.pyspark.infra.gluespark import GlueSpark
from pyspark.sql import functions as F
from amorphic_dagster import job_context
from amorphic_dagster.scripting.exchange import SparkSetup
from amorphic_dagster.scripting.runtime.spark import SparkBridge
import doubling

job = job_context()
job.properties["setup"] = f"{job.spark.sparkContext.master} {job.spark.conf.get('spark.sql.shuffle.partitions')}"
job.write("d.copy", job.read_spark("d.all", new_only=True))
job.write("d.copy", job.read_spark("d.all", new_only=True).limit(0))

bridge = SparkBridge(SparkSetup("spark://elsewhere"), None)
frame = bridge.to_spark(job.read_arrow("d.all", new_only=True).to_reader())
job.write("d.through_driver", bridge.from_spark(frame, job.declared("d.copy", "writes")).read_all())

glue = GlueSpark()
numbers = read.Read("dlz", spark=glue.get_spark()).read_csv_data("d", "numbers", header=True)["data"]
doubled = numbers.rdd.map(doubling.double).toDF("n int").withColumn("at", F.to_timestamp(F.lit("2026-03-29 02:30")))
write.Write("lz", glue.get_glue_context()).write_csv_data(doubled, "d", "doubled", user="me")
"""


def test_a_spark_job_keeps_every_value_and_sends_its_libraries_to_executors(project):
    for name in ("all", "copy", "through_driver"):
        project.dataset(f"d.{name}", EVERY_TYPE)
    project.dataset("d.numbers", {"n": "integer"})
    project.dataset("d.doubled", {"n": "integer", "at": "timestamp"})
    project.upload("d.all", "a.csv", EVERY_TYPE_CSV)
    project.upload("d.numbers", "a.csv", "n\n21\n")
    project.settings(spark={"master": "local[2]", "conf": {"spark.sql.shuffle.partitions": "3"}})
    project.write("libraries/doubling.py", "def double(row):\n    return (row.n * 2,)")
    project.write("jobs/all.py", SCRIPT)
    uses = {"reads": ["d.all", "d.numbers"], "writes": ["d.copy", "d.through_driver", "d.doubled"]}
    project.define("jobs", "all", type="spark", spark={"master": "local[1]"}, shared_libraries=["doubling.py"], **uses)
    assert project.run("all")["properties"]["setup"] == "local[1] 3"
    expected = project.query("from d.all order by id")
    assert project.query("from d.copy order by id") == project.query("from d.through_driver order by id") == expected
    assert project.rows('select n, "at"::varchar from d.doubled') == [(42, "2026-03-29 02:30:00")]
    assert list(project.root.glob("lake/scratch/*")) == []
