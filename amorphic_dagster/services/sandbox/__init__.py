"""Runs a Python script that nobody has vouched for, with no network, no environment and only the files it is given."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from amorphic_dagster.errors import SetupError
from amorphic_dagster.services.cancellation import Cancellation
from amorphic_dagster.services.sandbox.bubblewrap import FOLDER, sandbox_command
from amorphic_dagster.services.sandbox.system_calls import system_call_filter

__all__ = ["FOLDER", "Limits", "ScriptFailed", "require_sandbox", "run_script"]

_POLL_SECONDS = 0.05
_LAST_BYTES = 2000
_WHAT_IT_MEANS = {
    "Read-only file system": "the sandbox lets no file be changed",
    "No such file or directory": "the sandbox shows no other files",
    "Operation not permitted": "the sandbox allows no network and no further process",
    "urlopen error": "the sandbox allows no network",
}


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    memory_megabytes: int = 4096
    output_megabytes: int = 256  # also of its scratch folder


class ScriptFailed(Exception):
    """Says why, in words for a model and a user alike."""


def run_script(script: Path, files: Mapping[str, Path], limits: Limits, cancellation: Cancellation) -> bytes:
    """What the script wrote to its standard output. It can read `files` under their names in `FOLDER`, and import them.

    A kill of this process ends the script too.
    """
    with tempfile.TemporaryFile() as rules, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        rules.write(system_call_filter())
        rules.seek(0)
        megabytes = limits.memory_megabytes, limits.output_megabytes
        process = subprocess.Popen(
            sandbox_command(script, files, rules.fileno(), *megabytes),
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            pass_fds=[rules.fileno()],
            env={},
        )
        try:
            with cancellation.stopping(process.kill):
                deadline = time.monotonic() + limits.seconds
                while process.poll() is None:
                    if time.monotonic() > deadline:
                        raise ScriptFailed(f"it was stopped at the time limit of {limits.seconds:g} s")
                    cancellation.sleep(_POLL_SECONDS)
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            raise ScriptFailed(_reason(process.returncode, err, limits))
        out.seek(0)
        return out.read()


def _reason(exit_code: int, err: IO[bytes], limits: Limits) -> str:
    err.seek(max(0, err.seek(0, os.SEEK_END) - _LAST_BYTES))
    lines = err.read().decode(errors="replace").strip().splitlines()
    said = " ".join("".join(c for c in line if c.isprintable()).strip() for line in lines)
    if any(sign in said for sign in ("MemoryError", "bad_alloc", "failed to map segment", "Cannot allocate memory")):
        return f"it was stopped at the memory limit of {limits.memory_megabytes:,} MB"
    if exit_code == 128 + signal.SIGXFSZ or "File too large" in said or "No space left" in said:
        return f"it was stopped at the output limit of {limits.output_megabytes:,} MB"
    meaning = next((f" ({meaning})" for sign, meaning in _WHAT_IT_MEANS.items() if sign in said), "")
    return (said or f"it ended with exit code {exit_code}") + meaning


@cache
def require_sandbox() -> None:
    """Raises `SetupError` unless a trial script runs in one. There is no fallback."""
    with tempfile.NamedTemporaryFile(suffix=".py") as nothing:
        try:
            run_script(Path(nothing.name), {}, Limits(seconds=60), Cancellation())
        except (ScriptFailed, OSError) as error:
            raise SetupError(
                f"generated code is run only in a sandbox, and none works here: {error}; it needs Linux with "
                "bubblewrap 0.8 or later (`apt install bubblewrap`) and user namespaces, which a container must allow"
            ) from None
