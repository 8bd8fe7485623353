"""The folder on S3 through which a run and its Glue worker talk."""

from pathlib import Path
from typing import Any

FOLDER_ARGUMENT = "--amorphic_folder"
BUNDLE = "bundle.zip"
INPUTS_FILE = "inputs.json"
SCRIPT_FOLDER = "script"
OUTPUT_FILE = "output.jsonl"
RESULT_FILE = "result.json"  # written last: with it, all else that the worker leaves is there


def split(address: str) -> tuple[str, str]:
    bucket, _, key = address.removeprefix("s3://").partition("/")
    return bucket, key


class S3Folder:
    def __init__(self, s3: Any, address: str) -> None:
        self._s3 = s3
        self.address = address
        self._bucket, self._prefix = split(f"{address}/")

    def upload(self, path: Path, name: str) -> str:
        from boto3.exceptions import S3UploadFailedError

        try:
            self._s3.upload_file(str(path), self._bucket, self._prefix + name)
        except S3UploadFailedError as error:
            raise error.__context__ or error from None  # the refusal itself, which has a code
        return f"{self.address}/{name}"

    def put(self, name: str, text: str) -> str:
        self._s3.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=text.encode())
        return f"{self.address}/{name}"

    def download(self, name: str, path: Path) -> None:
        self._s3.download_file(self._bucket, self._prefix + name, str(path))

    def get(self, name: str) -> str | None:
        try:
            return self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"].read().decode()
        except self._s3.exceptions.NoSuchKey:
            return None

    def delete(self, name: str) -> None:
        self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    def clear(self) -> None:
        for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=self._prefix):
            if keys := [{"Key": item["Key"]} for item in page.get("Contents", ())]:
                self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": keys})
