"""`${property}` and `${env:NAME}` in definitions."""

import os
import re
from collections.abc import Callable

from amorphic_dagster.errors import UsageError

_REFERENCE = re.compile(r"\$\{(env:)?([^{}]+)\}")


def fill(text: str, lookup: Callable[[str], str] | None = None) -> str:
    """Fill in references in one pass, so that a value which looks like a reference stays text.

    Without `lookup`, references to properties are left as they are.
    """

    def value(reference: re.Match[str]) -> str:
        name = reference[2].strip()
        if not reference[1]:
            return lookup(name) if lookup else reference[0]
        if name not in os.environ:
            raise UsageError(f"the environment variable {name} is not set")
        return os.environ[name]

    return _REFERENCE.sub(value, text)


def variables_in(text: str) -> dict[str, str]:
    """The environment variables that a text refers to and that are set."""
    names = (name.strip() for is_variable, name in _REFERENCE.findall(text) if is_variable)
    return {name: os.environ[name] for name in names if name in os.environ}
