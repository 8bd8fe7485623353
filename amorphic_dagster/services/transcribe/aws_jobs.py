"""One job of Amazon Transcribe or Transcribe Medical, whose calls differ only in their names."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from amorphic_dagster.errors import AmorphicError, BadFile, SetupError, TransientError
from amorphic_dagster.services.aws import aws_errors, error_code, poll
from amorphic_dagster.services.cancellation import Cancellation

_SETUP_WORDS = ("permission", "access", "bucket", "kms", "s3")
_FILE_WORDS = ("media", "audio", "file", "sample rate", "channel", "language", "speech")


class Job:
    """A job has no token, and cannot be stopped. Its name is unique in the account, so a retry finds it by that."""

    def __init__(self, client: Any, medical: bool, name: str) -> None:
        self._client = client
        self._noun = "MedicalTranscriptionJob" if medical else "TranscriptionJob"
        self._suffix = "medical_transcription_job" if medical else "transcription_job"
        self._name = name

    def finish(
        self, request: Mapping[str, Any], has_output: Callable[[], bool], cancellation: Cancellation
    ) -> dict[str, Any]:
        """Starts the job or attaches to it, and returns its description once it has completed."""
        if not self._start(request):
            status = self._call("get")[self._noun]["TranscriptionJobStatus"]
            if status == "FAILED" or (status == "COMPLETED" and not has_output()):
                self._call("delete")
                self._start(request)
        job = poll(self._ended, sleep=cancellation.sleep)
        if job["TranscriptionJobStatus"] == "FAILED":
            raise _failure(job.get("FailureReason", "no reason was given"))
        return job

    def _start(self, request: Mapping[str, Any]) -> bool:
        """False if a job of this name exists."""
        with aws_errors("transcribe"):
            try:
                self._method("start")(**request)
            except self._client.exceptions.ClientError as error:
                if error_code(error) != "ConflictException":
                    raise
                return False
        return True

    def _ended(self) -> dict[str, Any] | None:
        job = self._call("get")[self._noun]
        return job if job["TranscriptionJobStatus"] in ("COMPLETED", "FAILED") else None

    def _call(self, verb: str) -> Any:
        with aws_errors("transcribe"):
            return self._method(verb)()

    def _method(self, verb: str) -> Callable[..., Any]:
        return partial(getattr(self._client, f"{verb}_{self._suffix}"), **{f"{self._noun}Name": self._name})


def _failure(reason: str) -> AmorphicError:
    """The reason is only prose. One that blames neither the file nor the set-up is worth another try."""
    message, lowered = f"transcribe: the job failed: {reason}", reason.lower()
    if "internal" in lowered:
        return TransientError(message)
    if any(word in lowered for word in _SETUP_WORDS):
        return SetupError(message)
    return (BadFile if any(word in lowered for word in _FILE_WORDS) else TransientError)(message)
