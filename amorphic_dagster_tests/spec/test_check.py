import json

import pytest

TABLE = {"id": "integer"}


def errors(project):
    return project("check", code=2).out.splitlines()


def test_every_error_is_reported_at_once_with_its_file_and_line(project):
    project.write(
        "datasets/all.yaml",
        "- name: orders\n  domain: sales\n  file_type: csv\n  colums: []\n"
        "- name: notes\n  domain: sales\n  file_type: txt\n"
        "- name: broken\n  domain: sales\n  file_type: csv\n  columns:\n    - {name: a, type: intger}\n",
    )
    project.write(
        "workflows/w.yaml",
        "name: w\nnodes:\n"
        "  - {name: a, type: etl_job, resource: nothing}\n"
        "  - {name: b, type: textract, source: sales.orders, target: sales.notes}\n"
        "  - {name: c, type: textract, source: sales.notes, target: sales.notes}\n"
        "  - {name: d, type: emial}\n"
        "  - {name: e, type: textract, source: sales.broken, target: sales.note}\n"
        "graph:\n  a: {success: [b, z]}\n  b: {success: [a, d]}\n",
    )
    found = errors(project)
    for start, words in [
        ("datasets/all.yaml:4:", "did you mean 'columns'"),
        ("datasets/all.yaml:12:", "did you mean 'integer'"),
        ("workflows/w.yaml:3:", "'nothing' is not a job"),
        ("workflows/w.yaml:4:", "cannot read csv"),
        ("workflows/w.yaml:5:", "cannot read txt"),
        ("workflows/w.yaml:5:", "both the source and the target"),
        ("workflows/w.yaml:6:", "did you mean 'email'"),
        ("workflows/w.yaml:7:", "did you mean 'sales.notes'"),
        ("workflows/w.yaml:9:", "'z' is not a node"),
        ("workflows/w.yaml:", "cycle"),
    ]:
        assert any(line.startswith(start) and words in line for line in found), (start, words, found)
    assert len(found) == 10


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.yaml", "name: a\ndomain: [x\n", "a.yaml:3: not valid YAML"),
        ("a.yaml", "name: a\nname: b\n", "a.yaml:2: the key 'name' appears twice"),
        ("a.json", '{\n\t"name": "a",\n}', "not valid JSON"),
        ("a.json", '{\n\t"name": "a",\n\t"domain": "d",\n\t"FileType": "cvs"\n}', "a.json:4: FileType:"),
        ("a.yaml", "- just text\n", "a.yaml:1: expected keys and values"),
        ("a.yaml", "name: a\ndomain: d\n", "file_type: this key is required"),
        ("a.yaml", "{name: a, domain: temp, file_type: txt}", "reserved in SQL"),
        ("a.yaml", "{name: a, domain: d, file_type: csv, update: latest_record}", "needs `record_keys`"),
        ("a.yaml", "{name: a, domain: d, file_type: csv, date_format: '%d/%m'}", "year, month and day"),
        ("a.yaml", "{name: a, domain: d, file_type: csv, columns: [{name: x, type: decimal(10,2)}]}", "needs quotes"),
        ("a.yaml", '{name: a, domain: "${env:NOT_SET_ANYWHERE}", file_type: csv}', "NOT_SET_ANYWHERE is not set"),
        ("a.yaml", "- {name: a, domain: d, file_type: txt}\n- {name: A, domain: d, file_type: txt}", "also defined at"),
        ("a.yaml", "a: &a [*a]", "nested 50 deep"),
    ],
)
def test_a_broken_file_is_explained(project, name, content, expected):
    project.write(f"datasets/{name}", content)
    assert expected in "\n".join(errors(project))


def test_amorphic_keys_load_and_those_without_effect_are_listed(project):
    payload = {
        "DatasetName": "People",
        "Domain": "Crm",
        "DatasetDescription": "Everyone \U0001f600",
        "FileType": "csv",
        "FileDelimiter": ",",
        "SerDe": "OpenCSVSerde",
        "TargetLocation": "s3athena",
        "TableUpdate": "append",
        "SkipFileHeader": True,
        "DatasetSchema": [{"name": "FirstName", "type": "varchar(256)", "description": ""}],
        "PartitionKeys": [{"rank": 1, "name": "region", "type": "varchar(256)"}],
    }
    project.write("datasets/people.json", json.dumps(payload, indent="\t"))
    assert "people.json:7: SerDe: has no effect here" in project("check").out
    project.upload("crm.people", "a.csv", "FirstName\nAda\n", "--partition", "region=eu")
    assert project.query("select * from crm.people") == [{"FirstName": "Ada", "region": "eu"}]


def test_yaml_does_not_retype_what_the_user_wrote(project):
    project.write(
        "datasets/a.yaml",
        "{name: a, domain: d, file_type: csv, null_values: [NULL, NO], columns: [{name: on, type: text}]}",
    )
    project.upload("d.a", "a.csv", "on\nNULL\nNO\nFalse\n")
    assert project.column("select * from d.a") == [None, None, "False"]


def test_a_dataset_is_found_by_its_id_and_the_environment_is_read(project, monkeypatch):
    monkeypatch.setenv("SEPARATOR", "~")
    project.dataset("d.a", {"x": "integer", "y": "integer"}, id="8f3a", delimiter="${env:SEPARATOR}")
    project.upload("8f3a", "a.csv", "x~y\n1~2\n")
    assert project.rows("select * from d.a") == [(1, 2)]


def test_a_job_that_reads_everything_must_say_how_it_writes(project):
    project.dataset("d.a", TABLE)
    project.dataset("d.b", TABLE)
    project.sql_job("copy", "select * from d.a", reads=["d.a"], writes=["d.b"])
    assert "write_mode" in errors(project)[0]
    project.dataset("d.b", TABLE, update="reload")
    project("check")


def test_nodes_that_run_one_job_with_other_arguments_need_ids(project):
    project.dataset("d.a", TABLE)
    project.python_job("j", "", reads=["d.a"])
    nodes = [{"name": name, "type": "etl_job", "resource": "j", "arguments": {"year": name}} for name in "ab"]
    project.workflow("w", *nodes)
    assert "its own `id`" in errors(project)[0]
    project.workflow("w", *({**node, "id": node["name"]} for node in nodes))
    project("check")


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ({"target": "d.reloaded"}, "only its last increment"),
        ({"write_mode": "overwrite"}, "only its last increment"),
        ({"target": "d.table"}, "writes txt files"),
        ({"mode": "selected"}, "needs `files`"),
        ({"mode": "time_based", "from_time": "yesterday"}, "is not a time"),
    ],
)
def test_a_per_file_node_must_fit_its_datasets(project, node, expected):
    project.dataset("d.pdfs", file_type="pdf")
    project.dataset("d.text", file_type="txt")
    project.dataset("d.reloaded", file_type="txt", update="reload")
    project.dataset("d.table", TABLE)
    project.workflow("w", {"name": "n", "type": "textract", "source": "d.pdfs", "target": "d.text", **node})
    assert expected in errors(project)[0]


def test_scripts_are_checked_without_being_run(project):
    project.dataset("d.a", TABLE)
    project.sql_job("one", "selec 1", writes=["d.a"])
    project.sql_job("two", "select '${year}'", writes=["d.a"])
    project.python_job("three", "def (:")
    project.define("jobs", "four", type="python", script="gone.py")
    found = "\n".join(errors(project))
    assert all(words in found for words in ("syntax error", "as $year", "three.py, line 4", "no file 'gone.py'"))


def test_validation_must_follow_a_job_and_schedules_must_name_what_exists(project):
    project.workflow("w", {"name": "v", "type": "file_load_validation"})
    project.define("schedules", "s", run="x", on_new_files=["d.none"])
    found = "\n".join(errors(project))
    assert all(
        words in found for words in ("must follow an etl_job", "'x' is not a workflow", "'d.none' is not a dataset")
    )
