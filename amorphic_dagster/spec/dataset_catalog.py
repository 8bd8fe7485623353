"""The keys of a dataset that describe it in the catalog."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from amorphic_dagster.errors import UsageError
from amorphic_dagster.spec.model import Model, Texts, choice

ConnectionType = Literal["api", "jdbc", "s3", "ext_api", "email"]
_METRICS_FLAG = "IsMetricsCollectionEnabled"


def _metrics_flag(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    if others := sorted(set(value) - {_METRICS_FLAG}):
        raise ValueError(f"'{others[0]}' is an unknown key; did you mean '{_METRICS_FLAG}'?")
    return value.get(_METRICS_FLAG, False)


class CatalogKeys(Model):
    ALIASES: ClassVar[Mapping[str, str]] = {
        "DatasetDescription": "description",
        "DataClassification": "classifications",
        "DatasourceType": "connection_type",
        "IsDataProfilingEnabled": "enable_data_profiling",
        "DataMetricsCollectionOptions": "enable_data_metrics_collection",
        "AreAIServicesEnabled": "enable_ai_services",
        "IsTranslateAIResultsEnabled": "enable_ai_results_translation",
    }

    description: str = ""
    classifications: Texts = ()
    keywords: Texts = ()
    connection_type: Annotated[ConnectionType, choice(ConnectionType, external_api="ext_api")] = "api"
    enable_data_profiling: bool = False
    enable_data_metrics_collection: Annotated[bool, BeforeValidator(_metrics_flag)] = False
    enable_ai_services: bool = False
    enable_ai_results_translation: bool = False

    def refuse_hand_upload(self) -> None:
        if self.connection_type != "api":
            raise UsageError(
                f"this dataset's connection type is {self.connection_type}, so its files come from that source; "
                "to upload by hand, set `connection_type: api`"
            )
