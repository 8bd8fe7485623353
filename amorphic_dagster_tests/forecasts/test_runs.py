import json

import dagster as dg
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from amorphic_dagster import build_definitions
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.schema import changes, derivations
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster_tests.forecasts.samples import SALES, days_from, define, load, rows_of, weekly

MARKUP = "<script>![x](y) $^$"


def test_one_run_gives_every_series_a_forecast_or_a_reason(project):
    promo = np.random.default_rng(0).random(127) < 0.2
    promo[120:] = np.arange(7) == 2
    series = {
        "promoted": weekly(120) + 200 * promo[:120],
        MARKUP: weekly(120, 500),
        None: weekly(120, 20),
        "zeros": np.zeros(120),
        "ended": np.r_[weekly(40), [np.nan] * 80],
        "single": [4],
    }
    load(project, "shop.sales", rows_of(series, days_from(120)))
    deals = pd.DataFrame({"item": "promoted", "day": days_from(127)[promo], "deal": True})
    load(project, "shop.deals", deals, {"item": "varchar", "day": "date", "deal": "boolean"})
    items = pd.DataFrame({"item": ["promoted", MARKUP, "new"], "kind": "toy"})
    load(project, "shop.items", items, {"item": "varchar", "kind": "varchar"})
    define(
        project, related={"dataset": "shop.deals", "gaps": "zero"}, item_metadata="shop.items", quantiles=[0.97, 0.5]
    )
    assert project.run("demand")["properties"]["report.series_skipped"] == "2"

    about = {row["item"]: row for row in project.query("FROM shop.demand_forecast_series")}
    assert {item for item, row in about.items() if row["status"] == "forecast"} == {
        "promoted",
        MARKUP,
        None,
        "zeros",
        "new",
    }
    assert "ended on 2024-02-09" in about["ended"]["reason"] and "only 1 value" in about["single"]["reason"]
    assert about["promoted"]["mae"] < about["promoted"]["seasonal_naive_mae"] / 2
    rows = project.query("FROM shop.demand_forecast WHERE item = 'promoted' ORDER BY day")
    assert list(rows[0]) == ["item", "day", "mean", "p50", "p97", "model"]
    assert (rows[2]["day"], rows[2]["p50"]) == ("2024-05-02", pytest.approx(310, rel=0.1))
    assert project.column("SELECT count(*) FROM shop.demand_forecast WHERE item IS NULL") == [7]

    project("download", "shop.demand_forecast_report", project.root / "out")
    page = (project.root / "out/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "data:image/png" in page
    assert (project.root / "out/forecast.png").read_bytes().startswith(b"\x89PNG")

    with Lake(load_project(project.root)) as lake, lake.ledger.read() as connection:

        def ids(*names):
            return {version.id for name in names for version in lake.live(lake.project.dataset(f"shop.{name}"))}

        (output,) = ids("demand_forecast")
        made_from = set(connection.scalars(sa.select(derivations.c.input_id).filter_by(output_id=output)))
        assert made_from == ids("sales", "deals", "items", "demand_forecast_predictor")
        written = changes.c.version_id.in_(ids("demand_forecast", "demand_forecast_series", "demand_forecast_report"))
        assert len(set(connection.scalars(sa.select(changes.c.seq).where(written)))) == 1


def test_the_schedule_types_do_their_halves_and_a_report_takes_in_new_data(project):
    load(project, "shop.sales", rows_of({"a": weekly(70)}, days_from(70)))
    project.dataset("shop.plan")
    define(project, target="shop.plan")
    project.define("schedules", "train", run="demand", job_type="Forecast Predictors")
    project.define("schedules", "publish", run="demand", job_type="Forecast Reports")
    assert project.run("train")["nodes"] == {"predictor": "success"}
    assert project.rows("FROM shop.plan") == []
    (chosen,) = project.rows("SELECT model, mae FROM shop.plan_predictor")
    later = rows_of({"a": weekly(7), "b": weekly(7)}, days_from(77))
    project.upload("shop.sales", "later.csv", later.to_csv(index=False))
    assert project.run("publish")["nodes"] == {"report": "success"}
    assert project.rows("SELECT model, mae FROM shop.plan_series WHERE item = 'a'") == [chosen]
    assert project.rows("SELECT min(day), count(*) FROM shop.plan") == [("2024-03-18", 14)]

    define(project, target="shop.plan", horizon=3)
    project.workflow("nightly", {"name": "n", "type": "forecast_report", "resource": "demand"})
    project.run("nightly")
    assert project.rows("SELECT count(*) FROM shop.plan") == [(6,)]
    assert project.rows("SELECT model, mae FROM shop.plan_series WHERE item = 'a'") != [chosen]

    define(project, target="shop.plan", ids=[], quantiles=[0.3])
    assert "run `amorphic run demand`" in " ".join(project("query", "FROM shop.plan", code=2).text.split())
    project.run("nightly")
    assert [list(row) for row in project.query("FROM shop.plan")] == [["day", "mean", "p30", "model"]] * 7


def test_a_failed_series_fails_the_run_and_the_others_are_forecast(project):
    sparse = np.where(np.arange(29) % 2, np.nan, 5)
    load(project, "shop.sales", rows_of({"good": weekly(29), "sparse": sparse}, days_from(29)))
    define(project)
    assert "`gaps` must say" in " ".join(project("run", "demand", code=1).text.split())
    assert project.column("SELECT DISTINCT item FROM shop.demand_forecast") == ["good"]


def test_a_run_with_nothing_to_forecast_keeps_the_last_forecast(project):
    project.dataset("shop.sales", {"day": "date"}, update="reload")
    define(project, aggregate="count")
    project.define("schedules", "publish", run="demand", job_type="forecast_reports")
    assert "load its history first" in " ".join(project("run", "demand", code=1).text.split())
    project.upload("shop.sales", "a.csv", "day\n" + "".join(f"2024-01-0{day}\n" * 2 for day in range(1, 6)))
    project.run("publish")
    project.upload("shop.sales", "a.csv", "day\n2024-01-01\n")
    project.run("publish", code=1)
    assert project.column("SELECT p50 FROM shop.demand_forecast") == [2] * 7


def test_an_hour_that_comes_twice_has_two_rows_and_an_id_may_be_named_model(project):
    rows = pd.DataFrame({"model": "a", "start": days_from(9, "2024-10-26 15:00Z", "h"), "load": 3})
    load(project, "shop.sales", rows, {"model": "varchar", "start": "timestamptz", "load": "decimal(5,2)"})
    define(project, frequency="hour", horizon=2, timezone="Europe/Berlin")
    project.run("demand")
    assert project.rows("SELECT series_model, start, p50 FROM shop.demand_forecast ORDER BY start") == [
        ("a", "2024-10-27T00:00:00+00:00", 3),
        ("a", "2024-10-27T01:00:00+00:00", 3),
    ]


RESTRICTED = {
    "target": "lakeformation",
    "tags": [
        {"name": "dept", "value": "hr", "access_type": "full_access"},
        {"name": "dept", "value": "it", "access_type": "read_only", "hidden_columns": ["units"]},
    ],
}


@pytest.mark.parametrize("fields", [{}, {"classifications": ["PII"]}, RESTRICTED])
def test_the_asset_shows_the_report_unless_a_source_is_guarded(project, fields):
    tags = [{"type": "tag", "name": "dept", "value": value} for value in ("hr", "it")]
    project.write("access/tags.json", json.dumps(tags))
    load(project, "shop.sales", rows_of({MARKUP: weekly(30)}, days_from(30)), SALES, **fields)
    define(project)
    defs = build_definitions(project.root)
    keys = [dg.AssetKey(["shop", f"demand_forecast{ending}"]) for ending in ("", "_predictor", "_report", "_series")]
    with dg.instance_for_test() as instance:
        result = dg.materialize(defs.assets, selection=keys, resources=defs.resources, instance=instance)
        everything = repr(instance.all_logs(result.run_id))
    shown = {e.asset_key: e.materialization.metadata for e in result.get_asset_materialization_events()}[keys[0]]
    assert shown["forecast"].value == "1 of 1 series forecast"
    if fields:
        assert MARKUP not in everything and "image/png" not in everything and "backtest_wape" not in shown
    else:
        assert shown["plot"].value.startswith("![The largest series](data:image/png;base64,")
        assert shown["series"].records[0].data["series"] == MARKUP and shown["backtest_wape"].value < 0.3


def test_a_run_says_when_it_leaves_out_the_latest_rows(project):
    load(project, "shop.sales", rows_of({"a": np.ones(10)}, days_from(10)))
    define(project, frequency="week")
    project.upload(
        "shop.sales", "more.csv", rows_of({"a": np.ones(20)}, days_from(20, "2024-01-11")).to_csv(index=False)
    )
    assert "2 rows after the last whole period left out" in project("logs", project.run("demand")["run_id"]).text
