"""A script's Spark session."""

from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from amorphic_dagster import job_context


class GlueSpark:
    def get_spark(self) -> Any:
        return job_context().spark

    def get_glue_context(self) -> Any:
        """Away from Glue there are no DynamicFrames, and this only holds the session."""
        if find_spec("awsglue.context") is None:
            return SimpleNamespace(spark_session=self.get_spark())
        from awsglue.context import GlueContext

        return GlueContext(self.get_spark().sparkContext)
