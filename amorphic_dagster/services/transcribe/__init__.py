"""Speech to text. One protocol serves `transcribe` and `medical_transcribe`."""

from dataclasses import dataclass
from typing import NotRequired, Protocol, TypedDict

from amorphic_dagster.services.calls import ServiceCall


class Turn(TypedDict):
    """What one speaker said before another spoke, up to about a minute. Without speakers, one sentence."""

    speaker: str | None  # spk_0, spk_1, ... in the order first heard; None if speakers were not asked for
    start_seconds: float
    end_seconds: float
    text: str
    confidence: float | None  # the mean over its words, from 0 to 1


class Transcript(TypedDict):
    """A recording without speech has empty text and no turns."""

    text: str
    turns: list[Turn]


class Transcription(TypedDict):
    """Holds only the forms that were asked for."""

    language: str | None  # as given, or as detected; None if there was no speech to detect it from
    plain: NotRequired[Transcript]
    redacted: NotRequired[Transcript]  # with [PII] in place of personal information


@dataclass(frozen=True)
class Request:
    language: str | None = None  # such as en-US; None to detect it
    speakers: bool = False
    max_speakers: int = 10
    plain: bool = True  # if not, the backend keeps the plain words nowhere
    redacted: bool = False
    dictation: bool = False  # a clinician speaking alone, for the medical service


class Transcribe(Protocol):
    @property
    def engine(self) -> str:
        """The backend and its models."""

    def transcribe(self, call: ServiceCall, request: Request) -> Transcription:
        """Takes MP3, WAV or the audio track of an MP4, and raises `BadFile` for a file without readable audio."""
