"""A run's execution properties, as one node sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from amorphic_dagster.errors import TerminalError, suggest
from amorphic_dagster.spec.templates import fill, variables_in

NOT_SET = "(not set)"
SHORTEST_SECRET = 4


@dataclass(frozen=True)
class Properties:
    declared: Mapping[str, str]  # from definitions and the launch; these may refer to the environment
    given: Mapping[str, str]  # from the run and its nodes; always plain text
    forgiving: bool = False  # behind a failure edge, where an alert matters more than a gap in it
    _secrets: dict[str, str] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.given or name in self.declared

    def get(self, name: str) -> str:
        if name in self.given:
            return self.given[name]
        if name in self.declared:
            self._secrets.update(variables_in(self.declared[name]))
            return fill(self.declared[name])
        if self.forgiving:
            return NOT_SET
        raise TerminalError(f"the property '{name}' is not set; {suggest(name, self.listing())}")

    def values(self) -> dict[str, str]:
        return {name: self.get(name) for name in self.listing()}

    def listing(self) -> dict[str, str]:
        """Safe to show: references to the environment stay references."""
        return {**self.declared, **self.given}

    def fill(self, value: Any) -> Any:
        """Fill in a text, or each text of a list or mapping."""
        if isinstance(value, str):
            self._secrets.update(variables_in(value))
            return fill(value, self.get)
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        return tuple(map(self.fill, value)) if isinstance(value, tuple) else value

    def without_secrets(self, text: str) -> str:
        for name, value in self._secrets.items():
            if len(value) >= SHORTEST_SECRET:
                text = text.replace(value, f"${{env:{name}}}")
        return text
