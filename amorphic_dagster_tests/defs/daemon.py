import dagster as dg

from amorphic_dagster import build_definitions


class Daemon:
    """Ticks sensors and runs what they ask for, as Dagster's daemon does."""

    def __init__(self, project, instance, **resources):
        self.defs, self.instance = build_definitions(project.root, resources), instance
        self.cursors, self.run_keys = {}, set()

    def tick(self, name):
        repository = self.defs.get_repository_def()
        with dg.build_sensor_context(
            self.instance, self.cursors.get(name), repository_def=repository, resources=self.defs.resources
        ) as context:
            tick = self.defs.resolve_sensor_def(name).evaluate_tick(context)
        self.cursors[name] = tick.cursor
        return tick

    def runs(self, name):
        results = []
        for request in self.tick(name).run_requests:
            if request.run_key is None or (name, request.run_key) not in self.run_keys:
                self.run_keys.add((name, request.run_key))
                job = self.defs.resolve_job_def(request.job_name or self.defs.resolve_sensor_def(name).job_name)
                results.append(
                    job.execute_in_process(request.run_config, self.instance, raise_on_error=False, tags=request.tags)
                )
        return results

    def schedule_tick(self, name, moment):
        with dg.build_schedule_context(
            self.instance, moment, self.defs.resources, self.defs.get_repository_def()
        ) as context:
            return self.defs.resolve_schedule_def(name).evaluate_tick(context)

    def abandon(self, job, tags, run_config=None):
        """A run that Dagster takes for started, and that has no process."""
        run = self.instance.create_run_for_job(
            self.defs.resolve_job_def(job), run_config=run_config, tags=tags, status=dg.DagsterRunStatus.STARTED
        )
        self.instance.report_engine_event("started", run)
        return run
