"""A domain: a group of datasets."""

from collections.abc import Iterator

from amorphic_dagster.spec.model import Model, Name
from amorphic_dagster.spec.problems import Finding


class Domain(Model):
    name: Name
    description: str = ""

    def findings(self) -> Iterator[Finding]:
        yield from ()
