"""A Python entry point. It is users' code, so it runs in a child process, which loads the model once."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from amorphic_dagster.errors import BadFile, SetupError, TransientError
from amorphic_dagster.services.cancellation import Cancellation, Cancelled
from amorphic_dagster.services.inference import Prediction, Request, Setup
from amorphic_dagster.services.inference.model_files import ModelFiles

WORKER = "amorphic_dagster.scripting.model_worker"
POLL_SECONDS = 0.1
LAST_OUTPUT_SECONDS = 2


class _Died(Exception):
    """The worker ended without an answer."""


class PythonModel:
    concurrency = 1

    def __init__(self, setup: Setup, files: ModelFiles) -> None:
        self._setup, self._files = setup, files
        self.engine = f"python:{files.key}"
        self._worker: _Worker | None = None
        self._closed = False
        self._starting = threading.Lock()

    def predict(self, request: Request) -> Prediction:
        worker, output = self._worker or self._start(request.cancellation), self._setup.scratch / "output"
        try:
            error = worker.ask({"input": str(request.path), "output": str(output)}, request.cancellation)
        except _Died as ending:
            # The next file gets a new process. Memory may have run out through no fault of this one.
            self._worker = None
            raise TransientError(f"the model's process {ending}") from None
        if error:
            raise BadFile(error)
        return Prediction(output.read_bytes())

    def _start(self, cancellation: Cancellation) -> "_Worker":
        model, folder = self._setup.model, self._files.folder
        with self._starting:
            if self._closed:
                raise Cancelled
            self._worker = worker = _Worker(folder, self._setup)
        briefing = {
            "entry_point": str(folder / str(model.entry_point)),
            "takes_rows": model.takes_rows,
            "output_type": model.output_type,
            "arguments": dict(self._setup.arguments),
        }
        try:
            error = worker.ask(briefing, cancellation)
        except _Died as ending:
            error = f"its process {ending}"
        if error:
            raise SetupError(f"the model '{model.name}' cannot be loaded: {error}")
        return worker

    def close(self) -> None:
        with self._starting:
            self._closed = True
            if self._worker:
                self._worker.end()


class _Worker:
    def __init__(self, folder: Path, setup: Setup) -> None:
        self._channel, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", WORKER, str(theirs.fileno())],
                cwd=folder,
                stdin=subprocess.PIPE,  # the worker ends when this closes, as it does even after `kill -9`
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._relay = threading.Thread(target=self._pass_on, args=(setup,), daemon=True)
        self._relay.start()

    def _pass_on(self, setup: Setup) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            for line in output:
                setup.on_line(line.rstrip("\n"))

    def ask(self, message: dict[str, Any], cancellation: Cancellation) -> str | None:
        """Returns the error, if there was one."""
        with suppress(EOFError, OSError):
            self._channel.send_bytes(json.dumps(message).encode())
            # A process that the model forked can keep the channel open after the worker is gone.
            while not (answered := self._channel.poll(POLL_SECONDS)) and self._process.poll() is None:
                cancellation.sleep()
            if answered:
                return json.loads(self._channel.recv_bytes())
        code = self.end()
        raise _Died(f"was killed by signal {-code}" if code < 0 else f"exited with {code}")

    def end(self) -> int:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        code = self._process.wait()
        self._relay.join(LAST_OUTPUT_SECONDS)
        assert self._process.stdin
        self._process.stdin.close()
        return code
