"""The keys of amorphic.yaml that say where jobs run, and what they may be given."""

from amorphic_dagster.spec.model import Model


class JobSettings(Model):
    pass
