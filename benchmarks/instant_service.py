"""Runs the workflow `translate` of the project in this folder, with a service that answers at once."""

from amorphic_dagster import build_definitions
from amorphic_dagster.testing import FakeTranslate

if __name__ == "__main__":
    build_definitions(".", resources={"translate": FakeTranslate()}).resolve_job_def("translate").execute_in_process()
