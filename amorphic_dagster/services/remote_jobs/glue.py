"""AWS Glue.

StartJobRun takes no token. So each try has a Glue job of its own that allows one run at a time, and a second start
finds the first.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from amorphic_dagster.errors import SetupError, TransientError
from amorphic_dagster.services import aws
from amorphic_dagster.services.remote_jobs import RemoteJob, RemoteRun

LONGEST_MINUTES = 10_079
MOST_ERRORS_IN_A_ROW = 10
# Glue may add states. Taking an unknown one for an end would leave a run going.
_ENDS = ("SUCCEEDED", "FAILED", "STOPPED", "TIMEOUT", "ERROR", "EXPIRED")


class Glue:
    def __init__(self, connect: Callable[[str | None], Any] = lambda region: aws.client("glue", region)) -> None:
        self._connect = cache(connect)

    def find(self, job: RemoteJob) -> RemoteRun | None:
        glue = self._connect(job.options.region)
        with aws.aws_errors("glue"), suppress(glue.exceptions.EntityNotFoundException):
            return next(map(_described, glue.get_job_runs(JobName=job.name)["JobRuns"]), None)
        return None

    def start(self, job: RemoteJob, script: str, arguments: dict[str, str], minutes: float | None) -> RemoteRun:
        glue, options = self._connect(job.options.region), job.options
        if options.python_modules:
            arguments = arguments | {"--additional-python-modules": ",".join(options.python_modules)}
        with aws.aws_errors("glue"), suppress(glue.exceptions.AlreadyExistsException):
            glue.create_job(
                Name=job.name,
                Role=options.role,
                Command={"Name": "glueetl", "ScriptLocation": script, "PythonVersion": "3"},
                GlueVersion=options.version,
                WorkerType=options.worker_type,
                NumberOfWorkers=options.workers,
                MaxRetries=0,
                ExecutionProperty={"MaxConcurrentRuns": 1},
                **({"Connections": {"Connections": list(options.connections)}} if options.connections else {}),
            )
        # Glue's own limit holds even if this process dies.
        limit = {"Timeout": min(math.ceil(minutes), LONGEST_MINUTES)} if minutes else {}

        def try_to_start() -> RemoteRun:
            if run := self.find(job):  # the reply to an earlier try was lost
                return run
            with aws.aws_errors("glue"):
                run_id = glue.start_job_run(JobName=job.name, Arguments=arguments, **limit)["JobRunId"]
            return _described({"Id": run_id, "JobRunState": "STARTING"})

        return _patiently(try_to_start)

    def wait(self, job: RemoteJob, run: RemoteRun) -> RemoteRun:
        def ended() -> RemoteRun | None:
            with aws.aws_errors("glue"):
                reply = self._connect(job.options.region).get_job_run(JobName=job.name, RunId=run.id)
            now = _described(reply["JobRun"])
            return None if now.is_live else now

        return _patiently(ended) if run.is_live else run

    def stop(self, job: RemoteJob) -> None:
        if (run := self.find(job)) is None or not run.is_live:
            return
        with aws.aws_errors("glue"):
            reply = self._connect(job.options.region).batch_stop_job_run(JobName=job.name, JobRunIds=[run.id])
        # It is also an error to stop a run that has just ended.
        if reply.get("Errors") and (run := self.find(job)) and run.is_live and run.state != "STOPPING":
            why = reply["Errors"][0].get("ErrorDetail", {}).get("ErrorMessage")
            raise SetupError(f"Glue did not stop the run {run.id} of {job.name}: {why}; stop it in Glue's console")

    def remove(self, job: RemoteJob) -> None:
        with aws.aws_errors("glue"):
            self._connect(job.options.region).delete_job(JobName=job.name)


def _described(run: dict[str, Any]) -> RemoteRun:
    state = run["JobRunState"]
    return RemoteRun(run["Id"], state, state not in _ENDS, state == "SUCCEEDED", run.get("ErrorMessage"))


def _patiently(ask: Callable[[], RemoteRun | None]) -> RemoteRun:
    """A full account, throttling or a short outage should not cost a run."""
    errors = 0

    def answer() -> RemoteRun | None:
        nonlocal errors
        try:
            found, errors = ask(), 0
        except TransientError:
            errors += 1
            if errors == MOST_ERRORS_IN_A_ROW:
                raise
            return None
        return found

    return aws.poll(answer)
