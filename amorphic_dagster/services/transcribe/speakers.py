"""Who said each phrase: a voice embedding of each, then clustering."""

from collections.abc import Sequence
from importlib.metadata import distribution

import numpy as np
from numpy.typing import NDArray

from amorphic_dagster.services.engines import extra
from amorphic_dagster.services.transcribe.audio import RATE, Samples
from amorphic_dagster.services.transcribe.words import Word, runs

PAUSE_SECONDS = 0.4
# A shorter phrase says too little of its voice to found a speaker. It joins the nearest one.
TELLING_SECONDS = 1.5
# Cosine distances within which two phrases, and the steadier means of two groups of them, are of one voice.
SAME_PHRASES, SAME_MEANS = 0.25, 0.15
MOST_CLUSTERED = 2000  # clustering takes memory by the square
# What the encoder was trained on: windows of 160 frames of 10 ms, 40 mel bands, and speech at -30 dBFS or louder.
_WINDOW, _HOP, _FFT, _BANDS, _LEAST_RMS = 160, 160, 400, 40, 10 ** (-30 / 20)


def phrases(words: Sequence[Word]) -> list[list[Word]]:
    """The speaker may change after a sentence or a pause."""
    return list(runs(words, lambda run, word: not run[-1].ends_sentence and word.start - run[-1].end < PAUSE_SECONDS))


class VoiceEncoder:
    """Resemblyzer's GE2E network. Only its weights are read, as importing it would compile librosa's routines."""

    def __init__(self) -> None:
        with extra("speech"):
            import torch
            from faster_whisper.feature_extractor import FeatureExtractor

            weights = str(distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt"))
        state = torch.load(weights, map_location="cpu", weights_only=True)["model_state"]
        self._lstm, self._linear = torch.nn.LSTM(_BANDS, 256, 3, batch_first=True), torch.nn.Linear(256, 256)
        layers = torch.nn.ModuleDict({"lstm": self._lstm, "linear": self._linear})
        layers.load_state_dict({name: state[name] for name in layers.state_dict()})
        self._mel = torch.from_numpy(FeatureExtractor.get_mel_filters(RATE, _FFT, _BANDS)).float()

    def embed(self, samples: Samples, start: float, end: float) -> Samples:
        """A unit vector for the voice between two times."""
        import torch

        clip = samples[int(start * RATE) : int(end * RATE)]
        clip = np.pad(clip, (0, max(_FFT - len(clip), 0)))
        gain = max(_LEAST_RMS / max(float(np.sqrt(np.mean(np.square(clip)))), 1e-6), 1)
        with torch.inference_mode():
            window = torch.hann_window(_FFT)
            spectrum = torch.stft(torch.from_numpy(clip * gain), _FFT, _HOP, window=window, return_complex=True)
            frames = (self._mel @ spectrum.abs().square()).T
            spare = max(len(frames) - _WINDOW, 0)
            starts = np.linspace(0, spare, 1 + round(spare / (_WINDOW / 2)), dtype=int)
            _, (hidden, _) = self._lstm(torch.stack([frames[at : at + _WINDOW] for at in starts]))
            each = torch.nn.functional.normalize(self._linear(hidden[-1]).relu())
            return torch.nn.functional.normalize(each.mean(0), dim=0).numpy()


def cluster(voices: Sequence[Samples], seconds: Sequence[float], most: int) -> list[int]:
    """A speaker's number for each voice."""
    telling = np.flatnonzero(np.array(seconds) >= TELLING_SECONDS)
    if not len(telling):
        telling = np.argsort(seconds)[-1:]
    every = np.array(voices)
    sample = every[telling[np.linspace(0, len(telling) - 1, min(len(telling), MOST_CLUSTERED), dtype=int)]]
    groups = _groups(sample, SAME_PHRASES)
    groups = _groups(_means(sample, groups), SAME_MEANS)[groups]
    # In a long recording, a few odd phrases (a cough, two at once) are no speaker.
    sizes = np.bincount(groups)
    largest = [group for group in np.argsort(-sizes)[:most] if sizes[group] >= min(len(sample) / 100, sizes.max())]
    return (every @ _means(sample, groups)[largest].T).argmax(axis=1).tolist()


def _groups(vectors: Samples, distance: float) -> NDArray[np.intp]:
    """The group of each vector, counting from 0."""
    with extra("speech"):
        from scipy.cluster.hierarchy import fcluster, linkage

    if len(vectors) == 1:
        return np.zeros(1, np.intp)
    return fcluster(linkage(vectors, "average", "cosine"), distance, "distance") - 1


def _means(vectors: Samples, groups: NDArray[np.intp]) -> Samples:
    means = np.array([vectors[groups == group].mean(axis=0) for group in range(groups.max() + 1)])
    return means / np.linalg.norm(means, axis=1, keepdims=True)
