"""What a picture or a video shows. Every backend gives the same shape, which JSON can hold."""

from collections.abc import Sequence
from typing import Any, Protocol, TypedDict

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.textract import Box

FACE = "Face"


class Detection(TypedDict):
    name: str  # a line of text, a label, a celebrity, or `FACE`
    confidence: float | None  # from 0 to 1; None where the engine gives none
    box: Box | None  # None for what is said of the whole picture
    start_seconds: float | None  # in a video, when it was first and last seen without a break
    end_seconds: float | None
    details: dict[str, Any]  # whatever else this backend knows


class Rekognition(Protocol):
    @property
    def engine(self) -> str:
        """The backend and model. Results are reused only within one engine."""

    def detect(self, call: ServiceCall, features: Sequence[str]) -> dict[str, list[Detection]]:
        """By feature, for a JPG, PNG or MP4. Raises `BadFile`, `TransientError` or `SetupError`."""


def detection(name: str, confidence: float | None, box: Box | None = None, **details: Any) -> Detection:
    return {
        "name": name,
        "confidence": None if confidence is None else round(confidence, 4),
        "box": box,
        "start_seconds": None,
        "end_seconds": None,
        "details": {key: value for key, value in details.items() if value not in (None, "", [])},
    }


def during(found: Detection, start: float, end: float) -> Detection:
    return {**found, "start_seconds": start, "end_seconds": end}
