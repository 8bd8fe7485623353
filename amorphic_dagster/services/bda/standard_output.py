"""Bedrock Data Automation's standard output, in our shape."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from amorphic_dagster.services.bda import Extraction
from amorphic_dagster.services.rekognition import Detection, detection, during
from amorphic_dagster.services.rekognition.spans import as_spans
from amorphic_dagster.services.textract import Box
from amorphic_dagster.services.textract.boxes import around, box_of
from amorphic_dagster.services.transcribe import Transcript, Turn

Part = Mapping[str, Any]
_FORMATS = {"text": "plain_text", "markdown": "markdown", "html": "html", "csv": "csv"}


def read_segments(modality: str, segments: Sequence[Part]) -> Extraction:
    """A split document has several segments, and any other file one."""
    reader = {"document": _document, "image": _image, "video": _video, "audio": _audio}[modality]
    whole, *others = map(reader, segments)
    for other in others:
        whole = _joined(whole, other)
    return whole


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return first | second | {key: _joined(first[key], second[key]) for key in first.keys() & second.keys()}
    return "\n\n".join(filter(None, (first, second))) if isinstance(first, str) else first + second


def _document(segment: Part) -> Extraction:
    whole = segment.get("document", {})
    pages, elements, lines, words = (_all([segment], key) for key in ("pages", "elements", "text_lines", "text_words"))
    # A segment's pages may count from the start of the file or from its own.
    start = int(segment.get("metadata", {}).get("start_page_index", 0))
    first = 1 + (start if any(_page_index(item) < start for item in (*pages, *elements, *lines, *words)) else 0)

    def placed(item: Part, **fields: Any) -> dict[str, Any]:
        return {"page": _page_index(item) + first, **fields, "box": _box(item)}

    return {
        "document": _texts(whole),
        "pages": [{"page": _page_index(page) + first, "text": _texts(page)} for page in pages],
        "elements": [placed(item, type=item["type"], text=_texts(item)) | _extras(item) for item in elements],
        "lines": [placed(line, text=line["text"]) for line in lines],
        "words": [placed(word, text=word["text"]) for word in words],
        "description": whole.get("description", ""),
        "summary": whole.get("summary", ""),
    }


def _extras(element: Part) -> dict[str, Any]:
    caption = {key: element[key] for key in ("title", "summary") if element.get(key)}
    return caption | ({"cell_confidences": None} if element["type"] == "TABLE" else {})


def _page_index(item: Part) -> int:
    return item["page_index"] if "page_index" in item else item["page_indices"][0]


def _texts(item: Part) -> dict[str, str]:
    return {_FORMATS[name]: text for name, text in item.get("representation", {}).items() if name in _FORMATS}


def _image(segment: Part) -> Extraction:
    image = segment["image"]
    return {**_shown(image), "iab": _categories(image, "iab_categories"), "summary": image.get("summary", "")}


def _shown(picture: Part) -> dict[str, list[Detection]]:
    logos = (
        detection(logo["name"], logo.get("confidence"), _box({"locations": place}))
        for logo in picture.get("logos", ())
        for place in logo.get("locations") or [{}]
    )
    return {
        "text_detection": list(_lines(picture)),
        "logos": list(logos),
        "content_moderation": _categories(picture, "content_moderation"),
    }


def _lines(picture: Part) -> Iterator[Detection]:
    if lines := picture.get("text_lines"):
        yield from (detection(line["text"], line.get("confidence"), _box(line)) for line in lines)
        return
    by_line = defaultdict(list)
    for word in picture.get("text_words", ()):
        by_line[word.get("line_id")].append(word)
    for words in by_line.values():
        boxes = list(filter(None, map(_box, words)))
        confidence = min((word["confidence"] for word in words if "confidence" in word), default=None)
        yield detection(" ".join(word["text"] for word in words), confidence, around(boxes) if boxes else None)


def _video(segment: Part) -> Extraction:
    video, chapters = segment.get("video", {}), segment.get("chapters", [])
    seen = [(frame["timestamp_millis"] / 1000, _shown(frame)) for frame in _all(chapters, "frames")]
    found = {key: as_spans((at, item) for at, shown in seen for item in shown[key]) for key in _shown({})}
    found["content_moderation"] += _timed(chapters, "content_moderation")
    return {
        **found,
        "iab": _timed(chapters, "iab_categories"),
        "transcript": _transcript(video, _all(chapters, "audio_segments")),
        "summary": video.get("summary", ""),
        "chapters": list(map(_section, chapters)),
    }


def _audio(segment: Part) -> Extraction:
    audio, topics = {**segment, **segment.get("audio", {})}, segment.get("topics", [])
    return {
        "audio_content_moderation": _timed([audio], "content_moderation"),
        "topic_content_moderation": _timed(topics, "content_moderation"),
        "iab": _timed(topics, "iab_categories"),
        "transcript": _transcript(audio, _all([audio], "audio_segments")),
        "summary": audio.get("summary", ""),
        "topics": list(map(_section, topics)),
    }


def _transcript(whole: Part, spoken: list[Part]) -> Transcript:
    turns = [_turn(item) for item in spoken if item.get("text")]
    text = _texts(whole.get("transcript", {})).get("plain_text")
    return {"text": text or " ".join(turn["text"] for turn in turns), "turns": turns}


def _turn(item: Part) -> Turn:
    speaker, (start, end) = item.get("speaker", {}), _times(item)
    name = speaker.get("speaker_label") or (f"spk_{speaker['speaker_id']}" if "speaker_id" in speaker else None)
    return {"speaker": name, "start_seconds": start, "end_seconds": end, "text": item["text"], "confidence": None}


def _section(part: Part) -> dict[str, Any]:
    start, end = _times(part)
    return {"start_seconds": start, "end_seconds": end, "summary": part.get("summary", "")}


def _timed(parts: Iterable[Part], key: str) -> list[Detection]:
    """Speech is moderated with a score for every category, under an item that has its own times."""
    return [
        during(_category(scored), *_times({**part, **item}))
        for part in parts
        for item in part.get(key, ())
        for scored in item.get("moderation_categories", [item])
    ]


def _categories(part: Part, key: str) -> list[Detection]:
    return list(map(_category, part.get(key, ())))


def _category(item: Part) -> Detection:
    return detection(item["category"], item.get("confidence"), parent=item.get("parent_name"))


def _times(part: Part) -> tuple[float, float]:
    return part["start_timestamp_millis"] / 1000, part["end_timestamp_millis"] / 1000


def _box(item: Part) -> Box | None:
    places = item.get("locations") or {}
    if not (at := (places[0] if isinstance(places, list) else places).get("bounding_box")):
        return None
    return box_of(at["left"], at["top"], at["left"] + at["width"], at["top"] + at["height"])


def _all(parts: Iterable[Part], key: str) -> list[Part]:
    return [item for part in parts for item in part.get(key, ())]
