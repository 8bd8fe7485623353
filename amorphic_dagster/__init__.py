"""An open data lake and pipeline platform, as one Dagster code location."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amorphic_dagster.defs.build import build_definitions
    from amorphic_dagster.scripting.context import job_context

__all__ = ["build_definitions", "job_context"]

# Lazy, so that commands and job scripts do not pay for importing Dagster.
_HOMES = {
    "build_definitions": "amorphic_dagster.defs.build",
    "job_context": "amorphic_dagster.scripting.context",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
