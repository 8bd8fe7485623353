"""A Dagster job of so many ops in a row, run in one process on a lasting instance, as `amorphic run` runs its own."""

import sys
from pathlib import Path

import dagster as dg

QUIET = {
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "python_logs": {"python_log_level": "INFO"},
}


@dg.op(ins={"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))
def nothing() -> None:
    pass


def chain() -> dg.JobDefinition:
    @dg.job(executor_def=dg.in_process_executor)
    def job() -> None:
        last = nothing()
        for _ in range(int(sys.argv[1]) - 1):
            last = nothing(last)

    return job


if __name__ == "__main__":
    Path("home").mkdir(exist_ok=True)
    job = dg.build_reconstructable_job(__spec__.name, chain.__name__)
    with dg.DagsterInstance.local_temp("home", QUIET) as instance, dg.execute_job(job, instance) as result:
        Path("steps").write_text(str(len(result.get_step_success_events())))
