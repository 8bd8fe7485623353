"""Forecasts against the seasonal naive one, through the command: python benchmarks/forecast.py [SERIES]

With no argument, on the series that statsmodels ships. Each is cut at three points, a horizon apart, and the forecast
is given only the rows before the cut and default settings. With a number, the time for that many made-up daily series.
"""

import io
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from amorphic_dagster.cli.main import app

CUTS = 3
# The horizon, and the season of the naive forecast.
SETTINGS = {"week": (26, 52), "month": (12, 12), "quarter": (8, 4), "year": (5, 1)}
COLUMNS = [{"name": "id", "type": "varchar"}, {"name": "day", "type": "date"}, {"name": "y", "type": "double"}]


def dated(table: pd.DataFrame, start: str, step: str) -> pd.DataFrame:
    return table.set_axis(pd.date_range(start, periods=len(table), freq=step))


def public_series() -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each table has a column for each series."""

    def load(name: str) -> pd.DataFrame:
        return import_module(f"statsmodels.datasets.{name}").load_pandas().data

    yield "co2", "week", load("co2")
    yield "elec_equip", "month", load("elec_equip")
    yield "elnino", "month", dated(load("elnino").set_index("YEAR").stack().to_frame("sst"), "1950", "MS")
    yield "macrodata", "quarter", dated(load("macrodata").drop(columns=["year", "quarter"]), "1959", "QS")
    yield "nile", "year", dated(load("nile")[["volume"]], "1871", "YS")
    yield "sunspots", "year", dated(load("sunspots")[["SUNACTIVITY"]], "1700", "YS")


def amorphic(root: Path, *arguments: str) -> str:
    done = CliRunner().invoke(app, ["--project", str(root), *arguments], catch_exceptions=False)
    if done.exit_code:
        sys.exit(done.output)
    return done.stdout


def prepare(root: Path, table: pd.DataFrame, frequency: str, horizon: int) -> None:
    definitions = {
        "datasets": {"name": "history", "domain": "b", "file_type": "csv", "columns": COLUMNS},
        "forecasts": {"name": "f", "source": "b.history", "frequency": frequency, "horizon": horizon},
    }
    (root / "amorphic.yaml").touch()
    for folder, definition in definitions.items():
        (root / folder).mkdir()
        (root / folder / "all.json").write_text(json.dumps(definition))
    rows = table.rename_axis(index="day", columns="id").stack().dropna().rename("y")
    rows.to_csv(root / "history.csv", date_format="%Y-%m-%d")
    amorphic(root, "upload", "b.history", str(root / "history.csv"))


def held_out(table: pd.DataFrame, frequency: str) -> Iterator[pd.DataFrame]:
    horizon, season = SETTINGS[frequency]
    for cut in range(len(table) - CUTS * horizon, len(table), horizon):
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), table[:cut], frequency, horizon)
            amorphic(Path(folder), "run", "f")
            text = amorphic(Path(folder), "query", "FROM b.f_forecast ORDER BY day", "--format", "csv")
        for name, rows in pd.read_csv(io.StringIO(text), parse_dates=["day"]).groupby("id"):
            naive = np.resize(table[name][:cut].ffill().to_numpy()[-season:], horizon)
            yield rows.assign(actual=table[name][rows.day].to_numpy(), naive=naive).dropna()


def line(name: str, rows: pd.DataFrame) -> str:
    errors = rows[["p50", "naive"]].sub(rows.actual, axis=0).abs().groupby(rows.id).mean()
    ratios = errors.p50 / errors.naive
    amounts = f"{errors.p50.iloc[0]:.3g} | {errors.naive.iloc[0]:.3g}" if len(errors) == 1 else " | "
    inside = rows.actual.between(rows.p10, rows.p90).mean()
    relative, better = np.exp(np.log(ratios).mean()), f"{(ratios < 1).sum()} of {len(ratios)}"
    return f"| {name} | {len(rows)} | {amounts} | {relative:.2f} | {better} | {inside:.0%} |"


def accuracy() -> None:
    print("| Data | Values | MAE | Seasonal naive | Ratio | Series better | In the 10-90% band |")
    results = []
    for name, frequency, table in public_series():
        rows = pd.concat(held_out(table, frequency))
        results.append(rows.assign(id=name + rows.id))
        print(line(f"{name}, by {frequency}", rows), flush=True)
    print(line("All", pd.concat(results)))


def speed(count: int) -> None:
    days, random = pd.date_range("2023-01-01", periods=730), np.random.default_rng(0)
    week = 1 + 0.3 * np.sin(np.arange(len(days)) * 2 * np.pi / 7)
    table = pd.DataFrame(random.poisson(np.outer(week, random.lognormal(2, 1.5, count))), days).add_prefix("item")
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), table, "day", 14)
        subprocess.run([sys.executable, "-m", "amorphic_dagster", "--project", folder, "run", "f"], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = used.ru_utime + used.ru_stime
    print(f"{count:,} series of {len(days)} days: {seconds:.0f} CPU s, {used.ru_maxrss / 1024:.0f} MiB at most")


if __name__ == "__main__":
    speed(int(sys.argv[1])) if len(sys.argv) > 1 else accuracy()
