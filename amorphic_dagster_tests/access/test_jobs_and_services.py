import pytest

from amorphic_dagster import AccessDenied, open_lake
from amorphic_dagster.errors import UsageError
from amorphic_dagster_tests.access.company import PEOPLE, ROWS, SECRET, staff, view

OUT = {"update": "reload", "access": {"editor": ["quinn"]}}


@pytest.fixture
def hr(hr):
    hr.upload("hr.staff", "a.csv", ROWS, "--as", "ed")
    return hr


def log(project, *options):
    return [(e["user"], e["action"], e["dataset"], e["detail"]) for e in project("audit", "--json", *options).json]


def test_a_job_that_reads_a_view_cannot_name_its_sources(hr):
    view(hr, "reports.first", "select id from hr.staff where id = 1")
    hr.dataset("qa.out", {"id": "integer"}, **OUT)
    job = {"reads": ["reports.first"], "writes": ["qa.out"]}
    hr.sql_job("copy", "select s.id from reports.first, hr.staff s", **job)
    run = hr.run("copy", code=1)
    assert "not a dataset that this SQL may read" in hr("logs", run["run_id"]).out
    assert log(hr, "--refused")[0][1:] == ("query", "hr.staff", "it is not in the job's `reads`")
    hr.sql_job("copy", "from reports.first", **job)
    hr.run("copy")
    assert hr.column("from qa.out") == [1]


def test_a_job_has_the_rights_of_the_user_that_it_runs_as(hr):
    hr.dataset("qa.out", {"id": "integer", "name": "varchar"}, **OUT)
    job = {"reads": ["hr.staff"], "writes": ["qa.out"]}
    hr.sql_job("copy", "from hr.staff", **job)
    assert "every column" in hr("run", "copy", "--as", "quinn", code=2).err
    hr.sql_job("copy", "from hr.staff", run_as="quinn", **job)
    run = hr.run("copy", "--as", "quinn")
    assert hr.rows("from qa.out") == [(1, "Ada"), (2, "Bo")]
    assert ("quinn", "files added", "qa.out") in [entry[:3] for entry in log(hr)]
    assert [len(hr("runs", "--json", "--as", user).json) for user in ("quinn", "rita")] == [1, 0]
    assert "refused" in hr("logs", run["run_id"], "--as", "rita", code=2).err
    hr.sql_job("copy", "from hr.staff", run_as="rita", **job)
    assert "rita needs Editor access to qa.out" in hr("check", code=2).text
    assert "rita needs Editor" in hr("logs", hr.run("copy", code=1)["run_id"]).out


def test_a_script_gets_neither_hidden_columns_nor_originals(hr):
    script = """
        job.properties["columns"] = " ".join(job.read("hr.staff").columns)
        try:
            job.files("hr.staff")
        except Exception as error:
            job.properties["files"] = str(error)
    """
    hr.python_job("look", script, reads=["hr.staff"], run_as="quinn")
    found = hr.run("look")["properties"]
    assert (found["columns"], "every column" in found["files"]) == ("id name", True)


def test_a_service_gets_the_same_decisions(hr, tmp_path):
    with open_lake(hr.root, user="quinn") as lake:
        assert lake.query("from hr.staff where name = $who", {"who": "Ada"}).to_pylist() == [{"id": 1, "name": "Ada"}]
        assert lake.rights("hr.staff").hidden == {"ssn", "salary"}
        told = [lake.datasets(), lake.describe("hr.staff"), lake.profile("hr.staff"), lake.search_files("*")]
        assert all(told)
        assert not [word for word in (SECRET, "ssn") if word in str(told)]
        assert lake.files("hr.staff") == hr.files("hr.staff", "--as", "quinn")
        with pytest.raises(AccessDenied):
            lake.download("hr.staff", tmp_path)
        with pytest.raises(AccessDenied):
            lake.upload("hr.staff", [hr.write("b.csv", ROWS)])
    with open_lake(hr.root, user="olga") as lake:
        assert [file["status"] for file in lake.upload("hr.staff", [hr.root / "b.csv"])] == ["completed"]
        assert [path.read_text() for path in lake.download("hr.staff", tmp_path / "out")] == [ROWS, ROWS]
    assert log(hr)[0] == ("olga", "files added", "hr.staff", "1 file")
    with pytest.raises(UsageError), open_lake(hr.root, user=None):
        pass


def test_the_log_has_each_change_of_policy_once(hr):
    before = log(hr)
    assert ("policy added", "hr.staff", "ssn is hidden from tag:dept:qa") in [entry[1:] for entry in before]
    hr.write("access/people.yaml", PEOPLE.replace("members: [quinn]", "members: [nick]"))
    assert {entry[1:] for entry in log(hr) if entry not in before} == {
        ("policy removed", None, "user:quinn is in group:testers"),
        ("policy added", None, "user:nick is in group:testers"),
    }
    assert len(log(hr)) == len(before) + 2


def test_the_log_outlives_a_dataset_and_holds_no_value(hr):
    hr("query", f"from hr.staff where ssn = '{SECRET}'", "--as", "quinn", code=2)
    hr("delete-dataset", "hr.staff", "--yes", "--as", "olga")
    assert log(hr, "hr.staff", "--user", "quinn") == [("quinn", "query", "hr.staff", "hidden columns: ssn")]
    assert [entry[1] for entry in log(hr, "hr.staff", "--user", "olga")] == ["delete-dataset", "files deleted"]
    assert log(hr, "--since", "2999-01-01") == []


def test_access_show_says_why_and_metrics_count_who(hr):
    shown = {row["user"]: row for row in hr("access", "show", "--json").json}
    assert shown["quinn"]["why"] == "Read Only from tag dept:qa, as a member of testers"
    assert (shown["quinn"]["hidden_columns"], "nick" in shown) == (["salary", "ssn"], False)
    assert hr("access", "show", "hr.staff", "--user", "nick", "--json").json[0]["why"] == "no grant"
    assert [row["user"] for row in hr("access", "show", "--json", "--as", "rita").json] == ["rita"]
    metrics = hr("metrics", "hr.staff", "--json").json
    assert (metrics["AuthorizedUsers"], metrics["AuthorizedGroups"]) == (5, 1)
    staff(hr, access={})
    assert hr("metrics", "hr.staff", "--json").json["AuthorizedUsers"] == 2


def test_a_scripts_tries_at_undeclared_datasets_are_audited(hr):
    script = """
        for name in ("hr.staff", "hr.staff", "no.such"):
            try:
                job.read(name)
            except Exception:
                pass
        if job.arguments["write"]:
            job.write_file("hr.staff", "b.csv", "")
    """
    hr.python_job("pry", script, run_as="quinn")
    reading, writing = (
        ("quinn", "job pry", "hr.staff", f"it is not in the job's `{use}`") for use in ("reads", "writes")
    )
    hr.run("pry", "-a", "write=")
    assert log(hr, "--refused") == [reading]
    hr.run("pry", "-a", "write=yes", code=1)
    assert log(hr, "--refused") == [writing, reading, reading]
