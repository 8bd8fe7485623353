"""One cluster serves all of these."""

import threading
from collections import Counter

import pytest

from amorphic_dagster import build_definitions
from amorphic_dagster.testing import FakeTranslate
from amorphic_dagster_tests.cluster.conftest import open_site
from amorphic_dagster_tests.database_servers import PASSWORD, free_port
from amorphic_dagster_tests.model_server import Http, model_server  # noqa: F401

pytestmark = pytest.mark.slow
SUMMARISE = {"name": "each", "type": "summarization", "source": "d.notes", "target": "d.german"}


@pytest.fixture(scope="module")
def standing_site(tmp_path_factory, moto_url):
    with open_site(tmp_path_factory.mktemp("site"), moto_url) as site:
        yield site


@pytest.fixture
def site(standing_site):
    standing_site.translator.asked.clear()
    standing_site.translator.before_reply = lambda text: None
    return standing_site


def test_workers_share_the_files_under_their_own_keys_and_a_bad_file_stops_no_other(project, site, bucket):
    expected = project.upload_notes(8)
    project.upload("d.notes", "bad.txt", "This is Klingon")
    site.deploy(project)
    together = threading.Barrier(8, timeout=60)  # more than one worker takes at once
    site.translator.before_reply = lambda text: "Klingon" in text or together.wait()
    properties = project.run("w", code=1)["properties"]
    assert "1 failed: bad.txt: translate:" in properties["error"]
    assert (project.contents("d.german"), properties["each.service_calls"]) == (expected, "8")
    assert (len(site.translator.asked), {key for _, key in site.translator.asked}) == (9, {"first", "second"})
    assert project.run("w")["properties"]["each.files_processed"] == "0"
    assert not any(stored.size for stored in bucket.objects.filter(Prefix="lake/cluster/"))
    assert PASSWORD not in site.dask.log.read_text()


def test_one_budget_and_one_pace_hold_for_all_workers(project, site, model_server):  # noqa: F811
    project.settings(llm=model_server.settings())
    project.workflow("w", SUMMARISE | {"max_calls": 7, "concurrency": 3})
    project.upload_notes(10)
    site.deploy(project)
    replies = iter([Http(429)])
    model_server.answer, model_server.latency = lambda asked: next(replies, f"About {asked.text}"), 0.2
    properties = project.run("w", code=1)["properties"]
    assert "stopped at `max_calls`" in properties["error"]
    assert [properties[f"each.{name}"] for name in ("model_calls", "throttled", "files_processed")] == ["7", "1", "7"]
    assert project.run("w")["properties"]["each.model_calls"] == "3"
    assert (len(model_server.requests), model_server.most_at_once <= 3) == (11, True)
    assert project.contents("d.german")[9] == ("009.txt-summary.txt", "About This is note 9\n")


def test_a_large_upload_is_checked_by_workers_and_keeps_its_order(project, site):
    project.dataset("d.rows", {"id": "integer", "part": "integer"})
    for number in range(20):
        project.write(f"incoming/rows/{number:02}.csv", f"id,part\n1,{number}\n{'x' if number == 7 else 2},{number}\n")
    upload = ("upload", "d.rows", project.root / "incoming/rows")
    site.deploy(project)
    assert "rejected  07.csv" in project(*upload, code=1).err
    assert [name for name, _ in project.statuses("d.rows")] == [f"{number:02}.csv" for number in range(20)]
    assert project.rows("select count(*), sum(part)::int from d.rows") == [(38, 2 * (190 - 7))]
    assert Counter(line.split()[0] for line in project(*upload, code=1).out.splitlines()) == {"unchanged": 19}
    project.dataset("d.rows", {"id": "integer", "part": "bigint"})
    assert "has other definitions, in datasets" in project(*upload, code=1).err


@pytest.mark.parametrize(
    ("own", "why"), [("ledger", "its ledger is not the run's"), ("storage", "cannot see what the run stores in lake")]
)
def test_workers_that_do_not_share_the_lake_are_refused(project, site, own, why):
    project.settings(**{own: None})
    project.upload_notes(1)
    site.deploy(project)
    assert why in project.run("w", code=1)["properties"]["error"]
    assert site.translator.asked == []


def test_a_scheduler_that_is_away_is_named_and_a_resource_of_ones_own_needs_none(project):
    project.settings(cluster={"address": (address := f"tcp://127.0.0.1:{free_port()}"), "wait_seconds": 0.2})
    expected = project.upload_notes(1)
    assert f"no Dask scheduler answers at {address}" in project.run("w", code=1)["properties"]["error"]
    build_definitions(project.root, resources={"translate": FakeTranslate()}).resolve_job_def("w").execute_in_process()
    assert project.contents("d.german") == expected
