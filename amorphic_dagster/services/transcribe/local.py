"""Transcription on this machine."""

from contextlib import closing
from functools import partial
from typing import Any

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.comprehend.pii import PiiFinder
from amorphic_dagster.services.engines import Engine, model_name
from amorphic_dagster.services.transcribe import Request, Transcription
from amorphic_dagster.services.transcribe.audio import PIECE_SECONDS, Samples, pieces
from amorphic_dagster.services.transcribe.redaction import redact
from amorphic_dagster.services.transcribe.speakers import VoiceEncoder, cluster, phrases
from amorphic_dagster.services.transcribe.whisper import Whisper, has_speech, whisper_code
from amorphic_dagster.services.transcribe.words import Word, transcript
from amorphic_dagster.spec.project import Project


class LocalTranscribe:
    def __init__(self, project: Project, piece_seconds: float = PIECE_SECONDS) -> None:
        self._pii = PiiFinder(project)
        models = project.settings.local_models
        self.engine = f"local:{models.speech}+resemblyzer+{models.entities}"
        self._whisper = Engine(lambda: Whisper(model_name(project, "speech")))
        self._encoder = Engine(VoiceEncoder)
        self._piece_seconds = piece_seconds

    def transcribe(self, call: ServiceCall, request: Request) -> Transcription:
        language, words = self._listen(call, request)
        result: Transcription = {"language": language}
        if request.plain:
            result["plain"] = transcript(words, request.speakers)
        if request.redacted:
            find = partial(self._pii.spans, cancellation=call.cancellation)
            result["redacted"] = transcript(redact(words, find), request.speakers)
        return result

    def _listen(self, call: ServiceCall, request: Request) -> tuple[str | None, list[Word]]:
        language = request.language
        said: list[list[Word]] = []
        voices: list[Samples] = []
        with closing(pieces(call.path, self._piece_seconds)) as recording:
            for offset, samples in recording:
                call.cancellation.sleep()
                hear = partial(self._hear, call, samples, language)
                # Keeping each piece lets a long recording resume, but what is kept is the plain words.
                language, rows = call.once(["words", offset, len(samples), language], hear) if request.plain else hear()
                if request.redacted and language and whisper_code(language) != "en":
                    raise BadFile(
                        f"its language was detected as '{language}', and the local backend redacts only English; "
                        "set `source_language` if that is wrong, or use the aws backend"
                    )
                for phrase in phrases([Word(*row) for row in rows]):
                    said.append([word._replace(start=word.start + offset, end=word.end + offset) for word in phrase])
                    if request.speakers and not request.dictation:
                        with self._encoder.use() as encoder:
                            voices.append(encoder.embed(samples, phrase[0].start, phrase[-1].end))
        if voices:
            numbers = cluster(voices, [phrase[-1].end - phrase[0].start for phrase in said], request.max_speakers)
            said = [[word._replace(speaker=str(n)) for word in phrase] for phrase, n in zip(said, numbers, strict=True)]
        return language, [word for phrase in said for word in phrase]

    def _hear(self, call: ServiceCall, samples: Samples, language: str | None) -> tuple[str | None, list[Any]]:
        if not has_speech(samples):
            return language, []
        with self._whisper.use() as whisper:
            hear = whisper.hear
        return hear(samples, language, call.cancellation)  # outside the lock, as it takes several files at once
