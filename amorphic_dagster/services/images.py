"""Opens a JPG or PNG that nobody has vouched for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from amorphic_dagster.errors import BadFile

LONGEST_SIDE = 10_000  # Textract's limit, kept on every backend so that a file fares the same on each


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as stored, from the header alone. Raises `BadFile` past the limit."""
    with _opened(path) as image:
        return image.size


def open_image(path: Path) -> Image.Image:
    """In RGB, turned as its EXIF says, and on white where it is transparent. Raises `BadFile`."""
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):  # converting 16 bits would clip them, not scale them
            image = image.point(lambda value: value / 257).convert("L")
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as stream:
        if not (start := stream.read(4)):
            raise BadFile("the file is empty")
        stream.seek(0)
        # Not `Image.open`, whose own limit warns of or refuses a large image before we can say how large it is.
        reader = PngImagePlugin.PngImageFile if start == b"\x89PNG" else JpegImagePlugin.JpegImageFile
        try:
            image = reader(stream)
            if max(image.size) > LONGEST_SIDE:
                size = f"{image.width:,} by {image.height:,} pixels"
                raise BadFile(f"the image is too large: {size}; scale it to at most {LONGEST_SIDE:,} a side")
            yield image
        except (OSError, SyntaxError, ValueError) as error:
            raise BadFile(f"not a JPG or PNG that can be read, as it is corrupt or of another type: {error}") from None
