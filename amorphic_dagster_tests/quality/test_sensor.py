import time

import dagster as dg

from amorphic_dagster_tests.defs.test_sensors import Daemon
from amorphic_dagster_tests.quality.test_malware import scanned, values
from amorphic_dagster_tests.quality.test_rules import column, define

SENSOR = "quality_checks"


def outcomes(runs):
    return {found.check_name: found.passed for run in runs for found in run.get_asset_check_evaluations()}


def test_rules_are_evaluated_when_what_they_read_changes(project, instance):
    project.dataset("d.known", {"id": "integer"})
    rule = {"name": "known", "sql": "from d.t anti join d.known using (id)"}
    define(project, column("id", "integer", unique=True, required=True), rules=[rule])
    project.upload("d.t", "a.csv", "id\n1\n1\n")
    daemon = Daemon(project, instance)
    assert outcomes(daemon.runs(SENSOR)) == {"id_required": True, "id_unique": False, "known": False}
    assert daemon.runs(SENSOR) == daemon.runs(SENSOR) == []
    project.upload("d.known", "a.csv", "id\n1\n")
    assert outcomes(daemon.runs(SENSOR))["known"]


def test_materializing_a_dataset_evaluates_its_rules(project, instance):
    project.dataset("d.a", {"id": "integer"})
    define(project, column("id", "integer", unique=True), update="reload", bad_rows="set_aside")
    project.sql_job("j", "select unnest([1, 1]) id", reads=["d.a"], writes=["d.t"])
    defs = Daemon(project, instance).defs
    selection = dg.AssetSelection.assets(["d", "t"])
    run = dg.materialize(
        [*defs.assets, *defs.asset_checks], instance=instance, resources=defs.resources, selection=selection
    )
    assert outcomes([run]).items() >= {"id_unique": False, "no_rows_set_aside": True}.items()


def test_freshness_turns_red_with_no_commit_and_no_run(project, instance, monkeypatch):
    project.dataset("d.t", {"id": "integer"}, rules=[{"freshness": "1h"}])
    project.upload("d.t", "a.csv", "id\n1\n")
    daemon = Daemon(project, instance)

    def reported():
        tick = daemon.tick(SENSOR)
        assert not tick.run_requests
        return [event.passed for event in tick.asset_events]

    assert (reported(), reported()) == ([True], [])
    later = time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    assert (reported(), reported()) == ([False], [])


def test_a_reload_loads_by_itself_once_the_scanner_is_back_and_held_files_stay_held(project, instance, clamd):
    scanned(project, {"socket": "clamd"}, update="reload")
    for name in ("a.csv", "b.csv"):
        project.drop("d.t", name, f"v\n{name}\n")
    project.drop("d.t", "_SUCCESS")
    daemon = Daemon(project, instance)
    daemon.runs("landing_zones")
    project.upload("d.t", "a.csv", "v\nhalf of the next reload\n", "--hold")
    assert daemon.runs(SENSOR) == []
    (project.root / "clamd").symlink_to(clamd["socket"])
    (run,) = daemon.runs(SENSOR)
    assert run.success and values(project) == ["a.csv", "b.csv"]
    assert daemon.runs(SENSOR) == [] and project.statuses("d.t")[-1] == ("a.csv", "pending")


def test_mail_that_is_owed_goes_out_under_the_daemon(project, instance):
    project.dataset("d.t", {"id": "integer"}, notify="a@example.com")
    blocked = project.write("lake/outbox", "a file where the folder should be")
    project.upload("d.t", "bad.csv", "id\nx\n", code=1)
    blocked.unlink()
    daemon = Daemon(project, instance)
    assert (len(daemon.runs(SENSOR)), daemon.runs(SENSOR), len(project.mails())) == (1, [], 1)
