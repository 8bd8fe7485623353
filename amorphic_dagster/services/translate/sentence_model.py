"""Runs a sequence-to-sequence model over sentences."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from amorphic_dagster.errors import BadFile, shown
from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.services.engines import Engine, extra, fetching
from amorphic_dagster.services.translate.models import Route

_BATCH = 16
_MARK = re.compile(r"X\d+X")
_ADDRESS = r"https?://\S*[\w/]|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"


def translated(route: Route, sentences: Sequence[str], cancellation: Cancellation) -> list[str]:
    """Addresses, and words with a character that the model would drop, are carried over as they are.

    A mark stands in for each. Where the model loses a mark, the stretches between them are translated one by one.
    """
    plain = [unicodedata.normalize("NFC", " ".join(sentence.split())) for sentence in sentences]
    carried = _carried(route.model, plain)
    split = [carried.split(sentence) for sentence in plain]
    marked = ["".join(_mark(index) if index % 2 else part for index, part in enumerate(parts)) for parts in split]
    done = _in_batches(route, marked, cancellation)
    restored = [_restored(done.get(sentence, sentence), parts) for sentence, parts in zip(marked, split, strict=True)]
    stretches = (part.strip() for parts, text in zip(split, restored, strict=True) if not text for part in parts[::2])
    done = _in_batches(route, stretches, cancellation)
    return [
        text or "".join(part.replace(part.strip(), done.get(part.strip(), part.strip())) for part in parts)
        for parts, text in zip(split, restored, strict=True)
    ]


def _carried(model: str, sentences: Sequence[str]) -> re.Pattern[str]:
    with _engine(model).use() as (tokenizer, _):
        unknown = "".join(
            character
            for character in set().union(*sentences)
            if not character.isspace() and tokenizer.unk_token_id in tokenizer(character)["input_ids"]
        )
    words = rf"|[A-Za-zÀ-ÿ]*(?:[{re.escape(unknown)}][A-Za-zÀ-ÿ]*)+" if unknown else ""
    return re.compile(f"({_ADDRESS}{words})")


def _mark(index: int) -> str:
    return f"X{index}X"


def _restored(text: str, parts: list[str]) -> str | None:
    for index in range(1, len(parts), 2):
        if text.count(_mark(index)) != 1:
            return None
        text = text.replace(_mark(index), parts[index])
    return text


def _in_batches(route: Route, sentences: Iterable[str], cancellation: Cancellation) -> dict[str, str]:
    # By length, so that a batch is padded little.
    waiting = sorted({text for text in sentences if any(map(str.isalpha, _MARK.sub("", text)))}, key=_by_length)
    done: dict[str, str] = {}
    for start in range(0, len(waiting), _BATCH):
        cancellation.sleep()
        batch = waiting[start : start + _BATCH]
        with _engine(route.model).use() as (tokenizer, model):
            done.update(zip(batch, _generate(tokenizer, model, route.prompt, batch), strict=True))
    return done


def _by_length(text: str) -> tuple[int, str]:
    return len(text), text


def _generate(tokenizer: Any, model: Any, prompt: str, batch: list[str]) -> list[str]:
    inputs = tokenizer([prompt + sentence for sentence in batch], return_tensors="pt", padding=True)
    most = min(3 * inputs["input_ids"].shape[1] + 20, 512)
    outputs = model.generate(**inputs, max_length=most, do_sample=False, forced_eos_token_id=None)
    texts = [text.strip() for text in tokenizer.batch_decode(outputs, skip_special_tokens=True)]
    for sentence, tokens, text in zip(batch, outputs.tolist(), texts, strict=True):
        if not text or tokenizer.eos_token_id not in tokens[1:]:
            raise BadFile(f"the local model gave no whole translation of {shown(sentence)}; try another, or aws")
    return texts


@cache
def _engine(name: str) -> Engine[tuple[Any, Any]]:
    def load() -> tuple[Any, Any]:
        with extra("text"):
            import sentencepiece  # noqa: F401
            import torch  # noqa: F401 - transformers imports without these, and fails later
            from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        with fetching(name, "translation"):
            return AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)

    return Engine(load)
