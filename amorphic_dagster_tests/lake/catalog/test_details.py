import json
import re

import pytest

from amorphic_dagster.lake import users

TABLE = {"id": "integer"}


@pytest.fixture
def log_in(monkeypatch):
    def as_user(name):
        monkeypatch.setenv("LOGNAME", name)
        users._login.cache_clear()

    yield as_user
    users._login.cache_clear()


def describe(project, *arguments):
    return project("describe", *arguments, "--json").json


def test_amorphics_payload_loads_unchanged(project):
    payload = {
        "DatasetName": "Berths",
        "DatasetDescription": "",
        "Domain": "Harbour",
        "ConnectionType": "api",
        "IsDataValidationEnabled": True,
        "SerDe": "OpenCSVSerde",
        "FileDelimiter": ",",
        "FileType": "csv",
        "IsDataCleanupEnabled": False,
        "IsDataProfilingEnabled": True,
        "LifeCyclePolicyStatus": "Disabled",
        "TargetLocation": "s3athena",
        "MalwareDetectionOptions": {"ScanForMalware": False, "AllowUnscannableFiles": False},
        "SkipFileHeader": True,
        "SkipLZProcess": False,
        "TableUpdate": "append",
        "DataMetricsCollectionOptions": {"IsMetricsCollectionEnabled": True},
        "IcebergTableOptions": {"IsIcebergTable": False, "TableProperties": []},
        "DatasetSchema": [
            {"name": "Vessel", "type": "varchar(80)", "description": ""},
            {"name": "Quay", "type": "varchar(8)", "description": "Where it lies"},
        ],
        "PartitionKeys": [{"rank": 1, "name": "season", "type": "varchar(16)"}],
    }
    project.write("datasets/berths.json", json.dumps(payload, indent=4))
    project("check")
    project.upload("Harbour.Berths", "a.csv", "Vessel,Quay\nTern,007\n", "--partition", "season=winter")
    assert project.query("from harbour.berths") == [{"Vessel": "Tern", "Quay": "007", "season": "winter"}]
    details = describe(project, "harbour.berths")
    assert (details["enable_data_profiling"], details["enable_data_metrics_collection"]) == (True, True)
    assert details["columns"][1] == {"name": "Quay", "type": "varchar(8)", "description": "Where it lies"}


def test_a_misspelt_metrics_option_is_an_error(project):
    project.dataset("d.t", DataMetricsCollectionOptions={"IsMetricCollectionEnabled": True})
    assert "did you mean 'IsMetricsCollectionEnabled'" in project("check", code=2).text


def test_who_created_and_changed_what(project, log_in):
    project.dataset("d.t", TABLE, same_name="replace")
    assert describe(project, "d.t")["created_by"] is None
    log_in("ann")
    project.upload("d.t", "a.csv", "id\n1\n")
    project.dataset("d.t", TABLE, same_name="replace", description="New")
    assert describe(project, "d.t")["edited_since"] == ["description"]
    log_in("bob")
    project.upload("d.t", "b.csv", "id\n2\n")
    log_in("cy")
    project("delete", "d.t", "a.csv", "--yes")
    details = describe(project, "d.t")
    assert [details[f"{verb}_by"] for verb in ("created", "modified", "written")] == ["ann", "bob", "cy"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", details["created_at"])
    assert details["edited_since"] == []
    assert [(c["user"], c["action"], c["subject"]) for c in project("changes", "d.t", "--json").json] == [
        ("cy", "deleted", "a.csv"),
        ("bob", "added", "b.csv"),
        ("bob", "edited", "description"),
        ("ann", "added", "a.csv"),
        ("ann", "created", "d.t"),
    ]


def test_a_recorded_definition_holds_nothing_from_the_environment(local_project, monkeypatch):
    project = local_project  # whose ledger can be searched as bytes
    monkeypatch.setenv("HUSH", "swordfish")
    project.dataset("d.t", TABLE, null_values=["${env:HUSH}"])
    project.upload("d.t", "a.csv", "id\n1\n")
    ledger = b"".join(path.read_bytes() for path in project.root.glob("lake/ledger.db*"))
    assert b"${env:HUSH}" in ledger
    assert b"swordfish" not in ledger


def test_only_an_api_dataset_takes_hand_uploads_and_each_file_knows_its_source(project):
    project.dataset("d.fed", TABLE, ConnectionType="Ext API")
    assert "connection_type: api" in project.upload("d.fed", "a.csv", "id\n1\n", code=2).err
    assert project.files("d.fed") == []
    dropped = project.drop("d.fed", "b.csv", "id\n1\n")
    project("process", "d.fed")
    assert describe(project, "d.fed", "b.csv")["source"] == str(dropped)


def test_status(project):
    project.dataset("d.t", TABLE, update="reload")
    project.upload("d.t", "a.csv", "id\n1\n", "--hold")
    assert describe(project, "d.t")["status"] == "reloading"
    project("process", "d.t")
    assert describe(project, "d.t")["status"] == "active"
    project.dataset("d.t", {"id": "date"}, update="reload")
    assert [item["status"] for item in project("datasets", "--json").json] == ["needs_rebuild"]


def test_dependents_sources_and_what_a_file_was_made_from(project):
    project.dataset("d.t", TABLE, classifications=["PII"])
    project.dataset("d.out", TABLE)
    project.write("datasets/v.sql", "select id * 2 twice from d.out")
    project.define("datasets", "v", domain="d", view="v.sql")
    project.sql_job("copy", "from d.t", reads=["d.t"], writes=["d.out"], write_mode="overwrite")
    project.define("schedules", "new", run="copy", on_new_files=["d.t"])
    assert describe(project, "d.t")["dependents"] == ["job copy", "schedule new"]
    view = describe(project, "d.v")
    assert (view["kind"], view["sources"], view["classified_sources"]) == ("standard view", ["d.out"], ["d.t"])
    assert [column["name"] for column in view["columns"]] == ["twice"]
    project.upload("d.t", "a.csv", "id\n1\n")
    project.run("copy")
    made = describe(project, "d.out", project.files("d.out")[0]["name"])
    assert (made["producer"], made["made_from"]) == ("job:copy", ["d.t/a.csv"])
    assert re.search(r"dependents +job copy, schedule new", project("describe", "d.t").out)
