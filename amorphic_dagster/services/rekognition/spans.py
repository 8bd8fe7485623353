"""Joins what is seen frame after frame into one detection with a start and an end."""

from collections.abc import Iterable
from dataclasses import dataclass

from amorphic_dagster.services.rekognition import Detection, during
from amorphic_dagster.services.textract import Box

LONGEST_GAP_SECONDS = 1.5  # frames are looked at once a second or more often

Sighting = tuple[float, Detection]


@dataclass
class _Span:
    start: float
    end: float
    best: Detection
    last_box: Box | None


def as_spans(sightings: Iterable[Sighting]) -> list[Detection]:
    """In order of their start. Each has the box, confidence and details of its surest sighting."""
    spans: list[_Span] = []
    going: dict[str, list[_Span]] = {}
    for seconds, found in sorted(sightings, key=lambda sighting: sighting[0]):
        recent = [span for span in going.get(found["name"], ()) if seconds - span.end <= LONGEST_GAP_SECONDS]
        going[found["name"]] = recent
        span = next((span for span in recent if span.end < seconds and overlap(span.last_box, found["box"])), None)
        if span is None:
            spans.append(span := _Span(seconds, seconds, found, None))
            recent.append(span)
        span.end, span.last_box = seconds, found["box"]
        if (found["confidence"] or 0) > (span.best["confidence"] or 0):
            span.best = found
    return [during(span.best, span.start, span.end) for span in spans]


def overlap(one: Box | None, other: Box | None) -> bool:
    if one is None or other is None:
        return True
    return all(max(one[low], other[low]) < min(one[low + 2], other[low + 2]) for low in (0, 1))
