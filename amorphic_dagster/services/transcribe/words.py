"""Timed words, which every backend hears, and the transcript that they make."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from amorphic_dagster.services.transcribe import Transcript, Turn

LONG_TURN_SECONDS = 60
_SENTENCE_ENDS = tuple(".?!。？！؟।")
_TITLES = ("Mr.", "Mrs.", "Ms.", "Dr.", "Prof.")


class Word(NamedTuple):
    text: str  # with the space before it, if its script has one, and the punctuation after it
    start: float
    end: float
    confidence: float | None
    speaker: str | None = None

    @property
    def ends_sentence(self) -> bool:
        return self.text.endswith(_SENTENCE_ENDS) and self.text.strip() not in _TITLES


def runs(words: Sequence[Word], goes_on: Callable[[list[Word], Word], bool]) -> Iterator[list[Word]]:
    run: list[Word] = []
    for word in words:
        if run and not goes_on(run, word):
            yield run
            run = []
        run.append(word)
    if run:
        yield run


def _joined(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()


def transcript(words: Sequence[Word], speakers: bool) -> Transcript:
    def goes_on(turn: list[Word], word: Word) -> bool:
        if not speakers:
            return not turn[-1].ends_sentence
        long = turn[-1].end - turn[0].start > LONG_TURN_SECONDS
        return word.speaker == turn[-1].speaker and not (long and turn[-1].ends_sentence)

    numbers: dict[str | None, int] = {}
    turns: list[Turn] = []
    for turn in runs(words, goes_on):
        confidences = [word.confidence for word in turn if word.confidence is not None]
        turns.append(
            {
                "speaker": f"spk_{numbers.setdefault(turn[0].speaker, len(numbers))}" if speakers else None,
                "start_seconds": round(turn[0].start, 2),
                "end_seconds": round(turn[-1].end, 2),
                "text": _joined(turn),
                "confidence": round(fmean(confidences), 4) if confidences else None,
            }
        )
    return {"text": _joined(words), "turns": turns}
