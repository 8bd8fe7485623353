"""The files that a user means."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from amorphic_dagster.errors import UsageError, suggest
from amorphic_dagster.lake.ledger.files import Version


def choose(among: list[Version], names: Sequence[str], partition: Mapping[str, str], where: str) -> list[Version]:
    """Each name is a file's name or id or, failing that, a glob. One that matches nothing is an error."""
    among = [version for version in among if partition.items() <= version.partition_values.items()]
    if partition and not among:
        raise UsageError(f"no file in {where} was uploaded with that --partition; values in rows do not choose files")
    by_name: dict[str, list[Version]] = {}
    for version in among:
        for key in {version.name, version.label, version.id, version.file_id}:
            by_name.setdefault(key, []).append(version)
    chosen: set[Version] = set()
    for name in names:
        found = by_name.get(name) or [version for version in among if fnmatchcase(version.label, name)]
        if not found:
            raise UsageError(f"there is no file '{name}' in {where}; {suggest(name, {v.label for v in among[-1000:]})}")
        chosen.update(found)
    return sorted(chosen, key=lambda version: version.arrival)
