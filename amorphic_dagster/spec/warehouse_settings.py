"""Where warehouse datasets are published."""

from typing import ClassVar

from amorphic_dagster.spec.model import Model


class WarehouseSettings(Model):
    TEMPLATED: ClassVar[tuple[str, ...]] = ()
