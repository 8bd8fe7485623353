"""AWS's five kinds of import. botocore checks each request and reply against its models, and S3 is moto's."""

import gzip
import json
import uuid
from datetime import UTC, datetime

from botocore.stub import Stubber

from amorphic_dagster.services import aws as shared
from amorphic_dagster.services.health_stores import aws

ROLE = "arn:aws:iam::123456789012:role/import"
DATA_STORE = "a" * 32
STORES = {
    "healthlake": {"store_id": DATA_STORE, "kms_key_id": "alias/health"},
    "healthimaging": {"store_id": DATA_STORE},
    "sequence": {"store_id": "1234567890"},
    "variant": {"store_id": "variants"},
    "annotation": {"store_id": "annotations"},
}


class AwsStandIn:
    """A job gives each of `statuses` in turn, and refuses what has REFUSE in it."""

    def __init__(self, monkeypatch, bucket):
        self.bucket, self.statuses, self.message = bucket, ["COMPLETED"], "about SECRET"
        self.jobs, self.sent = {}, []
        self.errors = {}  # by operation, for its next call
        self.loses_answer = self.reports_nothing = False
        self.state = "ACTIVE"
        monkeypatch.setattr(aws, "client", self._client)
        monkeypatch.setattr(shared, "LONGEST_POLL_SECONDS", 0)

    def _client(self, service, region):
        client = shared.client(service, region)
        if service == "s3":
            return client
        stubber = Stubber(client)

        def answer(params, model, **_):
            operation = next(k for k, v in client.meta.method_to_api_mapping.items() if v == model.name)
            verb = operation.partition("_")[0].replace("describe", "get")
            if code := self.errors.pop(verb if operation != "get_datastore" else operation, None):
                return stubber.add_client_error(operation, code)
            reply = getattr(self, f"_{verb}")(operation, params)
            if verb == "start" and self.loses_answer:
                self.loses_answer = False
                return stubber.add_client_error(operation, "InternalServerException", http_status_code=500)
            return stubber.add_response(operation, reply)

        client.meta.events.register("provide-client-params", answer)
        stubber.activate()
        return client

    def _objects(self, uri):
        found = self.bucket.objects.filter(Prefix=uri.removeprefix(f"s3://{self.bucket.name}/"))
        return {item.key: item.get()["Body"].read() for item in found}

    def _report(self, uri, name, entries):
        if not self.reports_nothing:
            key = f"{uri.removeprefix(f's3://{self.bucket.name}/')}{DATA_STORE}-import/{name}"
            self.bucket.put_object(Key=key, Body="".join(json.dumps(entry) + "\n" for entry in entries))

    def _start(self, operation, request):
        token = request.get("ClientToken") or request.get("clientToken") or str(uuid.uuid4())
        job = {"fhir": token[:32], "dicom": token[:32], "read": str(int(token[:8], 16) + 10**10)}
        job = job.get(kind := operation.split("_")[1], token)
        if job not in self.jobs:
            self.jobs[job] = request, iter(self.statuses), self.statuses[-1]
            self.sent.append(sorted(body for key, body in self._objects("").items() if "/in/" in key))
        now = datetime.now(UTC)
        return {
            "fhir": {"JobId": job, "JobStatus": "SUBMITTED"},
            "dicom": {"jobId": job, "jobStatus": "SUBMITTED", "datastoreId": DATA_STORE, "submittedAt": now},
            "read": _read_set_job(job, "SUBMITTED"),
        }.get(kind, {"jobId": job})

    def _list(self, operation, _):
        return {f"{operation.split('_')[1]}ImportJobs": [_vcf_job(job, "IN_PROGRESS", operation) for job in self.jobs]}

    def _get(self, operation, asked):
        if operation == "get_datastore":
            described = {"datastoreId": DATA_STORE, "datastoreName": "images", "datastoreStatus": self.state}
            return {"datastoreProperties": described}
        request, statuses, last = self.jobs[job := asked.get("JobId") or asked.get("jobId") or asked["id"]]
        status, kind = next(statuses, last), operation.split("_")[1]
        if kind in ("fhir", "dicom", "read"):
            return getattr(self, f"_{kind}_job")(job, status, request)
        items = [item | {"jobStatus": self._state(item["source"], status, "COMPLETED")} for item in request["items"]]
        reply = _vcf_job(job, status, operation) | {"items": items, "statusMessage": self.message}
        reply |= {"runLeftNormalization": False, "completionTime": datetime.now(UTC)}
        return reply | ({"formatOptions": {"vcfOptions": {}}} if kind == "annotation" else {})

    def _state(self, uri, status, good):
        if any("REFUSE" in str(plain(body)) for body in self._objects(uri).values()):
            return "FAILED"
        return good if status.startswith("COMPLETED") else "IN_PROGRESS"

    def _read_job(self, job, status, request):
        sources = [
            source
            | {"status": self._state(source["sourceFiles"]["source1"], status, "FINISHED"), "readSetId": "7" * 10}
            for source in request["sources"]
        ]
        return _read_set_job(job, status) | {"sources": sources, "statusMessage": self.message}

    def _fhir_job(self, job, status, request):
        (body,) = self._objects(request["InputDataConfig"]["S3Uri"]).values()
        resources = list(map(json.loads, body.splitlines())) if status.startswith("COMPLETED") else []
        outcome = {"statusCode": 400, "jsonBlob": {"issue": [{"diagnostics": self.message}]}}
        failures = [
            {
                "lineId": line,
                "resourceId": r["id"],
                "resourceType": r["resourceType"],
                "UpdateResourceResponse": outcome,
            }
            for line, r in enumerate(resources, 1)
            if "REFUSE" in str(r)
        ]
        self._report(request["JobOutputDataConfig"]["S3Configuration"]["S3Uri"], "FAILURE/resources.ndjson", failures)
        described = {"JobId": job, "JobStatus": status, "SubmitTime": datetime.now(UTC), "Message": self.message}
        described |= {key: request[key] for key in ("DatastoreId", "InputDataConfig")}
        counts = {"TotalNumberOfResourcesImported": len(resources) - len(failures)}
        return {"ImportJobProperties": described | {"JobProgressReport": counts}}

    def _dicom_job(self, job, status, request):
        files = self._objects(request["inputS3Uri"]) if status == "COMPLETED" else {}
        bad = {key for key, body in files.items() if b"REFUSE" in body}
        taken = {"importResponse": {"imageSetId": "b" * 32}}
        refused = {"exception": {"exceptionType": "ValidationException", "message": self.message}}
        for name, keys, entry in (("SUCCESS/success", files.keys() - bad, taken), ("FAILURE/failure", bad, refused)):
            self._report(request["outputS3Uri"], f"{name}.ndjson", ({"inputFile": key} | entry for key in keys))
        described = {key: value for key, value in request.items() if key != "clientToken"}
        return {"jobProperties": described | {"jobId": job, "jobStatus": status, "message": self.message}}


def plain(body):
    return gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body


def _read_set_job(job, status):
    return {
        "id": job,
        "sequenceStoreId": "1" * 10,
        "roleArn": ROLE,
        "status": status,
        "creationTime": datetime.now(UTC),
    }


def _vcf_job(job, status, operation):
    times = dict.fromkeys(("creationTime", "updateTime"), datetime.now(UTC))
    version = {"versionName": "first"} if "annotation" in operation else {}
    return {"id": job, "destinationName": "store", "roleArn": ROLE, "status": status, **times, **version}
