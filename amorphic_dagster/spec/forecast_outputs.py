"""The names of what a forecast writes."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from amorphic_dagster.spec.forecast import Forecast
    from amorphic_dagster.spec.project import Project

# What the names of its datasets end in.
FORECAST, SERIES, PREDICTOR, REPORT = "", "_series", "_predictor", "_report"
# The files of the report.
PAGE, PLOT, FIGURES = "report.html", "forecast.png", "report.json"

ERROR_COLUMNS = {
    "backtests": ("integer", "The number of backtest windows."),
    "mae": ("double precision", "The mean absolute error of the median in the backtests."),
    "seasonal_naive_mae": ("double precision", "The same for repeating the last season."),
    "wape": ("double precision", "Absolute errors as a share of absolute actual values."),
    "coverage": ("double precision", "The share of backtest values inside the 10-90% band, before `spread`."),
    "spread": ("double precision", "The factor by which the backtests widened or narrowed the quantiles."),
}
_MODEL = {"model": ("varchar", "The model chosen for the series.")}
_ABOUT_SERIES = {
    "status": ("varchar", "forecast, skipped or failed."),
    **_MODEL,
    "reason": ("varchar", "Why it has this model, or no forecast."),
    "periods": ("integer", "The periods of history with a value."),
    "gaps": ("integer", "The periods of history with no value of their own."),
    **ERROR_COLUMNS,
}


def quantile_name(level: float) -> str:
    return f"p{round(level * 100)}"


def own_columns(forecast: "Forecast", ending: str) -> dict[str, tuple[str, str]]:
    """The type and description of each column that follows the ids and the period."""
    if ending == SERIES:
        return _ABOUT_SERIES
    if ending == PREDICTOR:
        return _ABOUT_SERIES | {"basis": ("varchar", "A fingerprint of the settings and inputs behind the choice.")}
    quantiles = {quantile_name(level): ("double precision", f"The {level:g} quantile.") for level in forecast.quantiles}
    return {"mean": ("double precision", "The expected value."), **quantiles, **_MODEL}


def output_ref(project: "Project", forecast: "Forecast") -> str:
    if forecast.target:
        declared = project.find_dataset(forecast.target)
        return declared.ref if declared else forecast.target
    source = project.find_dataset(forecast.source)
    name = re.sub(r"\W", "_", forecast.name, flags=re.ASCII).removesuffix("_forecast")
    return f"{source.domain if source else ''}.{name}_forecast"
