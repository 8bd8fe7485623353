"""Reads the transcript file that an Amazon Transcribe job writes."""

from collections.abc import Mapping
from typing import Any

from amorphic_dagster.services.transcribe.words import Word


def read_words(reply: Mapping[str, Any]) -> list[Word]:
    results = reply["results"]
    text = " " + " ".join(part["transcript"] for part in results["transcripts"])
    # Older files name speakers only here, by the time at which each word starts.
    segments = (results.get("speaker_labels") or {}).get("segments", [])
    speakers = {item["start_time"]: segment["speaker_label"] for segment in segments for item in segment["items"]}
    words: list[Word] = []
    at, opening = 0, ""
    for item in results["items"]:
        best = item["alternatives"][0]
        content, spoken = best["content"], item["type"] == "pronunciation"
        # The items have no spaces, and only the whole text shows where this language puts them.
        unspaced = text.startswith(content, at)
        spaced = text.startswith(f" {content}", at) or (spoken and not unspaced)
        written = f" {content}" if spaced else content
        at += len(written) if text.startswith(written, at) else 0
        if spoken:
            confidence = float(best["confidence"]) if best.get("confidence") else None
            speaker = item.get("speaker_label") or speakers.get(item["start_time"]) or (words and words[-1].speaker)
            times = float(item["start_time"]), float(item["end_time"])
            words.append(Word(opening + written, *times, confidence, speaker or None))
            opening = ""
        elif words and content not in "¿¡":
            words[-1] = words[-1]._replace(text=words[-1].text + written)
        else:
            opening += written
    return words
