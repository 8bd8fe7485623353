"""The local models for documents and pictures."""

from amorphic_dagster.spec.model import Model


class VisionModels(Model):
    pass
