"""The backends of this service."""

from collections.abc import Iterator
from typing import Any

from amorphic_dagster.services.prices import Price
from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.project import Project

_FEATURES = ("Text", "Forms", "Tables")
_FILE_TYPES = ("pdf", "jpg", "png")
_AS_OF = "2026-12, us-east-1, as quoted by third parties"


def _local(_: Project) -> Any:
    from amorphic_dagster.services.textract.local import LocalTextract

    return LocalTextract()


def _aws(project: Project) -> Any:
    from amorphic_dagster.services.textract.aws import AwsTextract

    return AwsTextract(project)


def _local_findings(_: Project, node: Any) -> Iterator[Finding]:
    if getattr(node, "language", None) == "ar":
        from amorphic_dagster.services.textract.arabic import MISSING, arabic_is_installed

        if not arabic_is_installed():
            yield ("language",), MISSING


def _aws_findings(_: Project, node: Any) -> Iterator[Finding]:
    if getattr(node, "language", None) == "ar":
        yield ("language",), "the aws backend of textract does not read Arabic; the local backend does"


SERVICES = {
    "textract": Service(
        {
            "local": Backend(_local, _FEATURES, _FILE_TYPES, _local_findings),
            "aws": Backend(_aws, _FEATURES, _FILE_TYPES, _aws_findings),
        },
        lambda project: project.settings.services.backend("textract"),
        {
            "textract.text": Price(0.0015, "page", _AS_OF),
            "textract.forms": Price(0.05, "page", _AS_OF),
            "textract.tables": Price(0.015, "page", _AS_OF),
        },
    )
}
