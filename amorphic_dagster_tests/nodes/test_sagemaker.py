"""Batch transform against moto, whose jobs complete at once and write nothing. `Transforms` supplies the rest."""

import uuid
from types import SimpleNamespace

import boto3
import pytest

from amorphic_dagster.services import aws

SCORE = {"name": "score", "type": "ml_model_inference", "resource": "m", "source": "d.source", "target": "d.scores"}


class Transforms:
    """Each job that is started goes through the next list of statuses, and stays at the last."""

    def __init__(self, bucket):
        self.bucket, self.courses, self.refusals = bucket, [], {}
        self.jobs, self.requests, self.inputs, self.stopped = {}, [], [], []
        self.reason = ""

    def attach(self, client):
        events = client.meta.events
        events.register("provide-client-params.sagemaker", lambda params, context, **_: context.update(given=params))
        events.register("before-call.sagemaker", self.answer)
        events.register("after-call.sagemaker.CreateTransformJob", self.start)
        events.register("after-call.sagemaker.DescribeTransformJob", self.describe)

    def answer(self, model, context, **_):
        if code := self.refusals.pop(model.name, None):
            return SimpleNamespace(status_code=400), {"Error": {"Code": code, "Message": "refused"}}
        if model.name == "StopTransformJob":
            self.stopped.append(name := context["given"]["TransformJobName"])
            self.jobs[name] = ["Stopping"]
            return SimpleNamespace(status_code=200), {}
        return None

    def start(self, parsed, context, **_):
        if "Error" in parsed:
            return
        self.requests.append(request := context["given"])
        self.jobs[request["TransformJobName"]] = self.courses.pop(0)
        prefix = request["TransformInput"]["DataSource"]["S3DataSource"]["S3Uri"].split("/", 3)[3]
        self.inputs += [item.get()["Body"].read() for item in self.bucket.objects.filter(Prefix=prefix)]

    def describe(self, parsed, **_):
        if course := self.jobs.get(parsed.get("TransformJobName")):
            status = course.pop(0) if len(course) > 1 else course[0]
            if status == "Throttled":
                self.refusals["DescribeTransformJob"] = "ThrottlingException"
            if status == "Completed":
                prefix = parsed["TransformOutput"]["S3OutputPath"].split("/", 3)[3]
                self.bucket.put_object(Key=f"{prefix}data.out", Body=b"0.75\n")
            shown = {"Throttled": "InProgress", "Silent": "Completed"}.get(status, status)
            parsed.update(TransformJobStatus=shown, FailureReason=self.reason)


@pytest.fixture
def transforms(project, bucket, monkeypatch):
    found, real_client, name = Transforms(bucket), aws.client, f"m{uuid.uuid4().hex}"

    def client(service, region=None):
        made = real_client(service, region)
        found.attach(made)
        return made

    monkeypatch.setattr(aws, "client", client)
    bucket.put_object(Key="model.tar.gz", Body=b"first weights")
    container = {"Image": "image", "ModelDataUrl": f"s3://{bucket.name}/model.tar.gz"}
    role = "arn:aws:iam::123456789012:role/sagemaker"
    boto3.client("sagemaker").create_model(ModelName=name, PrimaryContainer=container, ExecutionRoleArn=role)
    staging = f"s3://{bucket.name}/staging"
    project.define("models", "m", type="sagemaker", sagemaker_model=name, staging=staging, features=["y", "x"])
    project.dataset("d.source", {"id": "varchar", "x": "integer", "y": "decimal(3,1)"})
    project.dataset("d.scores", {"score": "double"}, has_header=False)
    project.workflow("w", SCORE)
    project.upload("d.source", "in/call 1.csv", "id,x,y\na,1,2.5\n")
    return found


def error(project):
    return project.run("w", code=1)["properties"]["error"]


def test_a_file_is_transformed_once_until_the_archive_changes(project, transforms, bucket):
    transforms.courses = [["InProgress", "Completed"], ["Completed"]]
    project.workflow("w", SCORE | {"mode": "all", "arguments": {"MODE": "fast"}})
    project.run("w")
    project.run("w")
    [request] = transforms.requests
    assert (request["Environment"], transforms.inputs) == ({"MODE": "fast"}, [b"2.5,1\n"])
    assert (request["TransformInput"]["SplitType"], request["TransformOutput"]["AssembleWith"]) == ("Line", "Line")
    assert project.column("from d.scores") == [0.75]
    assert [item.key.split("/", 2)[2] for item in bucket.objects.filter(Prefix="staging")] == ["output/data.out"]
    bucket.put_object(Key="model.tar.gz", Body=b"retrained weights")
    project.run("w")
    assert len(transforms.jobs) == 2


@pytest.mark.parametrize(
    ("course", "reason", "message", "tried_again"),
    [
        (["Failed"], "ClientError: See job logs for more information", "ClientError", False),
        (["Failed"], "InternalServerError: We encountered an internal error.", "InternalServerError", True),
        (["Stopping", "Stopped"], "", "was stopped", True),
        (["Silent"], "", "wrote no output", False),
    ],
)
def test_a_job_that_ends_without_a_result_is_no_success(project, transforms, course, reason, message, tried_again):
    transforms.courses, transforms.reason = [course, ["Completed"]], reason
    assert message in error(project)
    project.run("w")
    assert (len(transforms.jobs), project.column("from d.scores")) == (1 + tried_again, [0.75] * tried_again)


@pytest.mark.parametrize("course", [["Throttled", "InProgress", "Completed"], ["Throttled", "Completed"]])
def test_the_next_run_attaches_to_the_job_that_was_paid_for(project, transforms, course):
    transforms.courses = [course]
    assert "Throttling" in error(project)
    project.run("w")
    assert (len(transforms.requests), transforms.stopped, project.column("from d.scores")) == (1, [], [0.75])


@pytest.mark.parametrize(
    ("operation", "code"), [("CreateTransformJob", "ResourceLimitExceeded"), ("DescribeModel", "AccessDeniedException")]
)
def test_a_refusal_does_not_condemn_the_file(project, transforms, operation, code):
    transforms.courses, transforms.refusals = [["Completed"]], {operation: code}
    assert code in error(project)
    project.run("w")
    assert project.column("from d.scores") == [0.75]


def test_a_timeout_stops_the_job(project, transforms):
    transforms.courses = [["InProgress"], ["Completed"]]
    project.workflow("w", SCORE | {"timeout": 0.1})
    assert "timed out" in error(project)
    assert transforms.stopped == list(transforms.jobs) != []
    project.workflow("w", SCORE)
    project.run("w")
    assert project.column("from d.scores") == [0.75]
