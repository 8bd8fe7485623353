"""The local models for text."""

from amorphic_dagster.spec.model import Model, Texts

_INTO_ENGLISH = ("ar", "de", "es", "fr", "it", "nl", "ru", "zh")


class LanguageModels(Model):
    entities: str = "dslim/bert-base-NER"
    # The first that has a pair of languages translates it.
    translation: Texts = ("google-t5/t5-small", *(f"Helsinki-NLP/opus-mt-{code}-en" for code in _INTO_ENGLISH))
