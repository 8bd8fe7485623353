"""Runs a job script in a child process, which cannot take its step down with it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from amorphic_dagster.scripting.exchange import FOLDER_VARIABLE, LIFELINE_VARIABLE

# A process that the script detached may keep its output open for ever.
LAST_OUTPUT_SECONDS = 5


@dataclass(frozen=True)
class SubprocessLauncher:
    working_folder: Path

    def run(self, script: Path, folder: Path, on_line: Callable[[str], None]) -> int:
        lifeline, our_end = os.pipe()
        try:
            child = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "amorphic_dagster.scripting.bootstrap", str(script)],
                cwd=self.working_folder,
                env={**os.environ, FOLDER_VARIABLE: str(folder), LIFELINE_VARIABLE: str(lifeline)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                pass_fds=[lifeline],
                start_new_session=True,
            )
            relay = threading.Thread(target=_relay, args=(child.stdout, on_line), daemon=True)
            relay.start()
            try:
                return child.wait()
            finally:
                # Also when Dagster stops the run, which it does by raising here.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
                relay.join(LAST_OUTPUT_SECONDS)
        finally:
            os.close(lifeline)
            os.close(our_end)


def _relay(output: IO[str], on_line: Callable[[str], None]) -> None:
    with output:
        for line in output:
            on_line(line.rstrip("\n"))
