"""Refuses the rows of a text file or a sheet that are not data: a second header, and a total at the end."""

import math
import re
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from amorphic_dagster.errors import BadFile, shown
from amorphic_dagster.formats.batches import RawBatch
from amorphic_dagster.formats.cells import check_column
from amorphic_dagster.formats.conventions import Conventions
from amorphic_dagster.formats.headers import NameMatcher
from amorphic_dagster.formats.numbers import readings
from amorphic_dagster.spec.column_types import ColumnType
from amorphic_dagster.spec.dataset import Dataset

_TOTAL = r"(?:(?:grand|sub)[ -]?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|suma|somme|合计|合計|总计"
_IS_LABEL = re.compile(rf"\W*(?:{_TOTAL})\W*", re.IGNORECASE)
_HAS_LABEL = re.compile(rf"\b(?:{_TOTAL})\b", re.IGNORECASE)
_WIDE_NUMBER = ColumnType("double precision")

Read = Callable[[], Iterator[RawBatch]]


class TotalLine(BadFile):
    pass


def data_batches(read: Read, dataset: Dataset, header: list[str], unit: str) -> Iterator[RawBatch]:
    """Each batch is held back until the next is read, so that a total is named before its cells are refused."""
    held, rows = None, 0
    for batch in read():
        if held:
            yield held
        if dataset.has_header:
            _refuse_second_header(batch, dataset, header, unit)
        held, rows = batch, rows + batch.size
    if held is None:
        return
    last = _row(held, held.size - 1)
    if dataset.skip_footer_row_count != 0 and rows > 1 and _is_total(last, rows - 1, read):
        raise TotalLine(
            f"{unit} {(held.lines or [rows])[-1]} looks like a total, not data: {shown(', '.join(last.values()))}; set "
            f"`skip_footer_row_count` to {(dataset.skip_footer_row_count or 0) + 1} to leave it out, or to 0 to load it"
        )
    yield held


def _row(batch: RawBatch, index: int) -> dict[str, str]:
    return {name: (values[index].as_py() or "").strip() for name, values in batch.columns.items()}


def _refuse_second_header(batch: RawBatch, dataset: Dataset, header: list[str], unit: str) -> None:
    """As when files are joined end to end, perhaps with their columns in another order."""
    match = NameMatcher(dataset)
    names = pa.array([*header, *batch.columns], pa.string())
    first = next(iter(batch.columns.values())).cast(pa.string())
    suspects = pc.is_in(_folded(first), _folded(names))
    for index in pc.indices_nonzero(suspects).to_pylist():
        named = set(match(list(_row(batch, index).values()))) - {None}
        if len(named) == len(batch.columns):
            raise BadFile(
                f"{unit} {batch.lines[index] if batch.lines else index + 1} repeats the header; remove it, or upload "
                "the parts as separate files. If it is data, set `has_header: false` and `skip_header_row_count: 1`"
            )


def _folded(text: pa.Array) -> pa.Array:
    return pc.ascii_lower(pc.utf8_trim(text, ' "\ufeff'))


def _is_total(last: dict[str, str], rows_above: int, read: Read) -> bool:
    """A name may be Total, so the word alone is not enough; nor is a sum alone."""
    numbers = {name: found for name, text in last.items() if (found := readings(text))}
    words = [text for name, text in last.items() if text and name not in numbers]
    first = next(iter(last))
    has_exact_label = bool(_IS_LABEL.fullmatch(next(filter(None, last.values()), "")))
    if has_exact_label and not all(last.values()):
        return True
    is_labelled = has_exact_label or (rows_above > 1 and any(map(_HAS_LABEL.search, words)))
    if not numbers or not (is_labelled or (rows_above > 1 and not last[first] and not words)):
        return False
    sums = {(name, point): 0.0 for name, found in numbers.items() for point in found}
    gaps = 0
    for batch in read():
        for name, point in sums:
            values = check_column(batch.columns[name], _WIDE_NUMBER, Conventions(point)).values
            sums[name, point] += pc.sum(values).as_py() or 0
        gaps += pc.sum(pc.equal(batch.columns[first].cast(pa.string()).fill_null(""), "")).as_py()
    # The sums include the last row itself.
    summed = {
        name
        for (name, point), total in sums.items()
        if total and math.isclose(total, 2 * float(numbers[name][point]), rel_tol=1e-9, abs_tol=0.005)
    }
    if is_labelled:
        return bool(summed)
    return summed == set(numbers) and gaps <= 1
