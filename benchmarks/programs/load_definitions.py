"""Loads all of a code location, as Dagster's code server does: `project DIR`, `bare N M` or `equipped N M`."""

import os
import sys
from pathlib import Path

import dagster as dg

OPS_IN_A_JOB = 3


def _asset(number: int, **settings: object) -> dg.AssetsDefinition:
    return dg.asset(key=["d", f"t{number}"], **settings)(lambda: None)


def _job(number: int) -> dg.JobDefinition:
    ops = [
        dg.op(name=f"w{number}_{step}", ins={"after": dg.In(dg.Nothing)})(lambda: None) for step in range(OPS_IN_A_JOB)
    ]

    @dg.job(name=f"w{number}")
    def job() -> None:
        last = ops[0]()
        for op in ops[1:]:
            last = op(last)

    return job


def bare(assets: str, jobs: str) -> dg.Definitions:
    return dg.Definitions(assets=list(map(_asset, range(int(assets)))), jobs=list(map(_job, range(int(jobs)))))


def equipped(assets: str, jobs: str) -> dg.Definitions:
    """By hand, with what each of our assets has: columns, daily partitions and a check."""
    days = dg.DailyPartitionsDefinition("2024-01-01", end_offset=1)
    columns = {"dagster/column_schema": dg.TableSchema([dg.TableColumn(f"c{number}") for number in range(10)])}
    made = [_asset(number, partitions_def=days, metadata=columns) for number in range(int(assets))]
    checks = [dg.asset_check(asset=asset, name="accepted")(lambda: None) for asset in made]
    return dg.Definitions(assets=made, asset_checks=checks, jobs=list(map(_job, range(int(jobs)))))


def project(root: str) -> dg.Definitions:
    os.environ["AMORPHIC_PROJECT"] = root
    from amorphic_dagster.definitions import defs

    return defs


if __name__ == "__main__":
    repository = {"bare": bare, "equipped": equipped, "project": project}[sys.argv[1]](
        *sys.argv[2:]
    ).get_repository_def()
    repository.load_all_definitions()
    workflows = [job for job in repository.get_all_jobs() if job.name.startswith("w")]
    Path("loaded").write_text(f"{len(repository.assets_defs_by_key)} {sum(len(job.nodes) for job in workflows)}")
