"""Makes moto's Glue run a job's script, in a process that can reach S3 and nothing of the project."""

import os
import subprocess
import sys
from pathlib import Path

import boto3
from moto.core.responses import ActionResult
from moto.glue.models import FakeJob, FakeJobRun
from moto.glue.responses import GlueResponse


class GlueStandIn:
    def __init__(self, folder: Path, monkeypatch):
        self.folder = folder
        self.workers: dict[str, subprocess.Popen] = {}
        self.started: list[FakeJobRun] = []
        self.stopped: list[str] = []
        start, describe = FakeJob.start_job_run, FakeJobRun.as_dict

        def start_and_work(job, **options):
            run_id = start(job, **options)
            self._work(job, job.job_runs[-1])
            return run_id

        monkeypatch.setattr(FakeJob, "start_job_run", start_and_work)
        monkeypatch.setattr(FakeJobRun, "as_dict", lambda run: describe(run) | {"JobRunState": self._state(run)})
        monkeypatch.setattr(GlueResponse, "batch_stop_job_run", lambda request: self._stop(request), raising=False)

    @property
    def cloudwatch(self):
        return "".join(path.read_text() for path in self.folder.glob("*/log"))

    def close(self):
        for worker in self.workers.values():
            worker.kill()
            worker.wait()

    def _work(self, job, run):
        home = self.folder / run.job_run_id
        home.mkdir(parents=True)
        bucket, _, key = job.command["ScriptLocation"].removeprefix("s3://").partition("/")
        boto3.Session().client("s3").download_file(bucket, key, str(home / "script.py"))
        environment = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        with (home / "log").open("w") as log:
            self.workers[run.job_run_id] = subprocess.Popen(
                [sys.executable, "-I", "script.py", *(word for pair in run.arguments.items() for word in pair)],
                cwd=home,
                env=environment | {"TMPDIR": str(home)},
                stdout=log,
                stderr=log,
            )
        self.started.append(run)

    def _state(self, run):
        if run.job_run_id in self.stopped:
            return "STOPPED"
        return {None: "RUNNING", 0: "SUCCEEDED"}.get(self.workers[run.job_run_id].poll(), "FAILED")

    def _stop(self, request):
        for run_id in request._get_param("JobRunIds"):
            self.stopped.append(run_id)
            self.workers[run_id].kill()
        return ActionResult({"SuccessfulSubmissions": [], "Errors": []})
