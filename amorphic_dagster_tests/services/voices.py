"""Makes recordings of known words, with Piper's voices and espeak-ng's phonemes."""

import json
import re
import subprocess
from functools import cache

import numpy as np

RATE = 22_050
VOICES = {
    "linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "john": "en/en_US/john/medium/en_US-john-medium",
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
}


@cache
def _voice(name):
    import onnxruntime
    from huggingface_hub import hf_hub_download

    model, config = (hf_hub_download("rhasspy/piper-voices", VOICES[name] + end) for end in (".onnx", ".onnx.json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with open(config, encoding="utf-8") as stream:
        return onnxruntime.InferenceSession(model, options), json.load(stream)


def say(name, text):
    session, config = _voice(name)
    command = ["espeak-ng", "-q", "--ipa", "-v", config["espeak"]["voice"]]
    phonemes = " ".join(
        subprocess.run([*command, clause], capture_output=True, text=True, check=True).stdout.strip() + mark
        for clause, mark in re.findall(r"([^,.?!]+)([,.?!])", text)
    )
    ids = config["phoneme_id_map"]
    padded = [number for sign in f"^{phonemes}" if sign in ids for number in ids[sign] + ids["_"]] + ids["$"]
    # With no noise, the same text gives the same samples.
    inputs = {"input": [padded], "input_lengths": [len(padded)], "scales": np.array([0, 1, 0], np.float32)}
    samples = session.run(None, inputs)[0].ravel()
    return samples / np.abs(samples).max() * 0.7


def silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def conversation(script, gap=0.4):
    """The samples, and the speaker, start and end of each line."""
    parts, times, at = [], [], 0
    for name, text in script:
        parts += [said := say(name, text), silence(gap)]
        times.append((name, at, at + len(said) / RATE))
        at += len(said) / RATE + gap
    return np.concatenate(parts), times


def record(path, samples, rate=RATE, layout="mono"):
    """In the format of the path's extension."""
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream({".wav": "pcm_s16le", ".mp3": "mp3", ".mp4": "aac"}[path.suffix], rate)
        stream.layout = layout
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
        frame.rate = RATE
        container.mux(stream.encode(frame) + stream.encode(None))
    return path
