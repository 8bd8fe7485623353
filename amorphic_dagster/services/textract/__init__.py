"""Text from documents."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, TypedDict


class Page(TypedDict):
    lines: list[str]


class Document(TypedDict):
    pages: list[Page]


class Textract(Protocol):
    @property
    def engine(self) -> str:
        """The backend and model. Results are reused only within one engine."""

    def analyze(self, path: Path, features: Sequence[str]) -> Document:
        """Raises `BadFile`, `TransientError` or `SetupError`. Called from several threads."""
