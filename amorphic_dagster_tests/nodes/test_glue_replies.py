"""Each reply that Glue can give, with requests checked against its service model."""

import boto3
import pytest
from botocore.stub import Stubber

from amorphic_dagster.errors import SetupError
from amorphic_dagster.services import aws
from amorphic_dagster.services.remote_jobs import RemoteJob, RemoteRun
from amorphic_dagster.services.remote_jobs.glue import Glue
from amorphic_dagster.spec.job_settings import GlueOptions

JOB = RemoteJob("job", "s3://bucket/job", GlueOptions(role="role", connections="vpc", python_modules=["a", "b==1"]))
STARTED = RemoteRun("run", "STARTING", is_live=True, succeeded=False)


@pytest.fixture
def stub(monkeypatch, moto_url):
    monkeypatch.setattr(aws, "LONGEST_POLL_SECONDS", 0)
    with Stubber(boto3.client("glue", endpoint_url=moto_url)) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


@pytest.fixture
def glue(stub):
    return Glue(lambda _: stub.client)


def has_runs(stub, *states):
    stub.add_response("get_job_runs", {"JobRuns": [{"Id": "run", "JobRunState": state} for state in states]})


@pytest.mark.parametrize("end", ["SUCCEEDED", "FAILED", "STOPPED", "TIMEOUT", "ERROR", "EXPIRED"])
def test_it_waits_through_every_live_state_and_an_outage_and_only_one_end_is_success(stub, glue, end):
    for state in ("WAITING", "STARTING", "RUNNING", "STOPPING"):
        stub.add_response("get_job_run", {"JobRun": {"Id": "run", "JobRunState": state}})
    stub.add_client_error("get_job_run", "InternalServiceException", http_status_code=500)
    stub.add_response("get_job_run", {"JobRun": {"Id": "run", "JobRunState": end, "ErrorMessage": "why"}})
    assert glue.wait(JOB, STARTED) == RemoteRun("run", end, False, end == "SUCCEEDED", "why")


@pytest.mark.parametrize("code", ["ConcurrentRunsExceededException", "ResourceNumberLimitExceededException"])
def test_a_start_waits_for_room(stub, glue, code):
    stub.add_response("create_job", {})
    has_runs(stub)
    stub.add_client_error("start_job_run", code)
    has_runs(stub)
    expected = {"JobName": "job", "Arguments": {"--additional-python-modules": "a,b==1"}, "Timeout": 1}
    stub.add_response("start_job_run", {"JobRunId": "run"}, expected)
    assert glue.start(JOB, "s3://bucket/script.py", {}, minutes=0.1) == STARTED


def test_a_start_whose_reply_was_lost_is_not_made_twice(stub, glue):
    stub.add_client_error("create_job", "AlreadyExistsException")
    has_runs(stub)
    stub.add_client_error("start_job_run", "OperationTimeoutException")
    has_runs(stub, "STARTING")
    assert glue.start(JOB, "s3://bucket/script.py", {}, minutes=None) == STARTED


def test_a_refusal_is_a_set_up_error(stub, glue):
    stub.add_client_error("create_job", "AccessDeniedException", "may not pass the role")
    with pytest.raises(SetupError, match="may not pass the role"):
        glue.start(JOB, "s3://bucket/script.py", {}, minutes=None)


def test_a_refused_stop_is_an_error_unless_the_run_has_ended(stub, glue):
    for state in ("SUCCEEDED", "RUNNING"):
        has_runs(stub, "RUNNING")
        stub.add_response("batch_stop_job_run", {"Errors": [{"ErrorDetail": {"ErrorMessage": "not now"}}]})
        has_runs(stub, state)
    glue.stop(JOB)
    with pytest.raises(SetupError, match="not now"):
        glue.stop(JOB)
