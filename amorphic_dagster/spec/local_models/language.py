"""The local models for text."""

from amorphic_dagster.spec.model import Model


class LanguageModels(Model):
    pass
