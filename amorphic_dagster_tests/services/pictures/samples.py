"""Small pictures and videos, made on the spot."""

import io
from importlib.util import find_spec

import pytest
from PIL import Image, ImageDraw, ImageFont

from amorphic_dagster.services.calls import ServiceCall


def needs(*modules):
    missing = [name for name in modules if not find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def sign(text, size=(320, 96)):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text((20, 25), text, "black", ImageFont.load_default(36))
    return image


def png(image, **options):
    image.save(content := io.BytesIO(), "PNG", **options)
    return content.getvalue()


def mp4(*images):
    """Each picture for a second, without sound."""
    av = pytest.importorskip("av")
    with av.open(content := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("mpeg4", rate=2)
        stream.width, stream.height = images[0].size
        stream.bit_rate = 2_000_000
        for image in images:
            for _ in range(2):
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return content.getvalue()


def call_for(folder, content, kept=None):
    """`kept` is a dict that stands for the ledger's kept answers."""
    (path := folder / "file").write_bytes(content)
    kept = {} if kept is None else kept

    def once(key, compute):
        if str(key) not in kept:
            kept[str(key)] = compute()
        return kept[str(key)]

    return ServiceCall(path, "a" * 64, once=once)
