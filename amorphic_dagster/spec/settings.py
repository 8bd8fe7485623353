"""`amorphic.yaml`: where things are kept, and which backends are used."""

import os
from datetime import date
from typing import Annotated, Literal

from pydantic import Field, SecretStr

from amorphic_dagster.spec.catalog_settings import CatalogSettings
from amorphic_dagster.spec.cluster_settings import ClusterSettings
from amorphic_dagster.spec.job_settings import JobSettings
from amorphic_dagster.spec.llm_settings import LlmSettings
from amorphic_dagster.spec.local_models import LocalModels
from amorphic_dagster.spec.mail_settings import Email
from amorphic_dagster.spec.model import Model, StorageRoot, choice, matching
from amorphic_dagster.spec.scanner_settings import ScannerSettings
from amorphic_dagster.spec.warehouse_settings import WarehouseSettings

UI_URL_VARIABLE = "AMORPHIC_UI_URL"  # set by `dev`, which knows its port

BackendName = Literal["local", "aws"]
Backend = Annotated[BackendName, choice(BackendName)]


class Services(Model):
    default: Backend = "local"
    textract: Backend | None = None
    rekognition: Backend | None = None
    translate: Backend | None = None
    comprehend: Backend | None = None
    medical_comprehend: Backend | None = None
    transcribe: Backend | None = None
    medical_transcribe: Backend | None = None
    bda: Backend | None = None
    health_stores: Backend | None = None
    staging: Annotated[str, matching(r"s3://[^/]+(/.*)?", "staging is s3://bucket/prefix")] | None = None
    region: str | None = None
    comprehend_role: str | None = None  # the IAM role with which a topics job reads and writes `staging`

    def backend(self, service: str) -> str:
        return getattr(self, service) or self.default


class Settings(JobSettings, ScannerSettings, LlmSettings, WarehouseSettings, CatalogSettings, ClusterSettings):
    TEMPLATED = (
        *JobSettings.TEMPLATED,
        *LlmSettings.TEMPLATED,
        *WarehouseSettings.TEMPLATED,
        *CatalogSettings.TEMPLATED,
    )

    storage: StorageRoot | None = None
    ledger: SecretStr | None = None
    services: Services = Field(default_factory=Services)
    local_models: LocalModels = Field(default_factory=LocalModels)
    prices: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    email: Email = Field(default_factory=Email)
    ui_url: str = Field(default_factory=lambda: os.environ.get(UI_URL_VARIABLE, "http://127.0.0.1:3000"))
    first_upload_day: date = date(2025, 1, 1)
    landing_settle_seconds: float = Field(default=3, ge=0)
