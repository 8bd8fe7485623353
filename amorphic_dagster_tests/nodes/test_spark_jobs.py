import shutil
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") and find_spec("pyspark")), reason="Spark jobs need Java and the `spark` extra"
)

VALUES = {
    "smallint": "-5",
    "bigint": "9007199254740995",
    "real": "0.1",
    "double precision": "0.30000000000000004",
    "decimal(38,10)": "1234567890123456789012345678.0000000001",
    "varchar": "00420",
    "date": "0001-01-01",
    "timestamp": "9999-12-31 23:59:59.999999",
    "timestamptz": "1500-01-01 10:00:00+05:30",
    "time": "10:00:00.25",
    "timetz": "10:00:00-03:30",
    "boolean": "false",
}
COLUMNS = {"id": "integer", **{f"c{number}": name for number, name in enumerate(VALUES)}}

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
        project.dataset(f"d.{name}", COLUMNS)
    project.dataset("d.numbers", {"n": "integer"})
    project.dataset("d.doubled", {"n": "integer", "at": "timestamp"})
    project.upload("d.all", "a.csv", f"{','.join(COLUMNS)}\n1,{','.join(VALUES.values())}\n2{',' * len(VALUES)}\n")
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
