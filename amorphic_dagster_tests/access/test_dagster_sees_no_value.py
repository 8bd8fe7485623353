import io
import zipfile

import dagster as dg
import openpyxl
import pytest

from amorphic_dagster import build_definitions
from amorphic_dagster_tests.access.company import ROWS, SALARY, SECRET, staff, view


def test_no_restricted_value_reaches_dagster(hr, capfd):
    staff(hr, partition_keys=["ssn"], enable_data_profiling=True, rules=[{"unique": ["ssn"]}])
    hr.dataset("hr.out", {"n": "integer"}, update="reload")
    hr.sql_job("cast", "select ssn::int n from hr.staff", reads=["hr.staff"], writes=["hr.out"])
    hr.python_job("tell", "print(job.read('hr.staff'))\nint(job.read('hr.staff').ssn[0])", reads=["hr.staff"])
    hr.drop("hr.staff", "a.csv", ROWS)
    hr.drop("hr.staff", f"ssn={SECRET}/b.csv", f"id,name,salary\n1,Ada,{SALARY}\n")
    hr.drop("hr.staff", f"ssn={SECRET}/bad.csv", f"id,name,salary\n1,Ada,{SALARY}x\n")
    defs = build_definitions(hr.root)
    with dg.instance_for_test() as instance:
        results = [
            defs.resolve_job_def(name).execute_in_process(instance=instance, raise_on_error=False)
            for name in ("load_landing_zones", "cast", "tell", "quality_checks")
        ]
        shown = "".join(dg.serialize_value(entry) for result in results for entry in instance.all_logs(result.run_id))
        assert instance.get_dynamic_partitions("hr__staff") == []
    shown += "".join(capfd.readouterr())
    assert [result.success for result in results] == [False, False, False, True]
    assert [word for word in ("Ada", "bad.csv", "amorphic logs", SECRET, SALARY) if word not in shown] == [
        SECRET,
        SALARY,
    ]


def test_rows_made_from_restricted_data_stay_out_of_previews_after_an_edit(hr):
    def shown():
        with dg.instance_for_test() as instance:
            job = build_definitions(hr.root).resolve_job_def("collect_metrics")
            result = job.execute_in_process(instance=instance)
            return "".join(map(dg.serialize_value, instance.all_logs(result.run_id)))

    columns, profiled = {"label": "varchar"}, {"enable_data_profiling": True}
    hr.dataset("hr.names", columns)
    hr.upload("hr.names", "a.csv", "label\nAda\n")
    hr.upload("hr.staff", "a.csv", ROWS)
    view(hr, "reports.kept", "select ssn as label from hr.staff", columns, **profiled)
    hr.run("refresh.reports.kept")
    view(hr, "reports.kept", "from hr.names", columns, **profiled)
    assert SECRET not in shown()
    hr.run("refresh.reports.kept")
    assert "Ada" in shown()


@pytest.mark.parametrize(
    ("kind", "content", "said"),
    [
        ("csv", "id,card\nHUSH,1\n", "row 1 (line 2), column id: (hidden) is not"),
        ("csv", 'id,card\n1,"HUSH\'s ""x"""\n', "column card"),
        ("csv", "id,card\n1,2,HUSH\n", "line 2"),
        ("csv", "1,HUSH\n", ""),
        ("csv", 'id,card\n1,"HUSH\n', ""),
        ("csv", "id,card,HUSH\n1,2,3\n", ""),
        ("json", '{"id": 1, "card": HUSH}', "line 1"),
        ("json", '{"id": 1, "card": {"a": "HUSH"}}', ""),
        ("json", '{"id": 1, "HUSH": 2}', ""),
    ],
)
def test_a_rejection_says_where_and_why_and_not_what(project, kind, content, said):
    columns = [{"name": "id", "type": "integer"}, {"name": "card", "type": "bigint", "classifications": ["PCI"]}]
    project.define("datasets", "t", domain="d", file_type=kind, columns=columns)
    told = project.upload("d.t", f"a.{kind}", content, code=1).text + str(project.files("d.t"))
    assert said in told
    assert "HUSH" not in told


def test_a_number_that_a_reason_repeats_is_left_out_too(project):
    project.dataset("d.t", {"card": "bigint"}, classifications=["PCI"])
    assert (
        "(hidden) may mean (hidden) or (hidden); set" in project.upload("d.t", "a.csv", 'card\n"77,123"\n', code=1).err
    )
    project.dataset("d.x", {"card": "bigint"}, file_type="xlsx", classifications=["PCI"])
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["card"], [4.111e18]):
        book.active.append(row)
    book.save(content)
    told = project.upload("d.x", "a.xlsx", content.getvalue(), code=1).err
    assert ("Excel keeps" in told, "111" in told) == (True, False)


@pytest.mark.parametrize("cell", ['t="n"><v>HUSH\nHUSH', f't="s"><v>{"HUSH" * 100}'], ids=["number", "library"])
def test_a_damaged_workbook_is_not_quoted(project, cell):
    project.dataset("d.x", {"card": "bigint"}, file_type="xlsx", classifications=["PCI"])
    book, sound, damaged = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["card"], [77]):
        book.active.append(row)
    book.save(sound)
    with zipfile.ZipFile(sound) as source, zipfile.ZipFile(damaged, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b't="n"><v>77', cell.encode()))
    told = project.upload("d.x", "a.xlsx", damaged.getvalue(), code=1).text
    assert ("(hidden)" in told, "HUSH" in told) == (True, False)
