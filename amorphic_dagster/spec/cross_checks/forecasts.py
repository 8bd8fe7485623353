"""Forecast nodes against their forecasts. A forecast is checked against its datasets when its own are made."""

from amorphic_dagster.spec.cross_checks.checker import Checker, Rule
from amorphic_dagster.spec.nodes.forecasts import ForecastNode


def _nodes_name_forecasts(check: Checker) -> None:
    for _, node in check.nodes(ForecastNode):
        check.known(node, "resource", "forecast", list(check.project.forecasts))


RULES: tuple[Rule, ...] = (_nodes_name_forecasts,)
