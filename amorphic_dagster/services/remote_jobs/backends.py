"""The backends of this service."""

from typing import Any

from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.project import Project


def _glue(_: Project) -> Any:
    from amorphic_dagster.services.remote_jobs.glue import Glue

    return Glue()


# `type: glue` is what asks for AWS. The same script runs on this machine with `type: spark`.
SERVICES = {"glue": Service({"aws": Backend(_glue)}, lambda _: "aws")}
