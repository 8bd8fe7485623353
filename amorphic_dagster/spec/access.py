"""Users, groups and tags."""

from collections.abc import Iterator

from amorphic_dagster.spec.model import Model, Name
from amorphic_dagster.spec.problems import Finding


class AccessDefinition(Model):
    name: Name

    def findings(self) -> Iterator[Finding]:
        yield from ()
