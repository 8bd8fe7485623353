"""A definition for a sample, proved by loading the sample with it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from amorphic_dagster.errors import BadFile, listed, shown
from amorphic_dagster.formats.cells import check_column
from amorphic_dagster.formats.grid_rows import TotalLine
from amorphic_dagster.formats.headers import loosely
from amorphic_dagster.formats.inference.column_guess import TEXT, ColumnGuess
from amorphic_dagster.formats.inference.outline import Outline, outline_of
from amorphic_dagster.formats.readers import open_source
from amorphic_dagster.formats.survey import survey
from amorphic_dagster.spec.dataset import MOST_COLUMNS, Dataset
from amorphic_dagster.spec.dataset_reading import GRID_TYPES, TABULAR_TYPES

T = TypeVar("T")
_LONGEST_NAME = 110  # leaves room to number a name that repeats


def identifier(text: str, fallback: str) -> str:
    """`Order ID` and `OrderID` become `order_id`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)).casefold()
    name = re.sub(r"[^a-z0-9]+", "_", letters).strip("_")
    return (name if name[:1].isalpha() else f"{fallback}_{name}".rstrip("_"))[:_LONGEST_NAME]


@dataclass
class Proposal:
    path: Path
    keys: dict[str, Any]  # all of the definition but its columns
    types: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def definition(self) -> dict[str, Any]:
        columns = [{"name": name, "type": kind} for name, kind in self.types.items()]
        return self.keys | ({"columns": columns} if columns else {})

    def dataset(self, **changes: Any) -> Dataset:
        return Dataset.model_validate(self.definition | changes)

    def prove(self, **changes: Any) -> None:
        dataset = self.dataset(**changes)
        source = open_source(self.path, dataset)
        conventions = survey(source, dataset.columns)
        for batch in source.batches():
            for column in dataset.columns:
                for cell in check_column(batch.columns[column.name], column.sql_type, conventions[column.name]).bad:
                    raise BadFile(f"column {column.name}: {shown(cell.value)} {cell.reason}")

    def loads(self, **changes: Any) -> bool:
        try:
            self.prove(**changes)
        except BadFile:
            return False
        return True


def propose(path: Path, given: dict[str, Any], all_text: bool = False, header_row: int | None = None) -> Proposal:
    """`given` holds the name, the domain, the file type and any reading keys that the user has chosen."""
    proposal = Proposal(path, dict(given))
    if given["file_type"] not in TABULAR_TYPES:
        return proposal
    outline = outline_of(path, proposal.dataset(), header_row)
    proposal.keys |= outline.keys
    if outline.sheets_left_out:
        proposal.notes.append(f"the sheet {listed(map(shown, outline.sheets_left_out))} holds no table and is left out")
    if "has_header" in outline.keys:
        proposal.notes.append("the first row looks like data, so the columns are numbered; rename them")
    if outline.titles:
        proposal.notes.append(f"the rows above the header in row {outline.header_line} are left out as a title")
    guesses = _read_sample(proposal, outline)
    settled = {} if all_text else _choose_types(proposal, guesses)
    # A setting that suits some columns may not suit others, which the file then settles one by one.
    for keys in filter(None, (settled, *({key: value} for key, value in settled.items()))):
        if proposal.loads(**keys):
            proposal.keys |= keys
            return proposal
    proposal.prove()
    return proposal


def _name_columns(proposal: Proposal, headers: list[str]) -> None:
    if not 0 < len(headers) <= MOST_COLUMNS:
        raise BadFile(f"the file has {len(headers):,} columns, and a dataset has from 1 to {MOST_COLUMNS:,}")
    proposal.types = {}
    for position, header in enumerate(headers, 1):
        name = stem = identifier(header, "column")
        if stem == "column" != header.lower():
            name = stem = f"column_{position}"
        number = 1
        while name in proposal.types:
            number += 1
            name = f"{stem}_{number}"
        proposal.types[name] = TEXT


def _by_name(proposal: Proposal, headers: list[str]) -> None:
    if proposal.keys["file_type"] not in GRID_TYPES:
        # Records of one file may spell a key in several ways.
        headers = list({header.strip().casefold(): header for header in headers}.values())
    _name_columns(proposal, headers)
    times = Counter(map(loosely, headers))
    repeats = Counter(map(str.casefold, headers))
    renamed = {
        name: header
        for name, header in zip(proposal.types, headers, strict=True)
        if repeats[header.casefold()] > 1
        or (name != header.lower() and (loosely(name) != loosely(header) or times[loosely(header)] > 1))
    }
    if renamed:
        proposal.keys["header_names"] = renamed


def _read_sample(proposal: Proposal, outline: Outline) -> dict[str, ColumnGuess]:
    if not proposal.keys.get("has_header", True) and proposal.keys["file_type"] in GRID_TYPES:
        _name_columns(proposal, outline.names)
        return _guess(proposal, outline)
    _by_name(proposal, [name for name in outline.names if name.strip()])
    try:
        return _guess(proposal, outline)
    except BadFile:
        if not outline.header_line or all(outline.names):
            raise
    _by_name(proposal, outline.names)
    proposal.notes.append("a column has no name in the header, so it is numbered; rename it in `header_names` too")
    return _guess(proposal, outline)


def _guess(proposal: Proposal, outline: Outline) -> dict[str, ColumnGuess]:
    skipped = max(outline.header_line, proposal.keys.get("skip_header_row_count", 0))
    source = open_source(proposal.path, proposal.dataset(skip_header_row_count=skipped))
    if outline.stored_types:
        stored = zip(proposal.types, outline.stored_types, strict=False)
        guesses = {name: ColumnGuess.of_stored(kind, source.conventions) for name, kind in stored}
    else:
        file_type = proposal.keys["file_type"]
        guesses = {name: ColumnGuess.of_text(name, source.conventions, file_type) for name in proposal.types}
    try:
        for batch in source.batches():
            for name, guess in guesses.items():
                guess.see(batch.columns[name])
    except TotalLine:
        if "total_rows" in proposal.keys:
            raise
        proposal.keys["total_rows"] = "skip"
        proposal.notes.append("the sample has totals; `total_rows: skip` leaves out a row only if it adds up others")
        return _guess(proposal, outline)
    return guesses


def _choose_types(proposal: Proposal, guesses: dict[str, ColumnGuess]) -> dict[str, str]:
    """Returns the settings that this sample settles and the next file may not."""
    shown_separators = {_only(guess.separators) for guess in guesses.values()} - {None}
    order = _only({_only(guess.orders) for guess in guesses.values()} - {None})
    by_commas = proposal.keys["file_type"] == "csv" and proposal.keys.get("delimiter", ",") == ","
    settled: dict[str, str] = {}
    for name, guess in guesses.items():
        separator = _only(guess.separators) or _only(shown_separators)
        is_assumed = not shown_separators and guess.marks == {"."} and by_commas and not guess.has_whole_numbers
        if is_assumed:
            separator = "."
        kind = guess.type_under(separator)
        if len(guess.separators) > 1 and separator is None:
            kind = TEXT
            proposal.notes.append(f"{name} is text, as its numbers have two readings; give --decimal-separator")
        elif len(guess.orders) > 1 and order is None and not guess.given.date_format:
            kind = TEXT
            proposal.notes.append(f"{name} is text, as its dates may have the day or month first; give --date-format")
        elif kind != TEXT and guess.twins:
            kind = TEXT
            proposal.notes.append(f"{name} is text, as {' and '.join(guess.twins)} would be one number")
        elif kind != TEXT and guess.missing:
            words = listed(map(shown, sorted(guess.missing)))
            proposal.notes.append(f"{name} is text, as it holds {words}; with --null-value it would be {kind}")
            kind = TEXT
        elif kind != TEXT and is_assumed:
            proposal.notes.append(f"{name} has decimal points; if they mark thousands, give --decimal-separator ,")
        proposal.types[name] = kind
        if kind != TEXT and guess.orders and order is not None:
            settled["date_format"] = guess.date_separator.join(("%d", "%m", "%Y") if order else ("%m", "%d", "%Y"))
        if kind != TEXT and guess.separators and separator and ("," in guess.marks or guess.given.doubt_points):
            settled["decimal_separator"] = separator
    return {key: value for key, value in settled.items() if key not in proposal.keys}


def _only(choices: Iterable[T]) -> T | None:
    found = list(choices)
    return found[0] if len(found) == 1 else None
