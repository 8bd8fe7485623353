"""From a cold start of `amorphic dev` to a job's output, for a file that arrived while it was down and for later ones.

Run: .venv/bin/python benchmarks/arrival_latency.py
"""

import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.loader import load_project

FILES = {
    "amorphic.yaml": "",
    "datasets/all.yaml": "".join(
        f"- {{name: {name}, domain: d, file_type: csv, columns: [{{name: id, type: integer}}]}}\n" for name in "ab"
    ),
    "jobs/copy.yaml": "{name: copy, type: sql, script: copy.sql, reads: [d.a], writes: [d.b], write_mode: append}",
    "jobs/copy.sql": "select max(id) as id from d.a",
    "schedules/arrivals.yaml": "{name: arrivals, run: copy, on_new_files: [d.a]}",
}
GIVE_UP_SECONDS = 120
BURST = 30


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def outputs(lake):
    return len(lake.live(lake.project.dataset("d.b")))


def seconds_until_output(lake, number):
    started = time.monotonic()
    while outputs(lake) < number and time.monotonic() - started < GIVE_UP_SECONDS:
        time.sleep(0.2)
    return time.monotonic() - started


def main(root):
    for name, text in FILES.items():
        write(root / name, text)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    write(root / "lake/landing/d/a/1.csv", "id\n1\n")
    with Lake(load_project(root)) as lake:
        command = [sys.executable, "-m", "amorphic_dagster", "dev", "--project", root, "--port", str(port)]
        dev = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            print(f"cold start: {seconds_until_output(lake, 1):.1f} s")
            for number in (2, 3):
                write(root / f"lake/landing/d/a/{number}.csv", f"id\n{number}\n")
                print(f"while up:   {seconds_until_output(lake, number):.1f} s")
            for number in range(4, 4 + BURST):
                write(root / f"lake/landing/d/a/{number}.csv", f"id\n{number}\n")
                time.sleep(0.5)
            print(f"a burst:    {seconds_until_output(lake, 4):.1f} s after its last file")
            time.sleep(20)
            print(f"3 single files and a burst of {BURST} gave {outputs(lake)} outputs")
        finally:
            dev.send_signal(signal.SIGINT)
            dev.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
