"""The names that a script imports."""

from amorphic_dagster.scripting.runtime.context import JobContext, job_context
from amorphic_dagster.scripting.runtime.inputs import JobFile

__all__ = ["JobContext", "JobFile", "job_context"]
