"""What `check` reports."""

from collections.abc import Iterable
from dataclasses import dataclass

from amorphic_dagster.errors import UsageError

KeyPath = tuple[str | int, ...]
# A message about the field at that path, inside one definition.
Finding = tuple[KeyPath, str]


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class DefinitionError(UsageError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))
