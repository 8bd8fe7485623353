"""Fakes of the services, for your own tests: `build_definitions(..., resources={"textract": FakeTextract()})`."""

from importlib import import_module
from typing import Any

_HOMES = {
    "FakeTextract": "textract",
    "FakeRekognition": "rekognition",
    "FakeTranslate": "translate",
    "FakeComprehend": "comprehend",
    "FakeMedicalComprehend": "medical_comprehend",
    "FakeTranscribe": "transcribe",
    "FakeBda": "bda",
    "FakeLlm": "llm",
    "FakeHealthStores": "health_stores",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"amorphic_dagster.services.{_HOMES[name]}.fake"), name)
