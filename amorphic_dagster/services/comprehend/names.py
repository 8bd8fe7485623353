"""People, places and organizations, from a token classifier."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.services.comprehend.spans import Span
from amorphic_dagster.services.engines import Engine, extra, fetching
from amorphic_dagster.services.text_chunks import chunks, sentences
from amorphic_dagster.services.text_items import items, lines

_CHUNK_BYTES = 1200  # mostly within one window of the model; a chunk that is not is read in overlapping windows
_TYPES = {"PER": "PERSON", "LOC": "LOCATION", "ORG": "ORGANIZATION", "MISC": "OTHER"}
_CAPITALS = re.compile(r"\b[A-ZÀ-ÖØ-Þ]{2,30},? [A-ZÀ-ÖØ-Þ]{2,30}(?: [A-ZÀ-ÖØ-Þ]{2,30})*\b")


def find_names(model: str, text: str, cancellation: Cancellation, lower_case: bool = False) -> Iterator[Span]:
    """Spans may overlap. `lower_case` also looks for people in sentences that have no capital.

    Each item is read alone: the model sees no line break, and would make one name of neighbouring cells.
    """

    @cache  # a table repeats its cells
    def read(piece: str) -> list[Span]:
        if not any(map(str.isalpha, piece)):
            return []
        cancellation.sleep()
        with _classifier(model).use() as classify:
            return list(map(_span, classify(piece)))

    for item in items(text):
        for chunk in chunks(item.text, _CHUNK_BYTES):
            people = (span for span in read(_recased(chunk.text, lower_case)) if span.type == "PERSON")
            start = item.offset + chunk.offset
            for span in (*people, *read(chunk.text)):
                yield span._replace(begin=start + span.begin, end=start + span.end)


def _span(group: dict[str, Any]) -> Span:
    kind = _TYPES.get(group["entity_group"], group["entity_group"].upper())
    return Span(int(group["start"]), int(group["end"]), kind, float(group["score"]))


def _recased(text: str, lower_case: bool) -> str:
    """The model knows a name by its one capital, so what is all in one case gets a capital on each word."""
    places = [found.span() for found in _CAPITALS.finditer(text)]
    places += ((part.offset, part.end) for part in (*lines(text), *sentences(text)) if part.text.isupper())
    places += ((part.offset, part.end) for part in sentences(text) if lower_case and part.text.islower())
    for begin, end in places:
        if len(titled := text[begin:end].title()) == end - begin:
            text = text[:begin] + titled + text[end:]
    return text


@cache
def _classifier(model: str) -> Engine[Any]:
    def load() -> Any:
        with extra("text"):
            import torch  # noqa: F401 - transformers imports without it, and fails later
            import transformers

        transformers.logging.set_verbosity_error()  # or it prints a table of the weights that it has no use for
        with fetching(model, "entities"):
            classify = transformers.pipeline("token-classification", model, aggregation_strategy="first", stride=64)
            if "PER" not in {label.rpartition("-")[2] for label in classify.model.config.id2label.values()}:
                raise ValueError("it has no label PER, so it would find no names")
        return classify

    return Engine(load)
