"""The report's picture: recent history and the forecast, for a few series."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from amorphic_dagster.services.forecasting import Verdict
from amorphic_dagster.services.forecasting.periods import Calendar
from amorphic_dagster.services.forecasting.report import name_of

_HISTORY, _FORECAST = "#333333", "#1f6fb4"


def plot(verdicts: Sequence[Verdict], calendar: Calendar, end: int, horizon: int) -> bytes:
    """As PNG. Times are local."""
    columns = min(len(verdicts), 2)
    rows = -(-len(verdicts) // columns)
    figure = Figure(figsize=(11, 0.5 + (2.3 * rows if columns > 1 else 3.5)), layout="constrained")
    coming = calendar.labels(calendar.coming(end, horizon)[0])
    shown = max(4 * horizon, 3 * min(calendar.seasons, default=0), 30)
    for place, verdict in enumerate(verdicts, 1):
        assert verdict.prediction and verdict.choice
        axes, past, prediction = figure.add_subplot(rows, columns, place), verdict.history[-shown:], verdict.prediction
        times = calendar.labels(np.arange(end - len(past), end) + 1)
        axes.plot(times, past, color=_HISTORY, linewidth=1, marker=".", markersize=3, label="history")
        axes.plot(coming, prediction.mean, color=_FORECAST, marker=".", markersize=3, label="mean")
        band = (coming, prediction.at(0.1), prediction.at(0.9))
        axes.fill_between(*band, color=_FORECAST, alpha=0.2, linewidth=6 if horizon == 1 else 0, label="10-90%")
        name = " ".join(name_of(verdict.key).split())
        title = name if len(name) <= 36 else name[:36] + "…"
        axes.set_title(title, loc="left", fontsize=9, parse_math=False)
        axes.set_title(verdict.choice.model, loc="right", fontsize=8, color=_FORECAST)
        locator = AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        axes.tick_params(labelsize=8)
        axes.xaxis.get_offset_text().set_fontsize(8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    with io.BytesIO() as picture, warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(picture, format="png", dpi=90)
        return picture.getvalue()
