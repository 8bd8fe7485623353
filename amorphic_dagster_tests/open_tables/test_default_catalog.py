"""What `storage: s3://...` alone does about Glue."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import botocore.client
import pytest

from amorphic_dagster.targets.open_tables.endpoints import glue_beside_storage
from amorphic_dagster_tests.open_tables import readers

COLUMNS = {"Id": "integer", "note": "varchar"}
STORE = "http://127.0.0.1:9000"


@pytest.fixture
def unset(glue):
    glue.project.settings(storage=f"s3://{glue.bucket.name}/lake", catalog_prefix=glue.database.removesuffix("sales"))
    return glue


@pytest.fixture
def denied(monkeypatch):
    """The operations of Glue that are refused. A call that would leave this machine fails the test."""
    operations, call, strays = set(), botocore.client.BaseClient._make_api_call, []

    def guarded(client, operation, arguments):
        if "127.0.0.1" not in client.meta.endpoint_url:
            strays.append(operation)
        elif operation not in operations:
            return call(client, operation, arguments)
        raise client.exceptions.ClientError({"Error": {"Code": "AccessDeniedException"}}, operation)

    monkeypatch.setattr(botocore.client.BaseClient, "_make_api_call", guarded)
    yield operations
    assert not strays


@pytest.fixture
def object_store():
    """Answers a call of Glue as a plain object store does."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(400)
            self.end_headers()
            self.wfile.write(b"<Error><Code>BadRequest</Code></Error>")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("environment", "answer"),
    [
        ({}, "yes"),
        ({"AWS_ENDPOINT_URL_S3": "https://s3-fips.us-east-1.amazonaws.com"}, "yes"),
        ({"AWS_ENDPOINT_URL_S3": STORE}, "no"),
        ({"AWS_ENDPOINT_URL_S3": STORE, "AWS_ENDPOINT_URL_GLUE": STORE}, "yes"),
        ({"AWS_ENDPOINT_URL": STORE}, "maybe"),
        ({"AWS_ENDPOINT_URL": STORE, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "True"}, "no"),
    ],
)
def test_what_the_environment_tells(monkeypatch, environment, answer):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert glue_beside_storage() == answer


def test_storage_alone_registers_and_none_opts_out(unset):
    unset.define({"id": "integer"})
    unset.upload("a.csv", "id\n1\n")
    unset.agrees(1)
    unset.project.settings(storage=f"s3://{unset.bucket.name}/lake", catalog="none")
    unset.upload("b.csv", "id\n2\n")
    assert boto3.client("glue").get_tables(DatabaseName=unset.database)["TableList"] == []


@pytest.mark.parametrize("is_for_all_services", [False, True])
def test_a_plain_object_store_is_no_trouble(unset, denied, object_store, moto_url, monkeypatch, is_for_all_services):
    tables, project = pytest.importorskip("pyiceberg.table"), unset.project
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", moto_url)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    if is_for_all_services:
        monkeypatch.setenv("AWS_ENDPOINT_URL", object_store)
    unset.define(COLUMNS, iceberg=True)
    project.dataset("sales.plain", COLUMNS, target="lakeformation")
    for ref in ("sales.orders", "sales.plain"):
        assert "warning" not in project.upload(ref, "a.csv", "Id,note\n1,x\n").err
    (shown,) = project("open-tables", "--json").json.values()
    assert (shown["status"], "athena" in shown) == ("current", False)
    table = tables.StaticTable.from_metadata(shown["location"], {"s3.endpoint": moto_url, "s3.region": "us-east-1"})
    assert table.scan().to_arrow().to_pylist() == [{"Id": 1, "note": "x"}]
    project("publish")


def test_a_process_with_an_endpoint_for_s3_alone_leaves_the_entry(unset, denied, moto_url, monkeypatch):
    unset.define({"id": "integer"})
    unset.upload("a.csv", "id\n1\n")
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("AWS_ENDPOINT_URL_S3", moto_url)
        elsewhere.delenv("AWS_ENDPOINT_URL")
        assert "AWS_ENDPOINT_URL_GLUE" in unset.project.upload("sales.orders", "b.csv", "id\n2\n").err
    assert unset.read().num_rows == 1
    unset.project("publish")
    unset.agrees(2)


@pytest.mark.parametrize(("operation", "iceberg"), [("GetTable", True), ("CreateTable", False), ("CreateTable", True)])
def test_a_missing_permission_holds_up_nothing_else(unset, denied, operation, iceberg):
    pytest.importorskip("pyiceberg")
    project = unset.project
    denied.add(operation)
    unset.define({"id": "integer", "note": "varchar"}, iceberg=iceberg)
    warning = project.upload("sales.orders", "a.csv", "id,note\n1,secret\n").err
    assert all(part in warning for part in ("AccessDenied", "glue:GetDatabase", "`catalog: none`", "is committed"))
    project.upload("sales.orders", "b.csv", "id,note\n2,kept\n")
    project("delete", "sales.orders", "a.csv", "--permanent", "--yes")
    assert unset.holding("secret") == []
    assert not iceberg or readers.iceberg_in_folder(project, "sales.orders").scan().to_arrow().num_rows == 1
    settings = (project.root / "amorphic.yaml").read_text()
    project.write("amorphic.yaml", f"{settings}catalog: none\n")
    unset.upload("c.csv", "id,note\n3,kept\n")
    project.write("amorphic.yaml", settings)
    denied.clear()
    project("publish")
    unset.agrees(2)
