"""How a service describes its backends. An engine is imported only when its backend is opened."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from amorphic_dagster.services.prices import Price
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class Backend:
    open: Callable[[Project], Any]
    features: tuple[str, ...] = ()
    file_types: tuple[str, ...] = ()
    # What else of a node's settings this backend cannot do, for `check`.
    findings: Callable[[Project, Any], Iterable[Finding]] = lambda project, node: ()


@dataclass(frozen=True)
class Service:
    backends: Mapping[str, Backend]
    chosen: Callable[[Project], str]  # the backend that a project's settings ask for
    prices: Mapping[str, Price] = field(default_factory=dict)  # by keys such as `textract.text`
