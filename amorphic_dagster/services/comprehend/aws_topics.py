"""Amazon Comprehend's topic modelling: one job for each text."""

import csv
import io
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from amorphic_dagster.errors import BadFile, SetupError, TransientError
from amorphic_dagster.services.aws import aws_errors, client, poll
from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.services.comprehend import Topic
from amorphic_dagster.services.comprehend.themes import ranked_topics, topic_count, topic_lines
from amorphic_dagster.services.s3_exchange import Exchange, exchange
from amorphic_dagster.spec.model import fingerprint
from amorphic_dagster.spec.project import Project

CLOSED = (
    "Topics on AWS has been closed to new customers since 30 April 2026; "
    "leave it out, or use the local backend of comprehend"
)
NEEDS_ROLE = f"Topics on AWS needs `services.comprehend_role`, an IAM role that may use the staging bucket. {CLOSED}"
_MOST_TRIES = 20
_ENDED_BADLY = ("FAILED", "STOP_REQUESTED", "STOPPED")


def aws_topics(project: Project, comprehend: Any, text: str, call: ServiceCall) -> list[Topic]:
    services = project.settings.services
    if not (role := services.comprehend_role):
        raise SetupError(NEEDS_ROLE)
    key = fingerprint("topics", text, role)

    def run_job(place: Exchange) -> list[Topic]:
        lines = topic_lines(text)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "lines")).write_bytes("".join(f"{line}\n" for line in lines).encode())
            place.put(path, "in/lines.txt")
        request = {
            "InputDataConfig": {"S3Uri": place.uri("in/"), "InputFormat": "ONE_DOC_PER_LINE"},
            "OutputDataConfig": {"S3Uri": place.uri("out/")},
            "DataAccessRoleArn": role,
            "NumberOfTopics": topic_count(len(lines)),
        }
        job = _finished(comprehend, _attach(comprehend, place, key, request), call)
        return _read(place.read(job["OutputDataConfig"]["S3Uri"]))

    with exchange(project, client("s3", services.region), "comprehend", key) as place:
        return call.once(key, lambda: run_job(place))


def _attach(comprehend: Any, place: Exchange, key: str, request: dict[str, Any]) -> str:
    """A token always gives its first job, so after one that failed the next token is tried."""
    for attempt in range(_MOST_TRIES):
        name = f"{key[:56]}-{attempt}"
        try:
            with aws_errors("comprehend"):
                started = comprehend.start_topics_detection_job(**request, JobName=name, ClientRequestToken=name)
        except SetupError as refusal:
            place.clear()  # no job will read the text
            raise SetupError(f"{refusal}. {CLOSED}") from None
        if (job := _describe(comprehend, started["JobId"]))["JobStatus"] not in _ENDED_BADLY:
            return started["JobId"]
    raise BadFile(f"its topics job failed {_MOST_TRIES} times: {job.get('Message', job['JobStatus'])}")


def _finished(comprehend: Any, job_id: str, call: ServiceCall) -> dict[str, Any]:
    def ended() -> dict[str, Any] | None:
        job = _describe(comprehend, job_id)
        return job if job["JobStatus"] in ("COMPLETED", *_ENDED_BADLY) else None

    job = poll(ended, sleep=call.cancellation.sleep)  # AWS has no call that stops this kind of job
    if job["JobStatus"] == "COMPLETED":
        return job
    reason = f"comprehend: the topics job {job_id} ended as {job['JobStatus']}: {job.get('Message', 'no reason given')}"
    if "ACCESS" in reason.upper():
        raise SetupError(f"{reason}; check `services.comprehend_role`")
    raise (BadFile if job["JobStatus"] == "FAILED" else TransientError)(reason)


def _describe(comprehend: Any, job_id: str) -> dict[str, Any]:
    with aws_errors("comprehend"):
        return comprehend.describe_topics_detection_job(JobId=job_id)["TopicsDetectionJobProperties"]


def _read(archive: bytes) -> list[Topic]:
    terms: dict[int, dict[str, float]] = defaultdict(dict)
    sizes: dict[int, float] = defaultdict(float)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for stream in filter(None, (tar.extractfile(member) for member in tar if member.name.endswith(".csv"))):
            for row in csv.DictReader(io.StringIO(stream.read().decode())):
                if "term" in row:
                    terms[int(row["topic"])][row["term"]] = float(row["weight"])
                else:
                    sizes[int(row["topic"])] += float(row["proportion"])
    return ranked_topics((terms[topic], size) for topic, size in sizes.items())
