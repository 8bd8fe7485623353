"""Form fields, known by colons, tick boxes, and where labels and values stand."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from amorphic_dagster.services.textract import Box, Cell, FormField, Line, Table, Word
from amorphic_dagster.services.textract.boxes import (
    around,
    confidence_of,
    gap,
    height,
    holds,
    in_rows,
    is_number,
    is_right_to_left,
    line_of,
    text_of,
)

_MOST_WORDS_OF_A_KEY = 6
_MOST_LINES_OF_A_VALUE = 6
_JOINED_TO_ITS_VALUE = re.compile(r"(.*[^\W\d]\.?:)([^/\\:].*)")

Pair = tuple[Sequence[Word], Sequence[Word]]


def find_fields(
    lines: Sequence[Line], ticks: Sequence[Word], tables: Sequence[Table], boxes: Sequence[Cell], aspect: float
) -> list[FormField]:
    """`ticks` are the tick boxes, and `boxes` the ruled cells that belong to no table."""

    def is_tabled(word: Word) -> bool:
        return any(holds(table["box"], word["box"]) for table in tables)

    loose = [line for line in lines if not is_tabled(line)]
    free = _FreeLines([part for line in loose for part in _split_at_keys(line)], aspect)
    # A whole field may stand in one cell.
    whole = (line for line in lines if 0 < _key_length(line) < len(line["words"]) and is_tabled(line))
    tabled = _FreeLines([part for line in whole for part in _split_at_keys(line)], aspect)
    pairs = [
        *free.ticked([tick for tick in ticks if not is_tabled(tick)]),
        *free.with_colons(),
        *(pair for pair in tabled.with_colons() if pair[1]),
        *free.boxed(boxes),
        *free.beside_numbers(),
        *(pair for table in tables for pair in _in_table(table)),
    ]
    return sorted((_field(*pair) for pair in pairs), key=lambda field: (field["box"][1], field["box"][0]))


def _field(key: Sequence[Word], value: Sequence[Word]) -> FormField:
    words = [*key, *value]
    return {
        "key": text_of(key),
        "value": text_of(value).strip("_ "),
        "box": around(word["box"] for word in words),
        "confidence": confidence_of(words),
    }


def _is_label(words: Sequence[Word]) -> bool:
    text = text_of(words)
    return len(text.split()) <= _MOST_WORDS_OF_A_KEY and any(map(str.isalpha, text))


def _key_length(line: Line) -> int:
    """How many of its first words are a key that ends with a colon or a number sign."""
    length = next((at + 1 for at, word in enumerate(line["words"]) if word["text"].endswith((":", "#"))), 0)
    return length if _is_label(line["words"][:length]) else 0


def _split_at_keys(line: Line) -> list[Line]:
    """`Phone: 555 0100 Fax:555 0101` is two fields. A later key starts after a number, or else is one word."""
    words: list[Word] = []
    for word in line["words"]:
        match = _JOINED_TO_ITS_VALUE.fullmatch(word["text"])
        if words and word["text"].startswith(":") and len(word["text"]) > 1:
            words += [{**word, "text": ":"}, {**word, "text": word["text"][1:]}]
        else:
            words += [{**word, "text": text} for text in match.groups()] if match else [word]
    colons = [at for at, word in enumerate(words) if word["text"].endswith(":")]
    starts = [0]
    for before, at in pairwise(colons):
        numbers = [place for place in range(before + 1, at) if any(map(str.isdigit, words[place]["text"]))]
        start = numbers[-1] + 1 if numbers else at
        if _is_label(words[start : at + 1]) and not words[start]["text"].islower():
            starts.append(start)
    return [line_of(words[start:end]) for start, end in pairwise([*starts, len(words)])]


def _in_table(table: Table) -> Iterator[Pair]:
    """Two rows or two columns are labels and values. So is a row that holds only a label and its total."""
    if table["rows"] == 2 and table["columns"] > 2:
        heads = {cell["column"]: cell for cell in table["cells"] if cell["row"] == 1 and _is_label([cell])}
        yield from (([heads[c["column"]]], [c]) for c in table["cells"] if c["row"] == 2 and c["column"] in heads)
        return
    last = [cell["text"] for cell in table["cells"] if cell["column"] == 2]
    if table["columns"] == 2 and len(last) > 2 and not is_number(last[0]) and all(map(is_number, last[1:])):
        return  # a list under its headings
    for _, row in groupby(table["cells"], lambda cell: cell["row"]):
        cells = list(row)
        filled = [cell for cell in cells if cell["text"]]
        if len(cells) == 2 and _is_label(cells[:1]):
            yield cells[:1], cells[1:]
        elif len(filled) == 2 and _is_label(filled[:1]) and is_number(filled[1]["text"]) and filled[1] is cells[-1]:
            yield filled[:1], filled[1:]
        else:
            for key, value in pairwise(cells):
                if key["text"].endswith(":") and _is_label([key]) and not value["text"].endswith(":"):
                    yield [key], [value]


class _FreeLines:
    """The lines that no field has taken yet."""

    def __init__(self, lines: list[Line], aspect: float) -> None:
        self._rows, self._aspect = in_rows(lines), aspect
        self._taken: set[int] = set()

    def ticked(self, ticks: Sequence[Word]) -> Iterator[Pair]:
        for tick in ticks:
            box = tick["box"]
            band = [0, box[1] - height(box) / 4, 1, box[3] + height(box) / 4]
            near = [line for line in self._within(band) if gap(box, line["box"]) * self._aspect < 3 * height(box)]
            if near:
                label = min(near, key=lambda line: (line["box"][2] < box[2], gap(box, line["box"])))
                yield self._take(label), [tick]

    def with_colons(self) -> Iterator[Pair]:
        for number, row in enumerate(self._rows):
            for at, line in enumerate(row):
                if id(line) in self._taken or not (length := _key_length(line)):
                    continue
                self._take(line)
                after = row[:at][-1:] if is_right_to_left(line["text"]) else row[at + 1 : at + 2]
                value = line["words"][length:] or self._beside(line, after) or self._below(line, number)
                yield line["words"][:length], value

    def boxed(self, boxes: Sequence[Cell]) -> Iterator[Pair]:
        """A label at the top of a ruled box, and what is written under it."""
        for box in boxes:
            rows = in_rows(self._within(box["box"]))
            if len(rows) == 2 and len(rows[0]) == 1 and _is_label(rows[0]):
                yield self._take(*rows[0]), self._take(*rows[1])

    def beside_numbers(self) -> Iterator[Pair]:
        for row in self._rows:
            for key, value in pairwise(row):
                free = not self._taken & {id(key), id(value)}
                if free and _is_label([key]) and is_number(value["text"]) and self._is_near(key, value, 15):
                    yield self._take(key), self._take(value)

    def _beside(self, key: Line, after: list[Line]) -> list[Word]:
        return self._take(*after) if after and self._is_value(after[0]) and self._is_near(key, after[0], 20) else []

    def _below(self, key: Line, number: int) -> list[Word]:
        """The lines that follow closely, and start where the key does."""
        value: list[Word] = []
        last = key["box"]
        for row in self._rows[number + 1 : number + 1 + 2 * _MOST_LINES_OF_A_VALUE]:
            for line in row:
                box = line["box"]
                if gap(box, key["box"]) > 0:
                    continue
                aligned = abs(box[0] - key["box"][0]) * self._aspect < 2 * height(box)
                if not (aligned and self._is_value(line)) or box[1] - last[3] > 0.8 * height(box):
                    return value
                value, last = value + self._take(line), box
        return value

    def _is_value(self, line: Line) -> bool:
        return id(line) not in self._taken and not _key_length(line)

    def _is_near(self, key: Line, value: Line, heights: float) -> bool:
        return gap(key["box"], value["box"]) * self._aspect < heights * height(key["box"])

    def _within(self, box: Box) -> list[Line]:
        return [line for row in self._rows for line in row if id(line) not in self._taken and holds(box, line["box"])]

    def _take(self, *lines: Line) -> list[Word]:
        self._taken.update(map(id, lines))
        return [word for line in lines for word in line["words"]]
