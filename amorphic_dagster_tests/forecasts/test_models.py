import numpy as np
import pytest
from statsmodels.datasets import elec_equip
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from amorphic_dagster.services.forecasting import Observed, backtests, forecaster
from amorphic_dagster.services.forecasting.extrapolation import Extrapolation
from amorphic_dagster.services.forecasting.forecaster import Data, Forecaster
from amorphic_dagster.services.forecasting.models import Models
from amorphic_dagster.services.forecasting.peers import Metadata
from amorphic_dagster.services.forecasting.periods import Calendar
from amorphic_dagster.services.forecasting.related import RelatedColumn
from amorphic_dagster.services.forecasting.span import Span
from amorphic_dagster.spec.forecast import Forecast
from amorphic_dagster_tests.forecasts.samples import weekly


def observed(values, first=0):
    known = np.flatnonzero(np.isfinite(values))
    return Observed(known + first, np.asarray(values, float)[known])


def verdicts(series, frequency="day", horizon=7, related=(), groups=None, **fields):
    """All the series end together."""
    length = max(map(len, series.values()))
    forecast = Forecast(name="f", source="a.b", frequency=frequency, horizon=horizon, **fields)
    data = Data(
        Calendar(frequency),
        Span(0, length - 1),
        {(name,): observed(values, length - len(values)) for name, values in series.items()},
        related=[RelatedColumn("driver", (), {(): observed(values)}, False) for values in related],
        metadata=groups and Metadata((0,), {(name,): group for name, group in groups.items()}),
        new_items=[(name,) for name in groups or () if name not in series],
    )
    return {verdict.key[0]: verdict for verdict in Forecaster(forecast, data).verdicts()}


def one(values, **settings):
    return verdicts({"a": values}, **settings)["a"]


def error(verdict, actual):
    return np.abs(verdict.prediction.at(0.5) - actual).mean()


def test_it_beats_the_seasonal_naive_forecast_on_a_public_series():
    values = elec_equip.load().data.to_numpy().ravel()
    cuts = range(len(values) - 36, len(values), 12)
    ours = [error(one(values[:cut], frequency="month", horizon=12), values[cut : cut + 12]) for cut in cuts]
    assert np.mean(ours) < np.abs(values[-36:] - values[-48:-12]).mean()


def test_the_band_holds_about_four_values_in_five():
    series = {seed: weekly(127, seed=seed) for seed in range(30)}
    found = verdicts({seed: values[:120] for seed, values in series.items()})
    inside = [
        (v.prediction.at(0.1) <= series[s][120:]) & (series[s][120:] <= v.prediction.at(0.9)) for s, v in found.items()
    ]
    assert 0.7 < np.mean(inside) < 0.9


def test_the_damped_trend_filter_agrees_with_statsmodels():
    values = np.random.default_rng(0).normal(size=80).cumsum().cumsum()
    values = (values - values.mean()) / values.std()
    slope, level = np.polyfit(np.arange(1, 11), values[:10], 1)
    start = {"initialization_method": "known", "initial_level": level, "initial_trend": slope}
    expected = ETSModel(values, trend="add", damped_trend=True, **start).smooth([0.6, 0.2, 0.9]).forecast(5)
    weights = {"damped_trend": np.array([0.6, 0.2, 0.9])}
    assert Extrapolation(values, 5, 1, weights).path("damped_trend").centre == pytest.approx(expected)


def test_a_backtest_sees_nothing_after_its_start(monkeypatch):
    """With gaps, peers and a related series that lacks the future, all of which change from day 93 on."""

    def first_window(factor):
        later, seen = np.where(np.arange(100) >= 93, factor * np.arange(100) % 11 + 1, 1), {}
        series = {name: weekly(100, seed=seed) * later for seed, name in enumerate("abc")}
        series["a"][[40, 91, 92]] = np.nan

        class Watched(Models):
            def predict(self, model):
                seen.setdefault((len(self.values), model), prediction := super().predict(model))
                return prediction

        monkeypatch.setattr(backtests, "Models", Watched)
        driver = np.r_[weekly(100)[7:], weekly(7)] * later
        verdicts(series, related=[driver], groups=dict.fromkeys("abc", 1))
        return {key: prediction.quantiles for key, prediction in seen.items()}

    before, after = first_window(1), first_window(5)
    assert {(93, "peer_season"), (93, "combination+related")} <= before.keys()
    for key in before:
        np.testing.assert_array_equal(before[key], after[key])


def test_odd_series_get_ordered_finite_quantiles_that_keep_their_sign():
    random, series = np.random.default_rng(1), {}
    for number in range(60):
        count = int(random.choice([3, 4, 7, 8, 13, 14, 15, 22, 45]))
        shapes = (random.normal(size=count), random.poisson(0.4, count), np.arange(count)[::-1], np.arange(count) % 2)
        values = shapes[number % 4] * 10.0 ** random.integers(-9, 12)
        values[1:-1][random.random(count - 2) < 0.2 * (count > 4)] = np.nan
        series[number] = values
    groups = {number: number % 3 for number in series}
    for number, verdict in verdicts(series, gaps="unknown", related=[random.normal(size=52)], groups=groups).items():
        assert verdict.status == "forecast", verdict.reason
        quantiles = verdict.prediction.quantiles
        assert np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all()
        assert np.nanmin(series[number]) < 0 or min(quantiles.min(), verdict.prediction.mean.min()) >= 0


def test_a_series_that_has_been_negative_may_stay_so():
    assert one(-weekly(60)).prediction.at(0.9).max() < 0


def test_intermittent_demand_has_a_median_of_zero_and_the_right_mean():
    verdict = one(10.0 * (np.random.default_rng(0).random(300) < 0.2))
    assert (verdict.choice.model, verdict.prediction.at(0.5)[0], verdict.prediction.at(0.95)[0]) == (
        "intermittent",
        0,
        10,
    )
    assert verdict.prediction.mean[0] == pytest.approx(2, abs=0.7)


def test_a_day_that_is_always_closed_is_forecast_as_closed():
    prediction = one(weekly(70) * np.resize([1, 1, 1, 1, 1, 1, 0], 70)).prediction
    assert not prediction.quantiles[6].any() and prediction.at(0.1)[:6].min() > 70


def test_a_lone_spike_is_passed_over_and_a_yearly_one_is_kept():
    values = 100 + np.random.default_rng(0).normal(size=60)
    lone = one(values + 1e4 * (np.arange(60) == 40), frequency="month", horizon=12)
    assert error(lone, 100) < 1.5 and "1 lone spike" in lone.reason
    yearly = one(values + 500 * (np.arange(60) % 12 == 11), frequency="month", horizon=12)
    assert yearly.prediction.mean[11] == pytest.approx(600, rel=0.03)


def test_gaps_are_zero_or_unknown_as_told_and_many_are_asked_about():
    values = np.where(np.random.default_rng(0).random(99) < 0.5, np.nan, 50 + np.arange(99) % 3)
    assert one(values, gaps="unknown").prediction.mean == pytest.approx(51, abs=2)
    assert one(values, gaps="zero").prediction.mean == pytest.approx(26, abs=8)
    assert one(values, aggregate="mean").prediction.mean == pytest.approx(51, abs=2)
    assert (one(values).status, "set `gaps: zero`" in one(values).reason) == ("failed", True)


def test_a_series_that_is_a_little_late_is_forecast_for_the_same_days_as_the_others():
    found = verdicts({"a": weekly(70), "late": np.r_[weekly(67), [np.nan] * 3]})
    assert found["late"].prediction.mean.argmax() == 5


def test_a_related_series_with_no_future_leads_by_the_horizon():
    driver = np.random.default_rng(0).normal(size=207)
    values = 100 + 10 * driver + np.random.default_rng(1).normal(size=207)
    verdict = one(values[:200], related=[driver[7:]])
    assert "draws on driver from 7 periods earlier" in verdict.reason
    assert error(verdict, values[200:]) < error(one(values[:200]), values[200:]) / 3
    assert "driver ends too early" in one(values[:200], related=[driver[:100]]).reason


def test_a_young_series_takes_its_season_from_its_own_peers():
    year = 1 + 0.6 * np.sin(np.arange(60) * np.pi / 6)
    noisy = np.random.default_rng(0).normal(1, 0.03, (5, 60))
    series = {"a": 50 * year, "b": 900 * year, "c": 70 * (2 - year), "d": 10 * (2 - year), "young": 200 * year}
    series = {name: (values * noise)[:48] for (name, values), noise in zip(series.items(), noisy, strict=True)}
    series["young"], settings = series["young"][-5:], {"frequency": "month", "horizon": 12}
    found = verdicts(series, groups={"a": 1, "b": 1, "c": 2, "d": 2, "young": 1, "new": 2}, **settings)
    assert found["young"].choice.model == "peer_season"
    assert error(found["young"], 200 * year[48:]) < error(one(series["young"], **settings), 200 * year[48:]) / 4
    assert found["new"].prediction.mean == pytest.approx(40 * (2 - year[48:]), rel=0.15)


def test_a_model_that_breaks_on_one_series_stops_no_other(monkeypatch):
    def choose(models, windows):
        if len(models.values) == 30:
            raise np.linalg.LinAlgError("singular")
        return backtests.choose(models, windows)

    monkeypatch.setattr(forecaster, "choose", choose)
    found = verdicts({"bad": weekly(30), "huge": np.r_[weekly(30), 1e300], "good": weekly(40)})
    assert [verdict.status for verdict in found.values()] == ["failed", "failed", "forecast"]


@pytest.mark.parametrize(("slope", "months"), [(1, 48), (5, 36), (10, 60)])
def test_a_steep_trend_does_not_bend_the_season(slope, months):
    times = np.arange(months + 12)
    values = 100 + slope * times + 10 * np.sin(times * np.pi / 6 + 1)
    found = one(values[:months], frequency="month", horizon=12)
    assert found.prediction.mean == pytest.approx(values[months:], abs=0.5)
