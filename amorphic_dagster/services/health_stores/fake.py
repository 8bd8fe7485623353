"""For tests: a remote store that takes every file but those named in `refuses`."""

from collections.abc import Collection, Sequence

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.health_stores import Parcel, Receipt
from amorphic_dagster.spec.health import HealthStore


class FakeHealthStores:
    engine = "fake"
    is_remote = True

    def __init__(self, refuses: Collection[str] = ()) -> None:
        self.refuses = refuses
        self.calls: list[list[str]] = []  # the names of each job's files

    def submit(self, store: HealthStore, parcels: Sequence[Parcel], call: ServiceCall) -> dict[str, Receipt]:
        self.calls.append([file.name for parcel in parcels for file in parcel.files])
        taken: Receipt = {"job": f"job-{len(self.calls)}"}
        refused: Receipt = {**taken, "error": "the fake store refused it", "blame": "file"}
        return {p.key: refused if any(file.name in self.refuses for file in p.files) else taken for p in parcels}
