"""A machine-learning model in the project's registry."""

from collections.abc import Iterator

from amorphic_dagster.spec.model import Model, Name
from amorphic_dagster.spec.problems import Finding


class MlModel(Model):
    name: Name
    description: str = ""

    def findings(self) -> Iterator[Finding]:
        yield from ()
