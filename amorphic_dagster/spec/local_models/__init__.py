"""`local_models` in amorphic.yaml: the model that each local engine loads."""

from amorphic_dagster.spec.local_models.language import LanguageModels
from amorphic_dagster.spec.local_models.speech import SpeechModels
from amorphic_dagster.spec.local_models.vision import VisionModels


class LocalModels(VisionModels, LanguageModels, SpeechModels):
    pass
