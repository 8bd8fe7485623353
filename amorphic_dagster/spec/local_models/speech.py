"""The local models for speech."""

from amorphic_dagster.spec.model import Model


class SpeechModels(Model):
    speech: str = "openai/whisper-small"
