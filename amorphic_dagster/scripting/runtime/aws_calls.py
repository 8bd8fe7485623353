"""Answers the boto3 calls through which Amorphic's scripts get parameters and run properties.

Calls about anything but this run and this job's parameters go to AWS, as the script asked.
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial, wraps
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from amorphic_dagster.scripting.runtime.context import job_context

# No bucket can have these names, so a script that hands one to S3 fails and sends no data to a stranger.
SYSTEM_PARAMETERS = {"SYSTEM.S3BUCKET.DLZ": "amorphic:dlz", "SYSTEM.S3BUCKET.LZ": "amorphic:lz"}

Reply = dict[str, Any]


def parameters() -> dict[str, str]:
    return SYSTEM_PARAMETERS | job_context().parameters


def not_given(name: str) -> str:
    return f"add '{name}' to `parameters` in the definition of the job '{job_context().name}'"


def _parameter(name: str) -> Reply:
    return {"Name": name, "Type": "String", "Value": parameters()[name], "Version": 1}


def _get_parameter(request: Reply) -> Reply | None:
    return {"Parameter": _parameter(request["Name"])} if request["Name"] in parameters() else None


def _get_parameters(request: Reply) -> Reply | None:
    if not set(request["Names"]) <= parameters().keys():
        return None
    return {"Parameters": [_parameter(name) for name in request["Names"]], "InvalidParameters": []}


_assigned: set[str] = set()


class _Handed(dict[str, str]):
    """The properties as a script gets them. It notes which the script sets, as a value alone may not show that."""

    def __setitem__(self, name: str, value: str) -> None:
        _assigned.add(name)
        super().__setitem__(name, value)

    def update(self, *others: Any, **named: str) -> None:
        for name, value in dict(*others, **named).items():
            self[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # for Spark's executors


def _get_run_properties(request: Reply) -> Reply | None:
    job = job_context()
    return {"RunProperties": _Handed(job.properties)} if request["RunId"] == job.run_id else None


def _put_run_properties(request: Reply) -> Reply | None:
    job = job_context()
    if request["RunId"] != job.run_id:
        return None
    put = request["RunProperties"]
    # Scripts put back all that they got, which must not force one child's defaults on the next child.
    if "pipeline_execution_id" in put:
        put = {name: value for name, value in put.items() if name in _assigned or job.properties.get(name) != value}
    job.properties.update(put)
    return {}


_ANSWERS: dict[str, dict[str, Callable[[Reply], Reply | None]]] = {
    "ssm": {"GetParameter": _get_parameter, "GetParameters": _get_parameters},
    "glue": {"GetWorkflowRunProperties": _get_run_properties, "PutWorkflowRunProperties": _put_run_properties},
}


def _before_call(service: str, has_region: bool, model: Any, params: Reply, **_: Any) -> Any:
    from botocore.awsrequest import AWSResponse
    from botocore.exceptions import NoRegionError

    answer = _ANSWERS[service].get(model.name)
    request = json.loads(params["body"]) if answer else {}
    if answer and (reply := answer(request)) is not None:
        return AWSResponse(params["url"], 200, {}, None), reply | {"ResponseMetadata": {"HTTPStatusCode": 200}}
    if has_region:
        return None
    if model.name == "GetParameter":
        error = {"Code": "ParameterNotFound", "Message": not_given(request["Name"])}
        return AWSResponse(params["url"], 400, {}, None), {"Error": error, "ResponseMetadata": {"HTTPStatusCode": 400}}
    raise NoRegionError


def _patch(session_module: ModuleType) -> None:
    from botocore.exceptions import NoRegionError

    create_client = session_module.Session.create_client

    @wraps(create_client)
    def create_answering_client(
        session: Any, service_name: str, region_name: Any = None, *rest: Any, **more: Any
    ) -> Any:
        try:
            client, has_region = create_client(session, service_name, region_name, *rest, **more), True
        except NoRegionError:
            if service_name not in _ANSWERS:
                raise
            # Any Region will do, as no call of this client will leave the process.
            client, has_region = create_client(session, service_name, "us-east-1", *rest, **more), False
        if service_name in _ANSWERS:
            client.meta.events.register(f"before-call.{service_name}", partial(_before_call, service_name, has_region))
        return client

    session_module.Session.create_client = create_answering_client


class _PatchOnImport:
    """Importing botocore would slow every script that does not use it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "botocore.session" or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            _patch(module)

        loader.exec_module = execute_and_patch
        return spec


def install() -> None:
    if module := sys.modules.get("botocore.session"):
        _patch(module)
    else:
        sys.meta_path.insert(0, _PatchOnImport())
