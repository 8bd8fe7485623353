"""A stand-in for tests, which needs no engine and no account."""

from amorphic_dagster.services.bda import DETECTED, KEYS, Extraction, as_asked
from amorphic_dagster.services.bda.files import file_type
from amorphic_dagster.services.bda.layout import laid_out
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.rekognition import detection, during
from amorphic_dagster.services.textract.fake import FakeTextract
from amorphic_dagster.spec.nodes.bda import Options


class FakeBda:
    """Says that every readable file shows or says this text, and nothing else. `calls` lists what it was asked."""

    engine = "fake"

    def __init__(self, text: str = "Fake text", summary: str = "Fake summary") -> None:
        self._text, self._summary = text, summary
        self.calls: list[Options] = []

    def extract(self, call: ServiceCall, options: Options) -> Extraction:
        self.calls.append(options)
        file_type(call.path)
        times = {"start_seconds": 0.0, "end_seconds": 1.0}
        line = detection(self._text, 1.0, [0.0, 0.0, 1.0, 1.0])
        turn = {"speaker": "spk_0", **times, "text": self._text, "confidence": 1.0}
        whole: Extraction = {
            **{KEYS[option]: [] for option in DETECTED},
            **dict.fromkeys(("summary", "description"), self._summary),
            **{key: [{**times, "summary": self._summary}] for key in ("chapters", "topics")},
            "text_detection": [during(line, 0.0, 1.0) if options.MODALITY == "video" else line],
            "transcript": {"text": self._text, "turns": [turn]},
        }
        if options.MODALITY in ("document", "image"):
            whole |= laid_out(FakeTextract([self._text]).analyze(call, ["Text"]))
        return as_asked(whole, options)
