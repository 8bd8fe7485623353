"""Finds the separator and the header of a CSV or TSV file."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from amorphic_dagster.errors import BadFile, shown
from amorphic_dagster.formats.headers import bind_names, match_names
from amorphic_dagster.spec.dataset import Dataset

SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*')


@dataclass(frozen=True)
class Layout:
    delimiter: str
    columns: list[str | None]  # what each field of a row holds
    names: list[str]
    lines_before_data: int
    padded: bool = False  # a space follows every separator


@dataclass(frozen=True)
class _Record:
    fields: list[str]
    first_line: int
    last_line: int

    @property
    def filled(self) -> int:
        return sum(1 for field in self.fields if field.strip())


def find_layout(lines: list[str], dataset: Dataset, supplied: Collection[str]) -> Layout:
    """The dataset's own column names tell which separator and which of the first `lines` are right."""
    if not any(line.strip() for line in lines):
        raise BadFile("the file is empty")
    separators = dataset.delimiter or ("\t" + SEPARATORS if dataset.file_type == "tsv" else SEPARATORS)
    if named := _SEPARATOR_LINE.fullmatch(lines[0]):
        separators, lines = named[1], ["\n", *lines[1:]]
    if not dataset.has_header:
        return _by_position(lines, separators, dataset, skipped=1 if named else 0)
    best: tuple[int, str, _Record, list[_Record]] | None = None
    for delimiter in separators:
        above: list[_Record] = []
        for record in _records(lines, delimiter):
            score = len(set(match_names(record.fields, dataset)) - {None})
            if best is None or (score, -record.first_line) > (best[0], -best[2].first_line):
                best = (score, delimiter, record, list(above))
            if score >= len(dataset.columns):
                break
            above.append(record)
    if best is None or best[0] == 0:
        first = next(line for line in lines if line.strip())
        raise BadFile(
            f"no line names the columns of {dataset.ref} (the first is {shown(first.strip())}); "
            "if the file has no header, set `has_header: false`"
        )
    _, delimiter, header, above = best
    try:
        columns = bind_names(header.fields, dataset, supplied)
    except BadFile as error:
        raise BadFile(f"header (line {header.first_line}): {error}") from None
    for record in above:
        if len(record.fields) == len(header.fields) and _is_no_title(record, header):
            raise BadFile(
                f"line {record.first_line} is above the header (line {header.first_line}) and may be a row of data; "
                "remove it, or move it below the header"
            )
    padded = len(columns) > 1 and delimiter != " " and _is_padded(lines[header.first_line - 1], delimiter)
    return Layout(delimiter, columns, header.fields, header.last_line, padded)


def _is_no_title(record: _Record, header: _Record) -> bool:
    return record.filled == header.filled or record.filled > max(2, header.filled // 2)


def _is_padded(line: str, delimiter: str) -> bool:
    return all(field.startswith(" ") for field in line.rstrip().rstrip(delimiter).split(delimiter)[1:])


def _records(lines: list[str], delimiter: str) -> Iterator[_Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    start = 1
    for fields in reader:
        record = _Record(fields, start, reader.line_num)
        start = reader.line_num + 1
        if record.filled:
            yield record


def _by_position(lines: list[str], separators: str, dataset: Dataset, skipped: int) -> Layout:
    names = [column.name for column in dataset.columns]
    first = {delimiter: next(_records(lines, delimiter), _Record([], 0, 0)) for delimiter in separators}
    fitting = [delimiter for delimiter, record in first.items() if len(record.fields) == len(names)]
    if len(fitting) > 1 and len(names) > 1:
        raise BadFile(f"both {shown(fitting[0])} and {shown(fitting[1])} split the first row; set `delimiter`")
    delimiter = fitting[0] if fitting and len(names) > 1 else separators[0]
    if match_names(first[delimiter].fields, dataset) == names:
        raise BadFile(f"line {first[delimiter].first_line} is a header, and {dataset.ref} has `has_header: false`")
    return Layout(delimiter, list(names), names, skipped)
