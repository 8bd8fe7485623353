"""Word error rate, speaker turns and redaction of the local backend, on synthesised speech.

python -m benchmarks.speech [MODEL ...]
"""

import re
import sys
import tempfile
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.transcribe import Request
from amorphic_dagster.services.transcribe.local import LocalTranscribe
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster_tests.services.voices import RATE, conversation, record

MEETING = [
    ("john", "Thanks for joining. I would like to start with the delays at the northern warehouse."),
    ("linda", "Most of them came from a broken conveyor, which was repaired on the weekend."),
    ("cori", "Our customers were not told, and several have asked for their money back."),
    ("john", "Is that so?"),
    ("cori", "Yes. I think we should write to everyone who ordered last week and explain what happened."),
    ("linda", "I can draft the letter this afternoon, if somebody sends me the list."),
    ("john", "Good. The other matter is the safety training, which half of the drivers have missed."),
    ("linda", "They were on the road."),
    ("cori", "Then we could record the session and let them watch it at the depot."),
    ("john", "Agreed. Let us meet again when the figures for the quarter are ready."),
]
CALL = [
    ("linda", "Good morning, you are through to the clinic. Who is calling, please?"),
    ("john", "My name is Peter Hamilton, and I need to renew my prescription."),
    ("linda", "Thank you, Peter. What is your address and phone number?"),
    ("john", "I live at forty two Maple Street in Springfield."),
    ("john", "Call me on four one five, five five five, zero one three two."),
    ("linda", "Doctor Alvarez will send it today. Which card should we use?"),
    ("john", "The one ending in seven seven three one. My wife Susan will collect it."),
]
PLANTED = ["Peter", "Hamilton", "42", "Maple", "Springfield", "415", "555", "0132", "Alvarez", "7731", "Susan"]


def word_errors(truth, heard):
    """The edit distance in words, and the number of true words."""
    said, got = (re.findall(r"[\w']+", text.lower()) for text in (truth, heard))
    row = list(range(len(got) + 1))
    for index, word in enumerate(said, 1):
        above, row = row, [index]
        for at, other in enumerate(got):
            row.append(min(above[at] + (word != other), above[at + 1] + 1, row[at] + 1))
    return row[-1], len(said)


def speaker_scores(times, turns):
    """Under the best one-to-one naming: the share of speech with the right speaker, and the turns that have it."""
    overlaps = [Counter() for _ in times]
    for (_, start, end), overlap in zip(times, overlaps, strict=True):
        for turn in turns:
            overlap[turn["speaker"]] += max(min(end, turn["end_seconds"]) - max(start, turn["start_seconds"]), 0)
    names, labels = sorted({name for name, _, _ in times}), sorted({turn["speaker"] for turn in turns})
    table = np.zeros((len(names), len(labels)))
    for (name, _, _), overlap in zip(times, overlaps, strict=True):
        table[names.index(name)] += [overlap[label] for label in labels]
    rows, columns = linear_sum_assignment(-table)
    label_of = {names[row]: labels[column] for row, column in zip(rows, columns, strict=True)}
    right = sum(o.most_common(1)[0][0] == label_of.get(name) for (name, _, _), o in zip(times, overlaps, strict=True))
    return (
        f"{len(labels)} of {len(names)} speakers, {right} of {len(times)} turns right "
        f"({len(list(groupby(turn['speaker'] for turn in turns)))} found), "
        f"{table[rows, columns].sum() / table.sum():.1%} of speech"
    )


def main(folder, models):
    meeting, times = conversation(MEETING)
    noise = np.random.default_rng(0).normal(0, meeting.std() / 10 ** (15 / 20), len(meeting))
    recordings = [
        record(folder / "clean.wav", meeting),
        record(folder / "telephone.mp3", meeting + noise, rate=8000),
    ]
    call = record(folder / "call.wav", conversation(CALL)[0])
    for model in models:
        (folder / "amorphic.yaml").write_text(f"local_models: {{speech: {model}}}")
        service = LocalTranscribe(load_project(folder))
        both = service.transcribe(ServiceCall(call, "0" * 64), Request("en-US", redacted=True))  # also loads the model
        heard, left = ([word for word in PLANTED if word in both[form]["text"]] for form in ("plain", "redacted"))
        print(f"{model}: of {len(PLANTED)} planted, {len(heard)} heard, {len(left)} left\n  {both['redacted']['text']}")
        for path in recordings:
            started = time.process_time()
            plain = service.transcribe(ServiceCall(path, "0" * 64), Request("en-US", speakers=True))["plain"]
            errors, words = word_errors(" ".join(text for _, text in MEETING), plain["text"])
            print(
                f"  {path.name}: {errors} of {words} words wrong ({errors / words:.1%}); "
                f"{speaker_scores(times, plain['turns'])}; "
                f"{time.process_time() - started:.0f} CPU s for {len(meeting) / RATE:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or ["openai/whisper-small"])
