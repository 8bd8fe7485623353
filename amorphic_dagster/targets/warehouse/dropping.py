"""Takes a dataset's table out of the warehouse."""

from collections.abc import Iterable

from amorphic_dagster.errors import UsageError, listed
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files, schema
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.targets import warehouse_notes
from amorphic_dagster.targets.publisher import note_key
from amorphic_dagster.targets.warehouse import DESTINATION
from amorphic_dagster.targets.warehouse.connecting import Warehouse, warehouse_of
from amorphic_dagster.targets.warehouse.exports import discard_export
from amorphic_dagster.targets.warehouse.session import Place, Session
from amorphic_dagster.targets.warehouse_notes import noted_tenant


def stays_dropped(lake: Lake, dataset: Dataset) -> bool:
    """A process that still has the definition of a deleted dataset must not bring its table back."""
    if noted_tenant(lake, dataset.key) != warehouse_notes.DROPPED:
        return False
    with lake.ledger.read() as connection:
        return not files.totals(connection, dataset.key).files


def note_tenant(warehouse: Warehouse, dataset: Dataset, tenant: str) -> None:
    """When a domain changes hands, its rows leave the earlier tenant's database."""
    if (earlier := noted_tenant(warehouse.lake, dataset.key)) == tenant:
        return
    if earlier and (place := warehouse.place_of(dataset.key, earlier)) != warehouse.place(dataset):
        _drop(warehouse, place, force=False)
    warehouse_notes.note(warehouse.lake, dataset.key, tenant)


def drop_tables(lake: Lake, keys: Iterable[str], force: bool, for_good: bool = True) -> list[str]:
    """Drops none if a view depends on one, unless forced. Returns the views that went or are now broken."""
    tenants = {key: tenant for key in keys if (tenant := noted_tenant(lake, key))}
    if not tenants:
        return []
    warehouse, views = warehouse_of(lake), []
    places = {key: warehouse.place_of(key, tenant) for key, tenant in tenants.items()}
    for place in places.values():
        with warehouse.connect(place, "read") as session:
            views += _views_lost(session, force) if _is_ours(lake, session) else []
    for key, place in places.items():
        with lake.ledger.write() as connection:  # should its target return, it is behind
            connection.execute(schema.positions.delete().filter_by(key=note_key(key, DESTINATION)))
        _drop(warehouse, place, force)
        if for_good:
            discard_export(lake, key)
            warehouse_notes.note(lake, key, warehouse_notes.DROPPED)
    return views


def _drop(warehouse: Warehouse, place: Place, force: bool) -> None:
    with warehouse.connect(place) as session:
        session.lock()
        if _is_ours(warehouse.lake, session):
            _views_lost(session, force)
            session.drop()
            session.scrub()


def _is_ours(lake: Lake, session: Session) -> bool:
    found = session.find()
    return bool(found and found.position and found.position.lake == lake.id)


def _views_lost(session: Session, force: bool) -> list[str]:
    if (views := session.dependent_views()) and not force:
        raise UsageError(
            f"{session.place} was not dropped, as views in the warehouse depend on it: {listed(views)}. "
            "Drop those first, or use --force with `delete-dataset` or `unpublish`"
        )
    return views
