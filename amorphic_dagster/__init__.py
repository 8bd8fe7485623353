"""An open data lake and pipeline platform, as one Dagster code location."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amorphic_dagster.defs.build import build_definitions
    from amorphic_dagster.lake.access.client import open_lake
    from amorphic_dagster.lake.access.session import AccessDenied
    from amorphic_dagster.scripting.context import job_context

__all__ = ["AccessDenied", "build_definitions", "job_context", "open_lake"]

# Lazy, so that commands and job scripts do not pay for importing Dagster.
_HOMES = {
    "AccessDenied": "amorphic_dagster.lake.access.session",
    "open_lake": "amorphic_dagster.lake.access.client",
    "build_definitions": "amorphic_dagster.defs.build",
    "job_context": "amorphic_dagster.scripting.context",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
