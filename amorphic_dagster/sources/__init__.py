"""Data in from outside systems.

Each type of datasource has a module, which its model's `MODULE` names. It offers:

- `test(source, project, secrets) -> str`: reaches the system, changes nothing, and says what it found.
- `fetch(source, session)`: hands data to the `Load` that `session.load` opens.
- optionally `findings(source, project, secrets)`: what `check` reports. A `TransientError` or `SetupError` is a note.
"""

from importlib import import_module
from types import ModuleType

from amorphic_dagster.spec.datasources import Datasource


def module_of(source: Datasource) -> ModuleType:
    return import_module(f"{__package__}.{source.MODULE}")
