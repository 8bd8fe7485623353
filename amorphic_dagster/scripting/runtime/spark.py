"""Between Arrow and Spark, by way of Parquet files and never of pandas."""

import re
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, Observation, SparkSession, functions, types

from amorphic_dagster.errors import SetupError
from amorphic_dagster.scripting.exchange import Declared, SparkSetup
from amorphic_dagster.scripting.runtime.spark_launch import modules_archive

# Left alone, Spark writes timestamps as INT96, and some versions shift dates before 1582.
_EXACT_PARQUET = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}


class SparkBridge:
    def __init__(self, setup: SparkSetup, folder: Path) -> None:
        self._shared = setup.folder
        if setup.master is None:
            self.session.sparkContext.addPyFile(str(modules_archive(folder)))

    @property
    def session(self) -> SparkSession:
        """Looked up each time, as a script may have stopped one session and started another."""
        session = SparkSession.builder.getOrCreate()
        for name, value in _EXACT_PARQUET.items():
            session.conf.set(name, value)
        return session

    def to_spark(self, rows: pa.RecordBatchReader) -> DataFrame:
        # Spark has no type for a time of day.
        schema = pa.schema(f.with_type(pa.string()) if pa.types.is_time(f.type) else f for f in rows.schema)
        if self._shared is None:
            return self.session.createDataFrame(rows.read_all().cast(schema))
        address, filesystem, path = self._new_place()
        filesystem.create_dir(path.rpartition("/")[0])
        with pq.ParquetWriter(path, schema, filesystem=filesystem) as writer:
            for batch in rows:
                writer.write_table(pa.Table.from_batches([batch]).cast(schema))
        return self.session.read.parquet(address)

    def from_spark(self, frame: DataFrame, target: Declared) -> pa.RecordBatchReader:
        frame = _with_plain_timestamps(frame, target)
        if self._shared is None:
            return frame.toArrow().to_reader()
        for name, value in _EXACT_PARQUET.items():
            frame.sparkSession.conf.set(name, value)
        address, filesystem, path = self._new_place()
        seen = Observation()
        frame.observe(seen, functions.count(functions.lit(1)).alias("rows")).write.parquet(address)
        parts = ds.dataset(path, filesystem=filesystem, format="parquet")
        if parts.count_rows() != seen.get["rows"]:
            raise SetupError(
                f"Spark wrote {seen.get['rows']:,} rows and {parts.count_rows():,} arrived; `shared_folder` must be "
                "the same folder on this machine and on every executor"
            )
        # File by file, in the order of their names, which keeps a sorted frame sorted.
        batches = (
            batch
            for name in sorted(parts.files)
            for batch in pq.ParquetFile(name, filesystem=filesystem).iter_batches()
        )
        return pa.RecordBatchReader.from_batches(parts.schema, batches)

    def _new_place(self) -> tuple[str, pyarrow.fs.FileSystem, str]:
        """As Spark and as Arrow name it."""
        place = f"{self._shared}/{uuid.uuid4().hex}"
        if place.startswith("/"):
            return f"file://{place}", pyarrow.fs.LocalFileSystem(), place
        filesystem, path = pyarrow.fs.FileSystem.from_uri(place)
        return place, filesystem, path


def _with_plain_timestamps(frame: DataFrame, target: Declared) -> DataFrame:
    """Spark's functions give instants. For a column without a zone, take the time that the session shows."""

    def loosely(name: str) -> str:
        return re.sub(r"[\W_]", "", name).lower()

    plain = {loosely(name) for name, kind in target.columns.items() if kind == "timestamp"}
    instants = [f.name for f in frame.schema if f.dataType == types.TimestampType() and loosely(f.name) in plain]
    for name in instants:
        frame = frame.withColumn(name, frame[f"`{name.replace('`', '``')}`"].cast("timestamp_ntz"))
    return frame
