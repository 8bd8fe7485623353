"""A store of health data, and what is imported into it."""

from amorphic_dagster.spec.runnable import Runnable, Scheduled


class HealthStore(Runnable):
    pass


SCHEDULED: dict[str, Scheduled] = {}
