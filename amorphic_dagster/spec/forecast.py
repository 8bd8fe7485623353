"""A forecast of the series in a dataset."""

from amorphic_dagster.spec.runnable import Runnable, Scheduled


class Forecast(Runnable):
    pass


SCHEDULED: dict[str, Scheduled] = {}
