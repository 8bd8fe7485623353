"""Names what a picture shows, with an image classifier."""

from functools import cache
from typing import TYPE_CHECKING, Any

from amorphic_dagster.services.engines import Engine, extra, fetching
from amorphic_dagster.services.rekognition import Detection, detection

if TYPE_CHECKING:
    from PIL.Image import Image

LEAST_CONFIDENCE = 0.25  # a classifier shares its belief among its classes, so three kinds of cat get a third each
_LONGEST_SIDE = 1024
_MOST_OBLONG = 4  # a processor enlarges the short side, so a thin strip would take gigabytes


@cache
def _classifier(name: str) -> Engine[tuple[Any, Any]]:
    def load() -> tuple[Any, Any]:
        with extra("vision"):
            import torch  # noqa: F401
            from transformers import AutoConfig, AutoImageProcessor, AutoModelForImageClassification

            with fetching(name, "labels"):
                # Any other model would be given a classifier of random weights.
                if "ForImageClassification" not in str(AutoConfig.from_pretrained(name).architectures):
                    raise ValueError("it is not an image classifier")
                return AutoImageProcessor.from_pretrained(name), AutoModelForImageClassification.from_pretrained(name)

    return Engine(load)


def find_labels(image: "Image", model_name: str) -> list[Detection]:
    """The surest first."""
    longest = min(_LONGEST_SIDE, _MOST_OBLONG * min(image.size))
    image = image.resize((min(image.width, longest), min(image.height, longest)))
    with _classifier(model_name).use() as (processor, model):
        import torch

        with torch.inference_mode():
            logits = model(**processor(image, return_tensors="pt")).logits[0]
        each_alone = model.config.problem_type == "multi_label_classification"
        scores = (logits.sigmoid() if each_alone else logits.softmax(-1)).tolist()
    likely = sorted(((score, index) for index, score in enumerate(scores) if score >= LEAST_CONFIDENCE), reverse=True)
    named = ((score, model.config.id2label[index].split(", ")) for score, index in likely)
    return [detection(name[:1].upper() + name[1:], score, aliases=aliases) for score, (name, *aliases) in named]
