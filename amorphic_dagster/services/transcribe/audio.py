"""Reads a recording a piece at a time, so that its length does not matter."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.engines import extra

Samples = NDArray[np.float32]
RATE = 16_000
PIECE_SECONDS = 300
MOST_DAMAGED_BYTES = 2048  # a frame or two, such as the last of a recording that was cut
# By FFmpeg's names. It would also open playlists, which name other files and hosts.
_FORMATS = {"mp3": "mp3", "wav": "wav", "mov": "mp4"}


@dataclass(frozen=True)
class Recording:
    format: str  # mp3, wav or mp4, by content
    seconds: float


def probe(path: Path) -> Recording:
    with _opened(path) as container:
        if next(_frames(container), None) is None:
            raise BadFile("it holds no audio samples")
        return Recording(_FORMATS[container.format.name.partition(",")[0]], (container.duration or 0) / 1e6)


def pieces(path: Path, seconds: float = PIECE_SECONDS) -> Generator[tuple[float, Samples], None, None]:
    """Mono samples with the time at which they start. Each piece ends at a quiet moment, so as to cut no word."""
    held: list[Samples] = []
    count = given = 0
    for block in _blocks(path):
        held.append(block)
        count += len(block)
        if count >= seconds * RATE:
            samples = np.concatenate(held)
            cut = _quietest_near_end(samples)
            yield given / RATE, samples[:cut]
            held, count, given = [samples[cut:]], count - cut, given + cut
    if not held:
        raise BadFile("it holds no audio samples")
    yield given / RATE, np.concatenate(held)


def _quietest_near_end(samples: Samples) -> int:
    window = RATE // 4
    count = max(len(samples) // 5 // window, 1)
    start = len(samples) - count * window
    energy = np.square(samples[start:]).reshape(count, window).sum(axis=1)
    return start + int(energy.argmin()) * window + window // 2


def _blocks(path: Path) -> Iterator[Samples]:
    with _opened(path) as container:
        import av

        resampler, layout = None, None
        for frame in chain(_frames(container), [None]):
            now = frame and (frame.format.name, frame.layout.name, frame.rate)
            if now != layout:  # an MP3 joined from several may change its rate midway
                if resampler:
                    yield from (out.to_ndarray()[0] / np.float32(32768) for out in resampler.resample(None))
                resampler, layout = av.AudioResampler("s16", "mono", RATE), now
            if frame and resampler:
                yield from (out.to_ndarray()[0] / np.float32(32768) for out in resampler.resample(frame))


def _frames(container: Any) -> Iterator[Any]:
    """Tags between the frames of an MP3 are passed over. Real damage fails the file, as words would be missing."""
    import av

    damaged = 0
    for packet in container.demux(audio=0):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            damaged += 0 if bytes(packet).startswith((b"ID3", b"TAG", b"APETAGEX")) else packet.size
            if damaged > MOST_DAMAGED_BYTES:
                raise


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with extra("speech"):
        import av

    if not path.stat().st_size:
        raise BadFile("it is empty")
    options = {"format_whitelist": ",".join(_FORMATS)}
    try:
        with av.open(str(path), container_options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise BadFile("it has no audio track")
            yield container
    except av.FFmpegError as error:
        raise BadFile(f"it is damaged, encrypted, or not MP3, WAV or MP4 audio: {error.strerror}") from None
