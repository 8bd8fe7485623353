"""`move`."""

from typing import Annotated

import typer

from amorphic_dagster.cli.common import ProjectOption, project_root, say, warn
from amorphic_dagster.errors import counted

commands = typer.Typer()


@commands.command()
def move(
    context: typer.Context,
    cancel: Annotated[bool, typer.Option("--cancel", help="Give up a move, and open the local lake again.")] = False,
    project: ProjectOption = None,
) -> None:
    """Copy the local lake to the `ledger` and `storage` in amorphic.yaml, verify the copy, and close the old one."""
    from itertools import count

    from amorphic_dagster.defs.moved_schedules import carry_schedules
    from amorphic_dagster.examples.scaffold import dagster_home
    from amorphic_dagster.lake.moving import move as moving
    from amorphic_dagster.spec.loader import load_project

    loaded, seen = load_project(project_root(context, project)), count(1)
    if cancel:
        moving.cancel(loaded)
        say("The local lake is open again. To use it, put `ledger` and `storage` in amorphic.yaml back as they were.")
        return

    def on_object() -> None:
        if (number := next(seen)) % 1000 == 0:
            warn(f"{number:,} objects so far")

    if moved := moving.move(loaded, on_object):
        say(
            f"Copied and read back {counted(moved.objects, 'object')} ({moved.size / 1e6:,.1f} MB) and "
            f"{counted(moved.rows, 'ledger row')}. The old copy stays in {loaded.home}, closed."
        )
    else:
        say("The lake has been moved already.")
    if carried := carry_schedules(loaded, dagster_home(loaded)):
        say(f"Dagster's new storage knows where {counted(carried, 'schedule')} had got to.")
