"""The place on S3 through which an asynchronous AWS job gets its file and leaves its answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amorphic_dagster.errors import BadFile, SetupError
from amorphic_dagster.services.aws import aws_errors, error_code
from amorphic_dagster.spec.project import Project


@dataclass(frozen=True)
class Exchange:
    s3: Any
    bucket: str
    prefix: str  # ends with a slash

    def uri(self, name: str = "") -> str:
        return f"s3://{self.bucket}/{self.prefix}{name}"

    def put(self, path: Path, name: str) -> str:
        """Returns the object's key. One left by an earlier try is not written again, as a job may be reading it."""
        key = self.prefix + name
        with aws_errors("s3"):
            try:
                self.s3.head_object(Bucket=self.bucket, Key=key)
            except self.s3.exceptions.ClientError as error:
                if error_code(error) != "404":
                    raise
                with path.open("rb") as stream:
                    self.s3.upload_fileobj(stream, self.bucket, key)
        return key

    def read(self, key_or_uri: str) -> bytes:
        with aws_errors("s3"):
            key = key_or_uri.removeprefix(f"s3://{self.bucket}/")
            return self.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def keys(self, below: str = "") -> list[str]:
        with aws_errors("s3"):
            pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=self.prefix + below)
            return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def clear(self) -> None:
        for key in self.keys():
            with aws_errors("s3"):
                self.s3.delete_object(Bucket=self.bucket, Key=key)


def exchange_root(project: Project) -> str | None:
    storage = project.settings.storage or ""
    return project.settings.services.staging or (
        f"{storage.rstrip('/')}/staging" if storage.startswith("s3://") else None
    )


@contextmanager
def exchange(project: Project, s3: Any, service: str, key: str) -> Iterator[Exchange]:
    """Emptied when the block ends or blames the file. After any other error it stays, for the next try to attach to.

    Keep the answer with `ServiceCall.once` inside the block, so that a kill just after it repays nothing.
    """
    if not (root := exchange_root(project)):
        raise SetupError(f"{service} reads this file from S3; set `services.staging` to s3://bucket/prefix")
    bucket, _, prefix = root.removeprefix("s3://").rstrip("/").partition("/")
    place = Exchange(s3, bucket, f"{prefix}/{service}/{key}/".lstrip("/"))
    try:
        yield place
    except BadFile:
        place.clear()
        raise
    place.clear()
