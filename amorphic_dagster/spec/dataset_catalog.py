"""The keys of a dataset that describe it in the catalog."""

from collections.abc import Mapping
from typing import ClassVar

from amorphic_dagster.spec.model import Model, Texts


class CatalogKeys(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {
        "DatasetDescription": "description",
        "DataClassification": "classifications",
    }
    NO_EFFECT: ClassVar[tuple[str, ...]] = (
        "ConnectionType",
        "DatasourceType",
        "IsDataProfilingEnabled",
        "DataMetricsCollectionOptions",
    )

    description: str = ""
    classifications: Texts = ()
    keywords: Texts = ()
