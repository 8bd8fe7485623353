"""The local models for documents and pictures."""

from amorphic_dagster.spec.model import Model


class VisionModels(Model):
    labels: str = "microsoft/resnet-50"  # any image classifier that transformers can load
