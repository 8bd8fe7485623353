"""The keys of amorphic.yaml that say which language model to use."""

from amorphic_dagster.spec.model import Model


class LlmSettings(Model):
    pass
