"""The frames of an MP4, through PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.engines import extra

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_HOURS = 6  # Rekognition's limit, kept on every backend


def is_mp4(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(8)[4:] in (b"ftyp", b"moov", b"mdat", b"free")


def video_seconds(path: Path) -> float:
    with _video(path) as stream:
        return _length(stream)


def has_sound(path: Path) -> bool:
    with _video(path) as stream:
        return bool(stream.container.streams.audio)


def frames(path: Path, times: Iterable[float] | None = None) -> Iterator[tuple[float, "Image"]]:
    """What is on screen, upright, at each of these rising times. The default is every whole second."""
    wanted = iter(count() if times is None else times)
    with _video(path) as stream:
        origin, reached = float((stream.start_time or 0) * stream.time_base), 0.0
        due, showing = next(wanted, None), None
        for frame in stream.container.decode(stream):
            while showing and due is not None and due < frame.time - origin:
                yield float(due), _picture(showing)
                due = next(wanted, None)
            if due is None:
                return
            showing, reached = frame, frame.time - origin + float(frame.duration * stream.time_base)
        if showing is None or reached < _length(stream) - 1:
            raise BadFile(f"the video is cut short: its pictures end at {reached:.0f} of {_length(stream):.0f} seconds")
        while due is not None and (times is not None or due < reached or not due):
            yield float(due), _picture(showing)
            due = next(wanted, None)


def _picture(frame: Any) -> "Image":
    return frame.to_image().rotate(frame.rotation, expand=True)


def _length(stream: Any) -> float:
    return float((stream.duration or 0) * stream.time_base)


@contextmanager
def _video(path: Path) -> Iterator[Any]:
    with extra("vision"):
        import av
    try:
        with av.open(str(path), format="mp4", metadata_errors="replace") as container:
            if not container.streams.video:
                raise BadFile("this MP4 has no pictures; for its sound, use a transcribe node")
            if _length(stream := container.streams.video[0]) > MOST_HOURS * 3600:
                raise BadFile(f"a video may last up to {MOST_HOURS} hours; split it")
            yield stream
    except av.FFmpegError as error:
        raise BadFile(f"not an MP4 that can be read, as it is corrupt or cut short: {error.strerror}") from None
