"""Amazon Rekognition's operations for each feature, and their replies in our shape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from amorphic_dagster.services.rekognition import FACE, Detection, detection
from amorphic_dagster.services.textract import Box
from amorphic_dagster.services.textract.boxes import box_of

Item = Mapping[str, Any]
_TRAITS = {
    "Gender": "gender",
    "Smile": "smile",
    "Eyeglasses": "eyeglasses",
    "Sunglasses": "sunglasses",
    "Beard": "beard",
    "Mustache": "mustache",
    "EyesOpen": "eyes_open",
    "MouthOpen": "mouth_open",
    "FaceOccluded": "occluded",
}


@dataclass(frozen=True)
class Operations:
    image: str
    image_list: str  # the key of the reply's list
    video: str  # what follows `start_` and `get_`
    video_list: str
    video_item: str  # the key beside each `Timestamp`
    read: Callable[[Item], Detection | None]
    image_options: Item = field(default_factory=dict)
    video_options: Item = field(default_factory=dict)
    # Whether a reply for one picture holds as much as the service ever gives, so that more may have been left out.
    is_full: Callable[[Item], bool] = lambda reply: False

    def detections(self, reply: Item) -> list[Detection]:
        return [found for item in reply.get(self.image_list, ()) if (found := self.read(item))]


def _box(holder: Item) -> Box | None:
    if not (at := holder.get("BoundingBox")):
        return None
    return box_of(at["Left"], at["Top"], at["Left"] + at["Width"], at["Top"] + at["Height"])


def _line(item: Item) -> Detection | None:
    if item["Type"] != "LINE":
        return None
    return detection(item["DetectedText"], item["Confidence"] / 100, _box(item["Geometry"]))


def _face(item: Item) -> Detection:
    traits = {
        ours: {"value": item[theirs]["Value"], "confidence": round(item[theirs]["Confidence"] / 100, 4)}
        for theirs, ours in _TRAITS.items()
        if theirs in item
    }
    emotions = {emotion["Type"]: round(emotion["Confidence"] / 100, 4) for emotion in item.get("Emotions", ())}
    ages = [item["AgeRange"][end] for end in ("Low", "High")] if "AgeRange" in item else None
    return detection(FACE, item["Confidence"] / 100, _box(item), age_range=ages, emotions=emotions or None, **traits)


def _label(item: Item) -> Detection:
    names = {
        key.lower(): [other["Name"] for other in item.get(key, ())] for key in ("Aliases", "Parents", "Categories")
    }
    instances = [_box(instance) for instance in item.get("Instances", ())]
    return detection(item["Name"], item["Confidence"] / 100, None, instances=instances, **names)


def _moderation(item: Item) -> Detection:
    return detection(item["Name"], item["Confidence"] / 100, parent=item.get("ParentName"))


def _celebrity(item: Item) -> Detection:
    confidence = item["MatchConfidence"] if "MatchConfidence" in item else item["Confidence"]
    box = _box(item.get("Face", {})) or _box(item)
    return detection(item["Name"], confidence / 100, box, id=item.get("Id"), urls=item.get("Urls"))


OPERATIONS = {
    "Text": Operations(
        "detect_text",
        "TextDetections",
        "text_detection",
        "TextDetections",
        "TextDetection",
        _line,
        is_full=lambda reply: sum(item["Type"] == "WORD" for item in reply.get("TextDetections", ())) >= 100,
    ),
    "Faces": Operations(
        "detect_faces",
        "FaceDetails",
        "face_detection",
        "Faces",
        "Face",
        _face,
        image_options={"Attributes": ["ALL"]},
        video_options={"FaceAttributes": "ALL"},
        is_full=lambda reply: len(reply.get("FaceDetails", ())) >= 100,
    ),
    "Labels": Operations("detect_labels", "Labels", "label_detection", "Labels", "Label", _label),
    "ContentModeration": Operations(
        "detect_moderation_labels",
        "ModerationLabels",
        "content_moderation",
        "ModerationLabels",
        "ModerationLabel",
        _moderation,
    ),
    "Celebrities": Operations(
        "recognize_celebrities",
        "CelebrityFaces",
        "celebrity_recognition",
        "Celebrities",
        "Celebrity",
        _celebrity,
        is_full=lambda reply: sum(len(reply.get(key, ())) for key in ("CelebrityFaces", "UnrecognizedFaces")) >= 64,
    ),
}
