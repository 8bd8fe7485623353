"""People, places and organizations, from a token classifier."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.services.comprehend.spans import Span
from amorphic_dagster.services.engines import Engine, extra, fetching
from amorphic_dagster.services.text_chunks import chunks

_CHUNK_BYTES = 1200  # mostly within one window of the model; a chunk that is not is read in overlapping windows
_TYPES = {"PER": "PERSON", "LOC": "LOCATION", "ORG": "ORGANIZATION", "MISC": "OTHER"}


def find_names(model: str, text: str, cancellation: Cancellation) -> Iterator[Span]:
    for chunk in chunks(text, _CHUNK_BYTES):
        cancellation.sleep()
        with _classifier(model).use() as classify:
            groups = classify(chunk.text)
        for group in groups:
            kind = _TYPES.get(group["entity_group"], group["entity_group"].upper())
            yield Span(
                chunk.offset + int(group["start"]), chunk.offset + int(group["end"]), kind, float(group["score"])
            )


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
