"""How a service describes its backends. An engine is imported only when its backend is opened."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class Backend:
    open: Callable[[Project], Any]
    features: tuple[str, ...] = ()
    file_types: tuple[str, ...] = ()


@dataclass(frozen=True)
class Service:
    backends: Mapping[str, Backend]
    chosen: Callable[[Project], str]  # the backend that a project's settings ask for
