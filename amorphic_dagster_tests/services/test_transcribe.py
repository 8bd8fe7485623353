"""The contract of every backend, and what only the local one does."""

import shutil
import tracemalloc
import wave

import numpy as np
import pytest

from amorphic_dagster.errors import BadFile
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.comprehend.spans import Span
from amorphic_dagster.services.transcribe import Request
from amorphic_dagster.services.transcribe.audio import RATE, pieces, probe
from amorphic_dagster.services.transcribe.aws import AwsTranscribe
from amorphic_dagster.services.transcribe.local import LocalTranscribe
from amorphic_dagster.services.transcribe.redaction import redact
from amorphic_dagster.services.transcribe.speakers import cluster
from amorphic_dagster.services.transcribe.words import Word, transcript
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster.testing import FakeTranscribe
from amorphic_dagster_tests.services import voices
from amorphic_dagster_tests.services.transcribe_stand_in import TranscribeStandIn, transcript_file
from amorphic_dagster_tests.workspace import Workspace

pytest.importorskip("av", reason="needs the speech extra")

SCRIPT = [
    ("linda", "Good morning, how can I help you today?"),
    ("john", "My name is Peter Hamilton and I live at 42 Victoria Street. My phone number is 5 5 5 0 1 3 2."),
    ("linda", "Thank you, we will send the parcel this week."),
]
MASKED = [SCRIPT[0], ("john", "My name is [PII] and I live at [PII]. My phone number is [PII]."), SCRIPT[2]]
PLANTED = ("Peter", "Hamilton", "42", "Victoria")
MODELS = {"speech": "openai/whisper-base"}


def call(path, **more):
    return ServiceCall(path, "a" * 64, **more)


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    pytest.importorskip("faster_whisper", reason="needs the speech extra")
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")
    workspace = Workspace(tmp_path_factory.mktemp("speech"))
    workspace.settings(local_models=MODELS)
    return LocalTranscribe(load_project(workspace.root), piece_seconds=30)


@pytest.fixture(scope="module")
def spoken(engines):
    return voices.conversation(SCRIPT)[0]


@pytest.fixture(params=["local", "aws", "fake"])
def backend(request, project, monkeypatch, tmp_path):
    """A service, and a recording in which it hears SCRIPT."""
    if request.param == "local":
        return request.getfixturevalue("engines"), voices.record(tmp_path / "a.mp3", request.getfixturevalue("spoken"))
    recording = voices.record(tmp_path / "a.mp3", voices.silence(1))
    if request.param == "fake":
        return FakeTranscribe(SCRIPT), recording
    bucket = request.getfixturevalue("bucket")
    TranscribeStandIn(monkeypatch, bucket, transcript_file(SCRIPT), transcript_file(MASKED))
    project.settings(services={"staging": f"s3://{bucket.name}/staging"})
    return AwsTranscribe(load_project(project.root)), recording


def test_every_backend_gives_the_same_turns_and_hides_the_same_details(backend):
    service, recording = backend
    result = service.transcribe(call(recording), Request("en-US", speakers=True, redacted=True))
    assert result["language"] == "en-US"
    for form in (result["plain"], result["redacted"]):
        assert [turn["speaker"] for turn in form["turns"]] == ["spk_0", "spk_1", "spk_0"]
        assert " ".join(turn["text"] for turn in form["turns"]) == form["text"]
        assert "how can I help you" in form["turns"][0]["text"] and "this week" in form["turns"][2]["text"]
        times = [turn[edge] for turn in form["turns"] for edge in ("start_seconds", "end_seconds")]
        assert times == sorted(times) and times[-1] > 5
        assert all(0.5 < turn["confidence"] <= 1 for turn in form["turns"])
    assert [word for word in PLANTED if word not in result["plain"]["text"]] == [], result
    assert not any(word in result["redacted"]["text"] for word in (*PLANTED, *"0123456789"))


def test_every_backend_blames_an_empty_file(backend):
    service, recording = backend
    recording.write_bytes(b"")
    with pytest.raises(BadFile, match="empty"):
        service.transcribe(call(recording), Request())


def test_silence_noise_and_a_tone_have_no_words(engines, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * voices.RATE)
    tone = 0.3 * np.sin(np.arange(5 * voices.RATE) * 2 * np.pi * 440 / voices.RATE)
    recording = voices.record(tmp_path / "a.wav", np.concatenate([voices.silence(5), noise, tone]))
    nothing = {"text": "", "turns": []}
    result = engines.transcribe(call(recording), Request(speakers=True, redacted=True))
    assert result == {"language": None, "plain": nothing, "redacted": nothing}


def test_times_and_voices_hold_across_the_pieces_of_an_mp4(engines, tmp_path):
    samples, times = voices.conversation([SCRIPT[0], SCRIPT[2]], gap=33)
    recording = voices.record(tmp_path / "a.mp4", samples[: -32 * voices.RATE], layout="stereo")
    result = engines.transcribe(call(recording), Request(speakers=True))
    (turn,) = result["plain"]["turns"]
    assert result["language"] == "en" and turn["end_seconds"] == pytest.approx(times[1][2], abs=0.7)
    assert len(turn["text"].split()) == len(f"{SCRIPT[0][1]} {SCRIPT[2][1]}".split())


def test_a_node_that_only_redacts_leaves_the_plain_words_nowhere(project, spoken, tmp_path, capfd):
    project.settings(local_models=MODELS)
    project.dataset("d.calls", file_type="wav")
    project.dataset("d.text", file_type="txt")
    features = ["RedactedText", "RedactedConversationBySpeaker"]
    project.workflow(
        "w", {"name": "n", "type": "medical_transcribe", "source": "d.calls", "target": "d.text", "features": features}
    )
    project("upload", "d.calls", voices.record(tmp_path / "a.wav", spoken))
    shown = project("run", "w").text + "".join(capfd.readouterr())
    turns = project.column("select text from d.text__turns order by start_seconds")
    assert turns[1].startswith("My name is [PII]")
    stored = b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    assert b"how can I help" in stored
    for word in ("Peter", "Hamilton", "Victoria"):
        assert word.encode() not in stored and word not in shown + str(turns)


def test_a_long_recording_is_read_whole_in_bounded_memory(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).bytes(300 * RATE * 2))
    tracemalloc.start()
    count = 0
    for offset, samples in pieces(tmp_path / "a.wav", 10):
        assert offset == count / RATE
        count += len(samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 * RATE and peak < count * 4 / 4


def test_an_mp3_whose_rate_changes_is_read_to_its_end(tmp_path):
    parts = [voices.record(tmp_path / f"{rate}.mp3", voices.silence(2), rate).read_bytes() for rate in (16_000, 44_100)]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    assert sum(len(samples) for _, samples in pieces(tmp_path / "a.mp3")) / RATE == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("filler", [bytes(8000), np.random.default_rng(0).bytes(8000)], ids=["zeros", "noise"])
def test_an_mp3_with_a_hole_gives_no_partial_transcript(tmp_path, filler):
    whole = voices.record(tmp_path / "a.mp3", voices.silence(10)).read_bytes()
    (tmp_path / "a.mp3").write_bytes(whole[:9000] + filler + whole[17000:])
    with pytest.raises(BadFile, match="damaged"):
        list(pieces(tmp_path / "a.mp3"))


@pytest.mark.parametrize("kind", ["junk", "header only", "playlist"])
def test_what_is_no_recording_is_a_bad_file(tmp_path, kind):
    real = voices.record(tmp_path / "real.wav", voices.silence(1)).read_bytes()
    contents = {"junk": b"ID3" + b"x" * 999, "header only": real[: real.index(b"data") + 8]}
    (path := tmp_path / "a").write_bytes(contents.get(kind, b"ffconcat version 1.0\nfile real.wav\n"))
    for read in (probe, lambda path: list(pieces(path))):
        with pytest.raises(BadFile):
            read(path)


def test_a_detail_that_crosses_turns_or_is_part_of_a_word_goes_whole():
    said = [("a", " Call"), ("a", " 555"), ("b", " 01,"), ("b", " 32."), ("b", " Ann's"), ("b", " here.")]
    words = [Word(text, at, at + 1, 1, speaker) for at, (speaker, text) in enumerate(said)]
    redacted = redact(words, lambda text: [Span(6, 16, "PHONE"), Span(text.index("Ann"), text.index("'"), "NAME")])
    turns = [(turn["text"], turn["start_seconds"]) for turn in transcript(redacted, True)["turns"]]
    assert turns == [("Call [PII]", 0), ("[PII]. [PII] here.", 2)]


def test_short_and_odd_phrases_found_no_speaker():
    pytest.importorskip("scipy")
    ann, bob, cough, short = np.eye(4)
    numbers = cluster([ann, bob] * 100 + [cough + bob / 9, short + ann / 9], [3] * 201 + [0.5], 10)
    assert len(set(numbers)) == 2 and numbers[-2:] == [numbers[1], numbers[0]]
    assert len(set(cluster([ann, bob, cough], [3] * 3, 2))) == 2
