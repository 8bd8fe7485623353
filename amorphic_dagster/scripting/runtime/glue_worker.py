"""Runs a script on a Glue worker, and leaves its journal, writes and output on S3."""

import io
import json
import os
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import IO, Any

import boto3

from amorphic_dagster.scripting import exchange
from amorphic_dagster.scripting.exchange import BRIEFING_FILE, JOURNAL_FILE, Journal
from amorphic_dagster.scripting.runtime.s3_folder import OUTPUT_FILE, RESULT_FILE, SCRIPT_FOLDER, S3Folder
from amorphic_dagster.scripting.runtime.script import run_script


def work(address: str, folder: Path) -> None:
    remote = S3Folder(boto3.client("s3"), address)
    briefing = json.loads(remote.get(BRIEFING_FILE) or "null")
    if briefing is None:
        raise RuntimeError("this job has been run or given up; start it again with `amorphic run`")
    remote.delete(BRIEFING_FILE)  # it may hold secrets
    secrets = briefing.pop("secrets")
    briefing["script"] = str(folder / SCRIPT_FOLDER / briefing["script"])
    (folder / BRIEFING_FILE).write_text(json.dumps(briefing), encoding="utf-8")
    os.environ[exchange.FOLDER_VARIABLE] = str(folder)
    out, err = (_Output(name, stream, folder, secrets) for name, stream in (("out", sys.stdout), ("err", sys.stderr)))
    before = set(threading.enumerate())
    with redirect_stdout(out), redirect_stderr(err):
        code = run_script(folder)
        _wait_for_threads(before)
    out.end_line()
    err.end_line()
    journal = Journal.load(folder)
    if (folder / OUTPUT_FILE).exists():
        remote.upload(folder / OUTPUT_FILE, OUTPUT_FILE)
    if not code:
        for write in journal.writes:
            remote.upload(Path(write.path), Path(write.path).name)
        (folder / JOURNAL_FILE).touch()
        remote.upload(folder / JOURNAL_FILE, JOURNAL_FILE)
    error = journal.error and _hidden(journal.error, secrets)
    remote.put(RESULT_FILE, json.dumps({"code": code, "error": error}))
    if code:
        raise RuntimeError(error or f"the script exited with {code}")


def _wait_for_threads(before: set[threading.Thread]) -> None:
    """As Python would before it exits, since they may still write. An idle pool's threads end only then."""
    for thread in set(threading.enumerate()) - before:
        if not thread.daemon and not thread.name.startswith("ThreadPoolExecutor"):
            thread.join()


def _hidden(text: str, secrets: dict[str, str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, secrets[secret])
    return text


class _Output(io.TextIOBase):
    """Passes whole lines, without their secrets, to CloudWatch and to the file that the run fetches."""

    _lock = threading.RLock()

    def __init__(self, name: str, stream: IO[str] | Any, folder: Path, secrets: dict[str, str]) -> None:
        self._name, self._stream, self._folder, self._secrets = name, stream, folder, secrets
        self._begun: list[str] = []

    def write(self, text: str) -> int:
        with self._lock:
            *endings, rest = text.split("\n")
            for ending in endings:
                self._pass_on("".join([*self._begun, ending]))
            self._begun += [rest] if rest else []
        return len(text)

    def end_line(self) -> None:
        if self._begun:
            self.write("\n")

    def fileno(self) -> int:
        return self._stream.fileno()

    def _pass_on(self, line: str) -> None:
        line, self._begun = _hidden(line, self._secrets), []
        print(line, file=self._stream, flush=True)
        with (self._folder / OUTPUT_FILE).open("a", encoding="utf-8") as kept:
            kept.write(json.dumps([self._name, line]) + "\n")
