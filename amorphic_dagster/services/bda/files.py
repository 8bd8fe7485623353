"""What a file is, by its bytes, and so which modality reads it."""

from pathlib import Path

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.pdfs import is_pdf
from amorphic_dagster.services.rekognition.videos import is_mp4
from amorphic_dagster.spec.nodes.bda import MODALITIES, Configuration, Options, not_configured

_OPENINGS = {b"\x89PNG": "png", b"\xff\xd8": "jpg", b"RIFF": "wav", b"ID3": "mp3", b"\xff": "mp3"}


def file_type(path: Path) -> str:
    with path.open("rb") as stream:
        if not (start := stream.read(4)):
            raise BadFile("the file is empty")
    if found := next((kind for opening, kind in _OPENINGS.items() if start.startswith(opening)), None):
        return found
    if is_mp4(path):
        return "mp4"
    if is_pdf(path):
        return "pdf"
    raise BadFile(f"the file is corrupt, or none of {', '.join(MODALITIES)}; leave such files out with `include`")


def options_for(path: Path, configuration: Configuration) -> Options:
    if not (options := configuration.for_type(kind := file_type(path))):
        raise BadFile(not_configured(kind))
    return options
