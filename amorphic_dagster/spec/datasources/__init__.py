"""Outside systems that data is fetched from."""

from amorphic_dagster.spec.runnable import Runnable, Scheduled


class Datasource(Runnable):
    pass


SCHEDULED: dict[str, Scheduled] = {}
