"""Amazon Transcribe's jobs behind real botocore clients. moto's own jobs write no transcript."""

import json
import re
from types import SimpleNamespace

from botocore.validate import validate_parameters

from amorphic_dagster.services import aws


def transcript_file(script):
    """As a job writes it, for pairs of a speaker and a line."""
    items = []
    for speaker, line in script:
        for content in re.findall(r"[.,?]|[^\s.,?]+", line):
            item = {"type": "punctuation", "alternatives": [{"confidence": "0.0", "content": content}]}
            if content not in ".,?":
                scores = {"redactions": [{"confidence": "1.0"}]} if content == "[PII]" else {"confidence": "0.98"}
                item = {"type": "pronunciation", "alternatives": [{"content": content, **scores}]}
                item |= {"start_time": str(len(items) / 4), "end_time": str((len(items) + 1) / 4)}
            items.append(item | {"speaker_label": speaker})
    return {"results": {"transcripts": [{"transcript": " ".join(line for _, line in script)}], "items": items}}


def check_limits(value, shape):
    """What botocore leaves to the server: patterns, choices and upper bounds."""
    rules = shape.metadata
    if shape.type_name == "structure":
        for name, member in value.items():
            check_limits(member, shape.members[name])
    elif shape.type_name == "string":
        assert len(value) <= rules.get("max", len(value)) and value in rules.get("enum", [value]), value
        assert re.fullmatch(rules.get("pattern", ".*"), value), value
    elif shape.type_name == "integer":
        assert value <= rules["max"]


class TranscribeStandIn:
    def __init__(self, monkeypatch, bucket, plain, redacted):
        self.bucket, self.files = bucket, {"plain": plain, "redacted": redacted}
        self.jobs, self.started, self.written = {}, [], []
        self.failures = []  # the reasons with which the next jobs fail
        self.outages = 0  # how many of the next polls fail
        make_client = aws.client

        def client(service, region=None):
            made = make_client(service, region)
            made.meta.events.register("before-parameter-build.transcribe", self._remember)
            made.meta.events.register("before-call.transcribe", self._reply)
            return made

        monkeypatch.setattr(aws, "client", client)

    def _remember(self, params, context, **_):
        context["request"] = params

    def _reply(self, model, context, **_):
        request = context["request"]
        check_limits(request, model.input_shape)
        verb, noun = re.fullmatch(r"(Start|Get)(\w+)", model.name).groups()
        name = request[f"{noun}Name"]
        if verb == "Start" and name in self.jobs:
            return SimpleNamespace(status_code=400), {"Error": {"Code": "ConflictException"}}
        if verb == "Get" and self.outages:
            self.outages -= 1
            return SimpleNamespace(status_code=400), {"Error": {"Code": "LimitExceededException"}}
        if verb == "Start":
            self.started.append(request)
            self.jobs[name] = request, {"TranscriptionJobStatus": "QUEUED"}
        reply = {noun: dict(self.jobs[name][1])}
        if verb == "Get" and reply[noun]["TranscriptionJobStatus"] == "QUEUED":
            self._finish(name, *self.jobs[name])
        validate_parameters(reply, model.output_shape)
        return SimpleNamespace(status_code=200), reply

    def _finish(self, name, request, job):
        assert self.bucket.Object(request["Media"]["MediaFileUri"].split("/", 3)[3]).content_length
        if self.failures:
            job.update(TranscriptionJobStatus="FAILED", FailureReason=self.failures.pop(0))
            return
        job.update(TranscriptionJobStatus="COMPLETED", LanguageCode=request.get("LanguageCode", "en-US"), Transcript={})
        forms = request.get("ContentRedaction", {}).get("RedactionOutput", "unredacted").split("_and_")
        for form in forms:
            plain = form == "unredacted"
            folder = request["OutputKey"] + ("medical/" if "Specialty" in request else "")
            key = f"{folder}{'' if plain else 'redacted-'}{name}.json"
            self.written.append(body := json.dumps(self.files["plain" if plain else "redacted"]))
            self.bucket.put_object(Key=key, Body=body)
            field = "TranscriptFileUri" if plain else "RedactedTranscriptFileUri"
            job["Transcript"][field] = f"https://s3.us-east-1.amazonaws.com/{self.bucket.name}/{key}"
