"""A script's surroundings: parameters, libraries, Amorphic's calls, and the processes that it starts."""

import json
import subprocess
import textwrap
import zipfile
from importlib.util import find_spec

import boto3
import psutil
import pytest

from amorphic_dagster_tests.nodes.waiting import wait_for

AMORPHIC_SCRIPT = """
import sys
import boto3
from amorphicutils.common import read_param_store
from amorphicutils.python import read, write
from awsglue.utils import getResolvedOptions

args = getResolvedOptions(sys.argv, ["JOB_NAME", "WORKFLOW_NAME", "WORKFLOW_RUN_ID", "tax-rate"])
run = {"Name": args["WORKFLOW_NAME"], "RunId": args["WORKFLOW_RUN_ID"]}
glue, ssm = boto3.client("glue"), boto3.client("ssm")
properties = glue.get_workflow_run_properties(**run)["RunProperties"]
source = ssm.get_parameter(Name="SYSTEM.S3BUCKET.DLZ", WithDecryption=False)["Parameter"]["Value"]
reader, writer = read.Read(source), write.Write(read_param_store("SYSTEM.S3BUCKET.LZ", secure=False)["data"])

orders = reader.read_csv_data("shop", "orders", header=True)["data"]
orders["amount"] = orders["amount"] * (1 + float(args["tax_rate"]))
orders["day"] = orders["day"].str[:8] + "01"
assert writer.write_csv_data(orders, "shop", "taxed", user="me", full_reload=True)["exitcode"] == 0

raw = reader.read_csv_data("shop", "raw", header=False, schema=["code", "count"])["data"]
refused = [
    reader.read_csv_data("hr", "pay", header=True),
    writer.write_csv_data(orders, "shop", "orders", user="me"),
    read_param_store("other", secure=True),
]
try:
    ssm.get_parameter(Name="other")
except ssm.exceptions.ParameterNotFound:
    properties["refused"] = str([reply["exitcode"] for reply in refused])
properties["raw"] = str(raw.values.tolist())
properties["said"] = f"{args['JOB_NAME']} {properties['team']} {len(read_param_store('api-key', True)['data'])}"
glue.put_workflow_run_properties(**run, RunProperties=properties)
"""


def test_a_script_and_payload_written_for_amorphic_run_with_no_aws_account(project, monkeypatch, moto_url):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(project.root / "none"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_url)
    monkeypatch.setenv("API_KEY", "s3cr3t")
    columns = {"id": "bigint", "amount": "decimal(10,2)", "day": "date"}
    project.dataset("shop.orders", columns)
    project.dataset("shop.taxed", columns, update="reload", id="4711")
    project.dataset("shop.raw")
    project.dataset("hr.pay", columns)
    project.upload("shop.orders", "a.csv", "id,amount,day\n9007199254740995,10.50,2026-03-09\n,4,2026-04-02\n")
    project.upload("shop.raw", "a.csv", "00420,7\n")
    payload = {
        "JobName": "tax",
        "ETLJobType": "pythonshell",
        "DefaultArguments": {"tax-rate": "-0.5"},
        "DatasetAccess": {"Owner": [{"DatasetId": "4711"}], "ReadOnly": []},
        "DomainAccess": {"Owner": [], "ReadOnly": [{"DomainName": "shop"}]},
        "ParameterAccess": ["SYSTEM.S3BUCKET.LZ", "api-key"],
        "SharedLibraries": [],
        "JobBookmarkOption": "disable",
        "MaxCapacity": 0.0625,
        "NetworkConfiguration": "general-public-network",
    }
    project.write("jobs/tax.json", json.dumps(payload))
    project.write("jobs/tax.py", AMORPHIC_SCRIPT)
    node = {"name": "tax", "type": "etl_job", "resource": "tax"}
    project.workflow("w", node, properties={"team": "ops", "token": "${env:API_KEY}"})
    properties = project.run("w")["properties"]
    assert project.rows("from shop.taxed") == [(9007199254740995, "5.25", "2026-03-01"), (None, "2.00", "2026-04-01")]
    assert [properties[name] for name in ("said", "raw", "refused", "token")] == [
        "tax ops 6",
        "[['00420', 7]]",
        "[1, 1, 1]",
        "${env:API_KEY}",
    ]
    assert (find_spec("amorphicutils"), find_spec("awsglue")) == (None, None)


def test_parameters_come_from_ssm_and_secure_ones_are_hidden(project, monkeypatch, moto_url):
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_url)
    for name, value, kind in (("/db/password", "hunter2!", "SecureString"), ("host", "db.example.com", "String")):
        boto3.client("ssm").put_parameter(Name=name, Value=value, Type=kind, Overwrite=True)
    project.settings(parameter_store="ssm", parameters={"password": "${ssm:/db/password}", "unused": "${env:UNSET}"})
    script = "raise ValueError(f\"{job.parameters} {job.arguments['url']} {len(job.parameters['password'])}\")"
    given = {"parameters": ["password", "host"], "arguments": {"url": "me:${ssm:/db/password}@${workflow}"}}
    project.python_job("show", script, **given)
    result = project("run", "show", code=1)
    assert "'host': 'db.example.com'} me:${ssm:/db/password}@show 8" in " ".join(result.text.split())
    assert "hunter2" not in result.text
    project.python_job("show", "job.properties['p'] = job.parameters['password']", **given)
    assert "holds the secret /db/password" in project.run("show", code=1)["properties"]["error"]
    project.python_job("show", "", parameters=["absent"])
    assert "no parameter 'absent'" in project.run("show", code=1)["properties"]["error"]


def test_shared_libraries_of_each_kind_are_on_the_path(project):
    project.write("libraries/single.py", "N = 1")
    project.write("libraries/package/__init__.py", "N = 2")
    project.write("code/loose.py", "N = 4")
    project.write("jobs/beside.py", "N = 8")
    project.write("jobs/calendar.py", "raise SystemExit('this hides the standard library')")
    with zipfile.ZipFile(project.root / "libraries/packed.zip", "w") as archive:
        archive.writestr("packed.py", "N = 16")
    script = """
        import single, package, loose, beside, packed
        job.properties['sum'] = single.N + package.N + loose.N + beside.N + packed.N
    """
    project.python_job("add", script, shared_libraries=["single.py", "package", "../code", "packed.zip"])
    assert project.run("add")["properties"]["sum"] == "31"
    project.python_job("add", script, shared_libraries=["absent"])
    assert "no 'absent' in libraries/" in project("check", code=2).text


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux lets a process adopt orphans")
@pytest.mark.parametrize("ending", ["exit", "timeout", "kill"])
def test_no_process_outlives_its_job_even_if_it_detaches(project, ending):
    script = f"""
        import subprocess, time
        subprocess.run("sleep 300 & echo $! > pid.tmp; mv pid.tmp pid", shell=True, start_new_session=True, env={{}})
        time.sleep({0 if ending == "exit" else 300})
    """
    project.write("jobs/detach.py", textwrap.dedent(script))
    project.define("jobs", "detach", type="python")
    limit = {"timeout": 0.08} if ending == "timeout" else {}
    project.workflow("w", {"name": "detach", "type": "etl_job", "resource": "detach", **limit})
    if ending == "kill":
        with subprocess.Popen(project.command("run", "w")) as run:
            try:
                wait_for((project.root / "pid").exists)
            finally:
                run.kill()
        wait_for(lambda: not list(project.root.glob("lake/scratch/*/briefing.json")))
    else:
        project.run("w", code=int(ending == "timeout"))
    assert not psutil.pid_exists(int((project.root / "pid").read_text()))


def test_write_csv_data_drops_binary_noise_and_nothing_else(project):
    project.dataset("s.out", {"amount": "decimal(18,2)", "raw": "double"})
    script = """
        from amorphicutils.python.write import Write
        values = [1.1 * float(job.arguments["by"]), 12345678901234.56, None]
        Write("x").write_csv_data(pd.DataFrame({"amount": values, "raw": values}), "s", "out")
    """
    project.python_job("j", script, writes=["s.out"])
    project.run("j", "-a", "by=3")
    assert project.rows("select amount::varchar, raw from s.out order by raw") == [
        ("3.30", 1.1 * 3),
        ("12345678901234.56", 12345678901234.56),
        (None, None),
    ]
    assert "Round the values" in project.run("j", "-a", "by=0.33", code=1)["properties"]["error"]
