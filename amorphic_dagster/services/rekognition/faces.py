"""Finds faces that look at the camera, with the cascade that comes with scikit-image."""

from typing import TYPE_CHECKING, Any

import numpy as np

from amorphic_dagster.services.engines import Engine, extra
from amorphic_dagster.services.rekognition import FACE, Detection, detection
from amorphic_dagster.services.textract import Box
from amorphic_dagster.services.textract.boxes import area, box_of, holds

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 800
_WINDOW = 24  # the smallest face that the cascade knows, in pixels


def _load() -> Any:
    with extra("vision"):
        from skimage import data, feature
    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


_CASCADE = Engine(_load)


def find_faces(image: "Image") -> list[Detection]:
    """The cascade takes many textures for faces, but seldom their mirror images too, so a face must show in both."""
    grey = image.convert("L")
    grey.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    if min(grey.size) < _WINDOW or not (boxes := _boxes(pixels := np.asarray(grey))):
        return []
    mirrored = [[1 - right, top, 1 - left, bottom] for left, top, right, bottom in _boxes(pixels[:, ::-1])]
    faces: list[Box] = []
    for box in sorted(boxes, key=area, reverse=True):
        is_confirmed = any(holds(box, other) and holds(other, box) for other in mirrored)
        if is_confirmed and not any(holds(face, box) for face in faces):
            faces.append(box)
    return [detection(FACE, None, box) for box in sorted(faces)]


def _boxes(pixels: np.ndarray) -> list[Box]:
    height, width = pixels.shape
    with _CASCADE.use() as cascade:
        found = cascade.detect_multi_scale(pixels, 1.2, 1, (_WINDOW, _WINDOW), pixels.shape, min_neighbor_number=4)
    return [
        box_of(at["c"] / width, at["r"] / height, (at["c"] + at["width"]) / width, (at["r"] + at["height"]) / height)
        for at in found
    ]
