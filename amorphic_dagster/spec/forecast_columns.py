"""Which columns play which part in a forecast. A definition names them only where there is a choice."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from amorphic_dagster.errors import UsageError, listed, suggest
from amorphic_dagster.spec.column_types import INTEGER_BITS, TEXTS
from amorphic_dagster.spec.dataset import Column, Dataset
from amorphic_dagster.spec.forecast import Companion, Forecast, Related
from amorphic_dagster.spec.problems import KeyPath

if TYPE_CHECKING:
    from amorphic_dagster.spec.project import Project


class Misfit(UsageError):
    def __init__(self, where: KeyPath, message: str) -> None:
        super().__init__(message)
        self.where = where


@dataclass(frozen=True)
class Roles:
    """The parts that one dataset's columns play."""

    dataset: Dataset
    ids: tuple[Column, ...]
    values: tuple[Column, ...]
    timestamp: Column | None = None
    positions: tuple[int, ...] = ()  # of its ids among those of the source


@dataclass(frozen=True)
class Layout:
    source: Roles
    related: tuple[Roles, ...]
    metadata: Roles | None
    zone: str | None  # if the source's times are instants

    @property
    def timestamp(self) -> Column:
        assert self.source.timestamp
        return self.source.timestamp


@dataclass(frozen=True)
class _Kind:
    name: str
    fits: Callable[[Column], bool]


_TIME = _Kind("date or timestamp", lambda column: column.sql_type.kind in ("date", "timestamp", "timestamptz"))
_NUMBER = _Kind("number", lambda column: column.sql_type.is_number)
_MEASURE = _Kind("number or boolean", lambda column: column.sql_type.is_number or column.type == "boolean")
_TEXT = _Kind("text", lambda column: column.sql_type.kind in TEXTS)
_ANY = _Kind("", lambda _: True)


def layout_of(project: "Project", forecast: Forecast) -> Layout:
    """Raises `Misfit` where the definition and its datasets disagree."""
    source = _source(_table(project, forecast.source, ("source",)), forecast)
    related = tuple(_related(project, source, item, ("related", place)) for place, item in enumerate(forecast.related))
    metadata = _metadata(project, source, forecast.item_metadata) if forecast.item_metadata else None
    kinds = [roles.timestamp.type for roles in (source, *related) if roles.timestamp]
    if forecast.is_subdaily and kinds[0] == "date":
        raise Misfit(("frequency",), f"{source.dataset.ref} has dates and no times of day; use `day` or longer")
    if forecast.timezone and "timestamptz" not in kinds:
        raise Misfit(("timezone",), "this only applies to a timestamptz column; other times are local already")
    zone = forecast.timezone or source.dataset.timezone or "UTC"
    return Layout(source, related, metadata, zone if "timestamptz" in kinds else None)


def _table(project: "Project", reference: str, where: KeyPath) -> Dataset:
    try:
        dataset = project.dataset(reference)
    except UsageError as error:
        raise Misfit(where, str(error)) from None
    if not dataset.columns:
        advice = "make it `materialized`, with `columns`" if dataset.is_view else "declare them"
        raise Misfit(where, f"a forecast needs typed columns, and {dataset.ref} has no `columns`; {advice}")
    return dataset


def _named(dataset: Dataset, name: str, kind: _Kind, where: KeyPath) -> Column:
    for column in dataset.table_columns:
        if column.name.lower() == name.lower():
            if not kind.fits(column):
                raise Misfit(where, f"'{name}' is {column.type}, and this needs a {kind.name} column")
            return column
    names = (column.name for column in dataset.table_columns)
    raise Misfit(where, f"'{name}' is not a column of {dataset.ref}; {suggest(name, names)}")


def _all(dataset: Dataset, kind: _Kind, taken: Iterable[Column | None]) -> tuple[Column, ...]:
    names = {column.name for column in taken if column}
    return tuple(column for column in dataset.table_columns if kind.fits(column) and column.name not in names)


def _one(dataset: Dataset, name: str | None, kind: _Kind, where: KeyPath, taken: Sequence[Column] = ()) -> Column:
    if name:
        return _named(dataset, name, kind, where)
    found = _all(dataset, kind, taken)
    if len(found) == 1:
        return found[0]
    advice = f"set `{where[-1]}` to one of {listed(column.name for column in found)}" if found else "add one"
    raise Misfit(where, f"{dataset.ref} has {len(found) or 'no'} {kind.name} columns; {advice}")


def _source(dataset: Dataset, forecast: Forecast) -> Roles:
    ids = tuple(_named(dataset, name, _ANY, ("ids", place)) for place, name in enumerate(forecast.ids or ()))
    timestamp = _one(dataset, forecast.timestamp, _TIME, ("timestamp",), ids)
    values = () if forecast.aggregate == "count" else (_one(dataset, forecast.value, _NUMBER, ("value",), ids),)
    if forecast.ids is None:
        ids = _all(dataset, _ANY, (timestamp, *values))
        if len(ids) > 1 or not all(map(_TEXT.fits, ids)):
            raise Misfit(
                ("ids",),
                f"set `ids` to the columns that tell one series from another, among {listed(c.name for c in ids)}; "
                "`ids: []` makes one series of all the rows",
            )
    used = [column.name for column in (*ids, timestamp, *values)]
    if repeated := [name for name in used if used.count(name) > 1]:
        raise Misfit(("ids",), f"'{repeated[0]}' is used twice; a column is one id, the timestamp or the value")
    return Roles(dataset, ids, values, timestamp, tuple(range(len(ids))))


def _shared_ids(source: Roles, dataset: Dataset, where: KeyPath) -> dict[int, Column]:
    theirs = {column.name.lower(): column for column in dataset.table_columns}
    shared = {place: theirs[own.name.lower()] for place, own in enumerate(source.ids) if own.name.lower() in theirs}
    for place, column in shared.items():
        kinds = {column.sql_type.kind, source.ids[place].sql_type.kind}
        if len(kinds) > 1 and not kinds <= set(TEXTS) and not kinds <= set(INTEGER_BITS):
            raise Misfit(
                where,
                f"the id '{column.name}' is {column.type} in {dataset.ref} and {source.ids[place].type} in "
                f"{source.dataset.ref}, so no row would match; give both one type",
            )
    return shared


def _measures(
    dataset: Dataset, companion: Companion, kind: _Kind, usual: _Kind, where: KeyPath, taken: Iterable[Column]
) -> tuple[Column, ...]:
    named = tuple(_named(dataset, name, kind, (*where, "columns")) for name in dict.fromkeys(companion.columns))
    if found := named or _all(dataset, usual, taken):
        return found
    raise Misfit(where, f"{dataset.ref} has no other {usual.name} column to use")


def _related(project: "Project", source: Roles, related: Related, where: KeyPath) -> Roles:
    dataset = _table(project, related.dataset, where)
    shared, own = _shared_ids(source, dataset, where), source.values if dataset is source.dataset else ()
    timestamp = _one(dataset, related.timestamp, _TIME, (*where, "timestamp"), list(shared.values()))
    values = _measures(dataset, related, _MEASURE, _MEASURE, where, [*shared.values(), *own])
    if any(column in own for column in values):
        raise Misfit((*where, "columns"), f"'{own[0].name}' is what is forecast; remove it")
    if source.ids and not shared and not related.columns and (texts := _all(dataset, _TEXT, ())):
        raise Misfit(
            where,
            f"{dataset.ref} has none of the ids, so its rows would be averaged over '{texts[0].name}'; name that "
            "column as the id, or list `columns` to use the same values for every series",
        )
    return Roles(dataset, tuple(shared.values()), values, timestamp, tuple(shared))


def _metadata(project: "Project", source: Roles, metadata: Companion) -> Roles:
    where = ("item_metadata",)
    dataset = _table(project, metadata.dataset, where)
    if not (shared := _shared_ids(source, dataset, where)):
        ids = listed(column.name for column in source.ids) or "none"
        raise Misfit(where, f"{dataset.ref} needs a column named as one of the forecast's ids ({ids})")
    values = _measures(dataset, metadata, _ANY, _TEXT, where, shared.values())
    return Roles(dataset, tuple(shared.values()), values, None, tuple(shared))
