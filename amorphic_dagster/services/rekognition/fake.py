"""A stand-in for tests, which needs no engine and no account."""

from collections.abc import Mapping, Sequence

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.images import image_size
from amorphic_dagster.services.rekognition import Detection, detection, during
from amorphic_dagster.services.rekognition.videos import is_mp4

_OF_THE_WHOLE = ("Labels", "ContentModeration")


class FakeRekognition:
    """Finds these names, by feature, in every picture and at the start of every video. `calls` lists what was asked."""

    engine = "fake"

    def __init__(self, names: Mapping[str, Sequence[str]] | None = None) -> None:
        self._names = {"Text": ["Fake text"], "Labels": ["Fake label"]} if names is None else names
        self.calls: list[tuple[str, ...]] = []

    def detect(self, call: ServiceCall, features: Sequence[str]) -> dict[str, list[Detection]]:
        self.calls.append(tuple(features))
        if not (is_video := is_mp4(call.path)):
            image_size(call.path)

        def found(feature: str, name: str) -> Detection:
            item = detection(name, 1.0, None if feature in _OF_THE_WHOLE else [0.0, 0.0, 1.0, 1.0])
            return during(item, 0.0, 0.0) if is_video else item

        return {feature: [found(feature, name) for name in self._names.get(feature, ())] for feature in features}
