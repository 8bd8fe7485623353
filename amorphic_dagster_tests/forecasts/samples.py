"""Made-up series, and a project that forecasts them."""

import numpy as np
import pandas as pd

WEEK = np.array([1, 1, 1, 1.1, 1.4, 1.8, 0.5])
SALES = {"item": "varchar", "day": "date", "units": "double"}


def weekly(days, level=100, seed=0):
    """A noisy weekly pattern that starts on a Monday."""
    return np.random.default_rng(seed).poisson(level * np.resize(WEEK, days)).astype(float)


def days_from(count, start="2024-01-01", step="D"):
    return pd.date_range(start, periods=count, freq=step)


def rows_of(series, days):
    """Each series ends on the last day, and has no row where it is NaN."""
    parts = (pd.DataFrame({"item": item, "day": days[-len(y) :], "units": y}) for item, y in series.items())
    return pd.concat(parts).dropna(subset="units")


def load(project, ref, rows, columns=SALES, **fields):
    project.dataset(ref, columns, **fields)
    project.upload(ref, f"{ref}.csv", rows.to_csv(index=False))


def define(project, **fields):
    project.define("forecasts", "demand", **{"source": "shop.sales", "frequency": "day", "horizon": 7} | fields)
