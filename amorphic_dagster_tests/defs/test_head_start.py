import time

import pytest

from amorphic_dagster_tests.defs.daemon import Daemon


@pytest.fixture
def zone(project):
    project.dataset("d.t", {"id": "integer"})
    project.settings(landing_settle_seconds=1)
    return project


def test_a_load_starts_before_its_file_has_settled_and_waits_for_that(zone, instance):
    daemon = Daemon(zone, instance)
    for number in (1, 2):
        path = zone.drop("d.t", f"{number}.csv", f"id\n{number}\n")
        changed = path.stat().st_ctime
        assert [run.success for run in daemon.runs("landing_zones")] == [True]
        assert time.time() >= changed + 1
        assert daemon.runs("landing_zones") == []
    assert zone.column("from d.t order by id") == [1, 2]


def test_a_slow_sender_gets_one_early_run_and_its_file_loads_whole(zone, instance):
    zone.settings(landing_settle_seconds=2)
    daemon = Daemon(zone, instance)
    with zone.drop("d.t", "a.csv", "id\n").open("a") as file:
        for number, runs in enumerate((1, 0, 0)):
            print(number, file=file, flush=True)
            assert len(daemon.runs("landing_zones")) == runs
    assert zone.files("d.t") == []
    time.sleep(2)
    daemon.runs("landing_zones")
    assert zone.column("from d.t order by id") == [0, 1, 2]


def test_no_run_is_started_to_sit_out_a_long_wait(zone, instance):
    zone.settings(landing_settle_seconds=600)
    zone.drop("d.t", "a.csv", "id\n1\n")
    assert Daemon(zone, instance).tick("landing_zones").run_requests == []
