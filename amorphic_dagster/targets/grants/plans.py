"""What must change at one destination, and what is remembered of it between runs."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from amorphic_dagster.lake.access.policy import Policy
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import position
from amorphic_dagster.lake.ledger.database import upsert
from amorphic_dagster.lake.ledger.schema import positions
from amorphic_dagster.spec.access import Principal
from amorphic_dagster.spec.dataset import Dataset


@dataclass(frozen=True)
class Change:
    text: str
    dataset: str | None
    apply: Callable[[], object]


@dataclass(frozen=True)
class Scope:
    """The tables and grantees whose grants are ours to manage. One that leaves the policy stays until it is revoked."""

    tables: dict[str, str] = field(default_factory=dict)  # each one's dataset, by its place
    grantees: frozenset[str] = frozenset()
    schemas: frozenset[str] = frozenset()  # each USAGE that we gave

    def __or__(self, other: "Scope") -> "Scope":
        return Scope(self.tables | other.tables, self.grantees | other.grantees, self.schemas | other.schemas)


@dataclass
class Plan:
    destination: str
    scope: Scope = field(default_factory=Scope)  # as the definitions have it now
    removals: list[Change] = field(default_factory=list)
    additions: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def remembered(lake: Lake, destination: str) -> Scope:
    with lake.ledger.read() as connection:
        tables, grantees, schemas = json.loads(position(connection, f"grants in {destination}") or "[{}, [], []]")
    return Scope(tables, frozenset(grantees), frozenset(schemas))


def remember(lake: Lake, destination: str, scope: Scope) -> None:
    value = json.dumps([scope.tables, sorted(scope.grantees), sorted(scope.schemas)])
    with lake.ledger.write() as connection:
        upsert(connection, positions, [{"key": f"grants in {destination}", "value": value}])


def granted_columns(policy: Policy, who: Principal, dataset: Dataset) -> tuple[str, ...] | None:
    """None stands for the whole table. A view that could come to show a hidden column is granted column by column."""
    rights = policy.rights(who, dataset)
    could_leak = dataset.is_view and any(s.restricted_columns for s in policy.project.stored_sources(dataset))
    return None if rights.is_whole and not could_leak else tuple(sorted(map(str.lower, rights.columns(dataset))))


def select_on(columns: Iterable[str] | None, table: object) -> str:
    return f"SELECT on {table}" if columns is None else f"SELECT ({', '.join(columns)}) on {table}"
