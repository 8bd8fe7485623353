import pytest

from amorphic_dagster_tests.forecasts.samples import SALES, define


@pytest.fixture
def project(project):
    project.dataset("shop.sales", SALES)
    project.dataset("shop.wide", SALES | {"price": "double", "store": "integer"})
    project.dataset("shop.numbered", {"item": "integer", "day": "date", "price": "double"})
    project.dataset("shop.files")
    project.dataset("shop.old_report")
    return project


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"source": "shop.sale"}, "did you mean 'shop.sales'"),
        ({"source": "shop.files"}, "has no `columns`"),
        ({"source": "shop.wide"}, "set `value` to one of units, price, store"),
        ({"source": "shop.wide", "value": "units"}, "set `ids`"),
        ({"value": "item"}, "needs a number column"),
        ({"ids": ["itm"]}, "did you mean 'item'"),
        ({"frequency": "hour"}, "no times of day"),
        ({"timezone": "Europe/Berlin"}, "only applies to a timestamptz"),
        ({"week_starts": "monday"}, "frequency: week"),
        ({"quantiles": [0.5, 90]}, "90 is not a quantile"),
        ({"horizon": 501}, "500"),
        ({"related": "shop.numbered"}, "no row would match"),
        ({"related": {"dataset": "shop.sales", "columns": "units"}}, "is what is forecast"),
        ({"ids": [], "item_metadata": "shop.wide"}, "one of the forecast's ids"),
        ({"target": "shop.sales"}, "which is in use"),
        ({"target": "shop.old"}, "shop.old_report, which is in use"),
        ({"target": "shop.wide"}, "remove `columns` from shop.wide"),
        ({"target": "nowhere"}, "domain.name"),
    ],
)
def test_check_names_the_one_thing_that_is_wrong(project, fields, message):
    define(project, **fields)
    text = project("check", code=2).text
    assert message in " ".join(text.split()) and text.count("forecasts/demand.yaml") == 1


def test_nodes_and_schedules_must_name_a_forecast(project):
    define(project)
    project.workflow("w", {"name": "n", "type": "forecast_report", "resource": "demands"})
    project.define("schedules", "s", run="w", job_type="Forecast Predictors")
    text = project("check", code=2).text
    assert "'demands' is not a forecast" in text and "'w' is not a forecast" in text


def test_two_forecasts_cannot_share_a_target(project):
    define(project)
    project.define("forecasts", "other", source="shop.sales", frequency="W", horizon=2, target="shop.demand_forecast")
    assert "'demand' also writes" in project("check", code=2).text
