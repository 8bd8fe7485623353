"""Finds personal details in English text, written or transcribed."""

import re
from collections.abc import Iterator

from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.services.comprehend.names import find_names
from amorphic_dagster.services.comprehend.patterns import PII_RULES, WIDE_PII_RULES
from amorphic_dagster.services.comprehend.spans import Span, matches_by_item, merged
from amorphic_dagster.services.engines import model_name
from amorphic_dagster.spec.project import Project

_WORD = re.compile(r"[^\W\d_]{2,}")
_TYPES = {"PERSON": "NAME", "LOCATION": "ADDRESS"}
_LONG_NUMBER = 7  # digits or words


class PiiFinder:
    def __init__(self, project: Project) -> None:
        self.model = model_name(project, "entities")

    def spans(self, text: str, cancellation: Cancellation | None = None, wide: bool = True) -> list[Span]:
        """`(begin, end, type, score)`, in order and apart. The score is None where a rule found it.

        Types are those of Amazon Comprehend, and NUMBER for one of no known kind. `wide` is for redaction: it takes
        every number of three digits or two words, and whatever may be a name.
        """
        cancellation = cancellation or Cancellation()
        named = find_names(self.model, text, cancellation, lower_case=True)
        found = [*matches_by_item(text, PII_RULES)]
        found += (span._replace(type=_TYPES[span.type]) for span in named if span.type in _TYPES)
        doubtful = matches_by_item(text, WIDE_PII_RULES if wide else WIDE_PII_RULES[:1])
        found += (span for span in doubtful if wide or _is_long_number(text[span.begin : span.end]))
        return merged([*found, *_repeated_names(text, found, wide)])


def _is_long_number(number: str) -> bool:
    """As an account's or a telephone's is, and an amount or a row of measurements is not."""
    digits = 0 if re.search(r"\d\d[,./]|[,./]\d\d", number) else sum(map(str.isdigit, number))
    return digits + len(_WORD.findall(number)) >= _LONG_NUMBER


def _repeated_names(text: str, found: list[Span], any_case: bool) -> Iterator[Span]:
    """A name that was found once is a name wherever it stands."""
    form = str.casefold if any_case else str
    names = {form(word) for span in found if span.type == "NAME" for word in _WORD.findall(text, span.begin, span.end)}
    return (Span(*word.span(), "NAME") for word in _WORD.finditer(text) if form(word[0]) in names)
