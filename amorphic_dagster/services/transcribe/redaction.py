"""Takes personal information out of timed words."""

from collections.abc import Callable, Iterable, Sequence

from amorphic_dagster.services.comprehend.spans import Span
from amorphic_dagster.services.transcribe.words import Word, runs

MASK = " [PII]"


def redact(words: Sequence[Word], find: Callable[[str], Iterable[Span]]) -> list[Word]:
    """`find` reads all turns as one text, as a question often shows what its answer is.

    A word goes whole if any of it is personal, and neighbours become one mask, which hides how many they were.
    """
    text = "".join(word.text for word in words)
    hidden = bytearray(len(text))
    for span in find(text):
        hidden[span.begin : span.end] = b"\1" * (span.end - span.begin)
    masked, end = [], 0
    for word in words:
        end += len(word.text)
        punctuation = word.text[len(word.text.rstrip(".,?!;:")) :]
        personal = any(hidden[end - len(word.text.lstrip()) : end])
        masked.append(word._replace(text=MASK + punctuation) if personal else word)

    def one_mask(run: list[Word], word: Word) -> bool:
        return run[-1].text in (MASK, f"{MASK},") and word.text.startswith(MASK) and word.speaker == run[-1].speaker

    return [run[-1]._replace(start=run[0].start) for run in runs(masked, one_mask)]
