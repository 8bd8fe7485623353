"""Where open tables and grants are published."""

from typing import ClassVar

from amorphic_dagster.spec.model import Model


class CatalogSettings(Model):
    TEMPLATED: ClassVar[tuple[str, ...]] = ()
