"""The local backend, in which a store is its table."""

from collections.abc import Sequence

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.health_stores import Parcel, Receipt
from amorphic_dagster.spec.health import HealthStore


class LocalHealthStores:
    engine = "local"
    is_remote = False

    def submit(self, store: HealthStore, parcels: Sequence[Parcel], call: ServiceCall) -> dict[str, Receipt]:
        return {parcel.key: {} for parcel in parcels}
