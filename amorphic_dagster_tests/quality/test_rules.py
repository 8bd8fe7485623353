import time

import pytest

from amorphic_dagster.planning import quality


def define(project, *columns, ref="d.t", **fields):
    domain, name = ref.split(".")
    project.define("datasets", name, domain=domain, file_type="csv", columns=list(columns), **fields)


def column(name, kind, **rules):
    return {"name": name, "type": kind, **rules}


def checks(project, *datasets, code=0):
    return {found["check"]: found for found in project("quality", *datasets, "--json", code=code).json}


@pytest.mark.parametrize(
    ("kind", "rule", "good", "bad", "reason"),
    [
        ("integer", {"required": True}, ["0"], "", "required"),
        ("varchar", {"required": True}, ["x"], "  ", "required"),
        ("bigint", {"max": 2**53}, [str(2**53), ""], str(2**53 + 1), "at most 9007199254740992"),
        ("decimal(10,2)", {"range": ["0.10", 5]}, ["0.1", "5.00"], "0.09", "at least 0.10 and at most 5"),
        ("real", {"max": 0.1}, ["0.1"], "0.2", "at most 0.1"),
        ("double", {"min": 0}, ["0"], "NaN", "at least 0"),
        ("date", {"min": "2026-01-01"}, ["2026-01-01"], "2025-12-31", "at least"),
        ("timestamptz", {"max": "2026-01-01T00:00:00Z"}, ["2026-01-01T01:00:00+02:00"], "2026-01-01T00:00:01Z", "most"),
        ("time", {"min": "09:00"}, ["09:00:00"], "08:59:59", "at least"),
        ("varchar", {"pattern": "ab|[A-Z]{2}"}, ["ab", "DE", ""], "abDE", "pattern"),
        ("varchar", {"allowed_values": ["NO", "007"]}, ["NO", "007", ""], "7", "not one of 'NO', '007'"),
        ("integer", {"allowed_values": [1, 2]}, ["01", "2.0"], "3", "not one of"),
        ("boolean", {"allowed_values": [True]}, ["yes"], "no", "not one of"),
    ],
)
def test_a_row_that_breaks_a_rule_rejects_its_file(project, kind, rule, good, bad, reason):
    define(project, column("id", "integer"), column("v", kind, **rule))
    lines = ["id,v", *(f"1,{value}" for value in good)]
    project.upload("d.t", "good.csv", "\n".join(lines))
    error = project.upload("d.t", "bad.csv", "\n".join([*lines, f"2,{bad}"]), code=1).err
    assert f"row {len(lines)} (line {len(lines) + 1}), column v: '{bad}'" in error and reason in error
    assert project.column("select count(*) from d.t") == [len(good)]
    assert [name for name, found in checks(project, code=1).items() if not found["passed"]] == ["files_accepted"]


def test_a_rule_rejects_what_a_job_writes_and_mails_it(project):
    define(project, column("n", "integer", min=0), notify="ops@example.com")
    project.sql_job("j", "select unnest([1, -5]) n", writes=["d.t"])
    assert "row 2, column n: '-5' is out of range" in project("run", "j", code=1).text
    assert project.rows("from d.t") == []
    assert "'-5'" in project.mails()[0].get_content()


@pytest.mark.parametrize(
    ("rules", "fields", "message"),
    [
        ({"min": "1.5"}, {}, "'1.5' is not a value"),
        ({"max": 2**31}, {}, "is not a value"),
        ({"min": 2, "max": 1}, {}, "above `max`"),
        ({"pattern": "x"}, {}, "applies to text"),
        ({"pattern": "(?=x)"}, {}, "RE2"),
        ({"range": 5}, {}, "range: [1, 10]"),
        ({"requird": True}, {}, "did you mean 'required'"),
        ({}, {"rules": [{"unique": ["m"]}]}, "'m' is not a column"),
        ({"unique": True}, {"rules": [{"unique": "n"}]}, "two checks"),
        ({}, {"rules": [{"freshness": "24"}]}, "26 hours"),
        ({}, {"rules": [{"sql": "from d.t"}]}, "needs a `name`"),
        ({}, {"rules": [{"name": "r", "sql": "select nope from d.t"}]}, "nope"),
        ({}, {"rules": [{"name": "r", "sql": "delete from d.t"}]}, "one SELECT"),
        ({}, {"rules": [{"freshness": "1h", "row_count": {"min": 1}}]}, "exactly one"),
        ({}, {"notify": "nobody"}, "mail addresses"),
        ({}, {"update": "reload", "SkipLZProcess": True}, "only applies"),
        ({}, {"MalwareDetectionOptions": {"ScanForMalwar": True}}, "ScanForMalware"),
    ],
)
def test_check_refuses_a_rule_that_cannot_work(project, rules, fields, message):
    define(project, column("n", "integer", **rules), **fields)
    output = project("check", code=2).text
    assert message in output and "datasets/t.yaml:" in output


def test_rules_over_the_table_see_all_its_files_and_reject_none(project):
    project.dataset("d.known", {"id": "integer"})
    rules = [
        {"unique": ["id", "part"]},
        {"row_count": {"min": 1, "max": 4}},
        {"name": "known", "sql": "select id from d.t anti join d.known using (id) where id > 0;", "severity": "warn"},
    ]
    define(project, column("id", "integer", unique=True), column("part", "varchar"), rules=rules)
    assert "has 0 rows" in checks(project, "d.t", code=1)["row_count"]["description"]
    project.upload("d.t", "a.csv", "id,part\n1,a\n2,a\n,a\n,a\n")
    project.upload("d.known", "k.csv", "id\n1\n")
    assert checks(project, "d.t")["known"]["description"] == "The SQL found 1 row. For example: id '2'"
    project.upload("d.t", "b.csv", "id,part\n1,b\n")
    found = checks(project, "d.t", code=1)
    assert {name for name in found if not found[name]["passed"]} == {"id_unique", "row_count", "known"}
    assert "id '1'" in found["id_unique"]["description"]
    project("delete", "d.t", "b.csv", "--yes")
    assert "warning   d.t known" in project("quality").out


def test_a_latest_record_table_is_judged_by_its_current_rows(project):
    keys = {"update": "latest_record", "record_keys": ["id"], "latest_record_indicator": "v"}
    define(
        project, column("id", "integer", unique=True), column("v", "integer"), rules=[{"row_count": {"max": 1}}], **keys
    )
    project.upload("d.t", "a.csv", "id,v\n1,1\n1,2\n")
    assert all(found["passed"] for found in checks(project).values())


def test_a_rule_that_cannot_be_evaluated_fails_alone(project):
    rules = [{"name": "cast", "sql": "from d.t where v::int > 0"}, {"row_count": {"min": 1}}]
    define(project, column("v", "varchar"), rules=rules)
    project.upload("d.t", "a.csv", "v\nx\n")
    found = checks(project, code=1)
    assert "could not be evaluated" in found["cast"]["description"] and found["row_count"]["passed"]


def test_a_view_has_rules_and_a_rule_stays_in_its_tenant(project):
    project.define("domains", "other", tenant="acme")
    project.dataset("other.secret", {"id": "integer"})
    project.dataset("d.t", {"id": "integer"}, rules=[{"name": "peek", "sql": "from other.secret"}])
    project.write("datasets/v.sql", "from d.t")
    project.define("datasets", "v", domain="d", view="v.sql", rules=[{"unique": "id"}, {"row_count": {"min": 2}}])
    project.upload("d.t", "a.csv", "id\n1\n1\n")
    found = checks(project, code=1)
    assert not found["id_unique"]["passed"] and found["row_count"]["passed"]
    assert "tenants are kept apart" in found["peek"]["description"]


def test_freshness_fails_with_time_alone(project, monkeypatch):
    project.dataset("d.t", {"id": "integer"}, rules=[{"freshness": "2 hours"}])
    assert "no file" in checks(project, code=1)["freshness"]["description"]
    project.upload("d.t", "a.csv", "id\n1\n")
    assert checks(project)["freshness"]["passed"]
    later = time.time() + 7300
    monkeypatch.setattr(quality.time, "time", lambda: later)
    project("rebuild", "d.t")
    assert "more than 2 hours ago" in checks(project, code=1)["freshness"]["description"]


def test_skipping_the_landing_zone_process_skips_scan_and_rules_but_not_types(project):
    options = {"SkipLZProcess": True, "MalwareDetectionOptions": {"ScanForMalware": True}}
    define(project, column("n", "integer", min=0), **options)
    project.upload("d.t", "a.csv", "n\n-1\n-1\n3\n")
    assert "In 2 rows" in checks(project, code=1)["n_range"]["description"]
    project.upload("d.t", "b.csv", "n\n1.5\n", code=1)
    assert project.column("from d.t") == [-1, -1, 3]


def test_classified_values_stay_out_of_checks_and_mail(project):
    rules = [{"name": "all", "sql": "from d.t"}, {"name": "cast", "sql": "select v::int from d.t"}]
    fields = {"rules": rules, "classifications": ["PII"], "notify": "ops@example.com"}
    define(project, column("v", "varchar", unique=True), **fields)
    project.upload("d.t", "a.csv", "v\nsecret1\nsecret1\n")
    define(project, column("v", "varchar", unique=True, pattern="x"), **fields)
    assert "column v: (hidden) does not match" in project.upload("d.t", "b.csv", "v\nsecret2\n", code=1).err
    found = checks(project, code=1)
    assert not any(item["passed"] for item in found.values())
    assert "secret" not in str(found) + project.mails()[0].get_content()
