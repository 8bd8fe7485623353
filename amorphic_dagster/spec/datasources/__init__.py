"""Outside systems that data is fetched from."""

from collections.abc import Callable
from typing import Any

from amorphic_dagster.errors import suggest
from amorphic_dagster.spec.datasources import api, email, files, jdbc, stream
from amorphic_dagster.spec.datasources.base import Datasource
from amorphic_dagster.spec.datasources.scheduled import SCHEDULED
from amorphic_dagster.spec.model import squash

__all__ = ["SCHEDULED", "Datasource"]

TYPES = {name: model for module in (jdbc, files, api, email, stream) for name, model in module.TYPES.items()}


def model_of(written: Callable[[str], Any]) -> Any:
    if not (spelling := str(written("type") or "")):
        raise ValueError(f"a datasource needs a `name` and a `type`; {suggest('', TYPES)}")
    for name, model in TYPES.items():
        if squash(name) == squash(spelling):
            return model.subvariant(written)
    raise ValueError(f"'{spelling}' is not a type of datasource; {suggest(spelling, TYPES)}")
