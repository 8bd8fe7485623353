"""Structured content from a document, picture, video or recording. Every backend gives the same shape."""

from typing import Any, Protocol

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.spec.nodes.bda import DocumentOptions, Options

# `modality`, and a key of `KEYS` for each option that was asked for. docs/bda.md describes the values.
Extraction = dict[str, Any]

# These hold lists of `rekognition.Detection`.
DETECTED = (
    "TEXT_DETECTION",
    "LOGOS",
    "CONTENT_MODERATION",
    "AUDIO_CONTENT_MODERATION",
    "TOPIC_CONTENT_MODERATION",
    "IAB",
)
KEYS = {
    **{option: option.lower() for option in (*DETECTED, "DOCUMENT", "DESCRIPTION", "TRANSCRIPT")},
    **{option: f"{option.lower()}s" for option in ("PAGE", "ELEMENT", "LINE", "WORD")},
    **dict.fromkeys(("DOCUMENT_SUMMARY", "IMAGE_SUMMARY", "VIDEO_SUMMARY", "AUDIO_SUMMARY"), "summary"),
    "CHAPTER_SUMMARY": "chapters",
    "TOPIC_SUMMARY": "topics",
}


class Bda(Protocol):
    @property
    def engine(self) -> str:
        """The backend and its models. Results are reused only within one engine."""

    def extract(self, call: ServiceCall, options: Options) -> Extraction:
        """Reads the file in the modality of `options`. Raises `BadFile`, `TransientError` or `SetupError`."""


def as_asked(whole: Extraction, options: Options) -> Extraction:
    """The parts of `whole` that the options ask for, in the text formats asked for, with boxes only if asked for."""
    asked = {key: whole[key] for key in (KEYS[option] for option in (*options.extractive, *options.generative))}
    if isinstance(options, DocumentOptions):
        formats = [name.lower() for name in options.text_format]
        if "document" in asked:
            asked["document"] = _in_formats(asked["document"], formats)
        for key in asked.keys() & {"pages", "elements"}:
            asked[key] = [item | {"text": _in_formats(item["text"], formats)} for item in asked[key]]
    if not getattr(options, "bounding_boxes", False):
        for key in (key for key, value in asked.items() if isinstance(value, list)):
            asked[key] = [item | {"box": None} if "box" in item else item for item in asked[key]]
    return {"modality": options.MODALITY, **asked}


def _in_formats(text: dict[str, str], formats: list[str]) -> dict[str, str]:
    return {name: text.get(name, "") for name in formats if name != "csv" or name in text}
