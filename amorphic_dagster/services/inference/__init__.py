"""Machine-learning models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.spec.ml_model import MlModel


@dataclass(frozen=True)
class Request:
    path: Path  # the file or, for a model that takes rows, an Arrow stream of them
    key: str  # the same for every try at the same work
    cancellation: Cancellation


@dataclass(frozen=True)
class Prediction:
    data: bytes
    remote_job: str | None = None


@dataclass(frozen=True)
class Setup:
    """What a model is opened with."""

    model: MlModel
    arguments: Mapping[str, str]
    file_type: str  # of the source
    scratch: Path  # an empty folder that lasts until the predictor is closed
    on_line: Callable[[str], None]  # for what the model prints


class Predictor(Protocol):
    @property
    def engine(self) -> str:
        """Stands for the model's own content. Results are reused only within one engine."""

    @property
    def concurrency(self) -> int: ...

    def predict(self, request: Request) -> Prediction:
        """Raises `BadFile`, `TransientError` or `SetupError`. Called from up to `concurrency` threads."""

    def close(self) -> None: ...


class Models(Protocol):
    def open(self, setup: Setup) -> Predictor: ...
