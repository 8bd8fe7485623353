"""Text by OCR, faces by a cascade and labels by a classifier. A video is looked at once a second."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from amorphic_dagster.errors import UsageError
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.rekognition import Detection, detection
from amorphic_dagster.services.rekognition.spans import Sighting, as_spans
from amorphic_dagster.services.rekognition.videos import frames, is_mp4
from amorphic_dagster.services.textract import Line

if TYPE_CHECKING:
    from PIL.Image import Image

_NOISE = 12  # of 255: how much compression changes a patch of a frame that stands still


class LocalRekognition:
    def __init__(self, labels_model: str) -> None:
        self._labels_model = labels_model
        self.engine = f"local/rapidocr+lbp+{labels_model}"

    def detect(self, call: ServiceCall, features: Sequence[str]) -> dict[str, list[Detection]]:
        return {feature: call.once(feature, partial(self._detect, call, feature)) for feature in features}

    def _detect(self, call: ServiceCall, feature: str) -> list[Detection]:
        from amorphic_dagster.services.images import open_image

        if is_mp4(call.path):
            return as_spans(self._sightings(call, feature))
        return self._look(open_image(call.path), feature)

    def _sightings(self, call: ServiceCall, feature: str) -> Iterator[Sighting]:
        looked_at, found = None, []
        for seconds, image in frames(call.path):
            call.cancellation.sleep()
            if looked_at is None or _has_changed(looked_at, image):
                looked_at, found = image, self._look(image, feature)
            yield from ((seconds, item) for item in found)

    def _look(self, image: "Image", feature: str) -> list[Detection]:
        from amorphic_dagster.services.rekognition.faces import find_faces
        from amorphic_dagster.services.rekognition.labels import find_labels
        from amorphic_dagster.services.textract.ocr import read_lines

        match feature:
            case "Text":
                lines = filter(_is_writing, read_lines(image))
                return [detection(line["text"], line["confidence"], line["box"]) for line in lines]
            case "Faces":
                return find_faces(image)
            case "Labels":
                return find_labels(image, self._labels_model)
        raise UsageError(f"the local backend of rekognition does not handle {feature}; the aws backend does")


def _is_writing(line: Line) -> bool:
    """In a photograph, OCR takes an eye or a wheel for a character."""
    return line["confidence"] >= (0.95 if len(line["text"]) == 1 else 0.7)


def _has_changed(before: "Image", now: "Image") -> bool:
    from PIL import ImageChops

    if before.size != now.size:
        return True
    return max(ImageChops.difference(before, now).convert("L").reduce(4).tobytes()) > _NOISE
