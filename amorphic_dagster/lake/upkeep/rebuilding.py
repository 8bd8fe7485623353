"""Making tables afresh from their originals."""

from collections.abc import Callable

from amorphic_dagster.errors import BadFile, listed
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.commits import Author, Staged
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.shapes import shape_of
from amorphic_dagster.lake.staging import Stager, unless_all_set_aside
from amorphic_dagster.spec.dataset import Dataset


def rebuild(
    lake: Lake, dataset: Dataset, versions: list[Version], author: Author, on_file: Callable[[], None] = lambda: None
) -> list[Version]:
    """In one commit, or not at all. The old tables are left for the sweep, as a query may be reading them."""
    staged = rebuilt(lake, dataset, versions, on_file)
    with lake.commit(author) as commit:
        for item in staged:
            commit.rebuild(item)
    return [item.version for item in staged]


def rebuilt(
    lake: Lake, dataset: Dataset, versions: list[Version], on_file: Callable[[], None] = lambda: None
) -> list[Staged]:
    """Raises `BadFile`, naming every file that does not fit today's definition."""
    with lake.ledger.read() as connection:
        shapes = files.shape_columns(connection, {version.shape for version in versions})
    done = []
    for version in versions:
        done.append(_rebuilt(lake, dataset, version, set(shapes.get(str(version.shape), ()))))
        on_file()
    if any(version.rows for version in versions):
        done = unless_all_set_aside(done)
    if refused := [
        f"{item.version.label}: {item.version.error}" for item in done if item.version.status != "completed"
    ]:
        lake.storage.discard(*(place for item in done for place in item.version.derived_locations))
        raise BadFile(
            f"nothing changed, because these files do not fit the definition:\n{listed(refused, 20, chr(10))}"
        )
    return done


def _rebuilt(lake: Lake, dataset: Dataset, version: Version, had: set[str]) -> Staged:
    declared = {column.name.lower(): column.name for column in dataset.table_columns}
    dropped = had - declared.keys()
    added = [name for key, name in declared.items() if had and key not in had]
    bare = Staged(version).but(rows=None, table_location=None, shape=None, rows_set_aside=None, set_aside_location=None)
    # This file loaded before, so a column of it that is not declared was left out, or taken out, on purpose.
    reader = dataset.model_copy(update={"extra_columns": "ignore"}) if had else dataset
    # With a column gone and one new, leaving the new one empty would turn a rename into a loss.
    staged = Stager(lake, reader).stored(bare.version, may_lack=() if dropped else added)
    if staged.version.status == "completed":
        return staged.but(shape=shape_of(dataset))
    if dropped and added:
        hint = f"to drop {listed(sorted(dropped))} and add an empty {listed(added)}, rebuild after each of the two"
        return staged.but(error=f"{staged.version.error}; {hint}")
    return staged
