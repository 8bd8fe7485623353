"""Scanning files for malware."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol


@dataclass(frozen=True)
class Scan:
    outcome: Literal["clean", "infected", "unscannable"]
    detail: str = ""  # the signature's name, or why the file could not be read


class Scanner(Protocol):
    def scan(self, path: Path) -> Scan:
        """Raises `TransientError` unless the scanner gives a verdict."""

    def answers(self) -> bool: ...
