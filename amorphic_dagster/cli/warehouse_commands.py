"""Commands about the warehouse and what is published."""

from typing import Annotated

import typer

from amorphic_dagster.cli import open_table_commands
from amorphic_dagster.cli.common import ProjectOption, open_lake, say, warn
from amorphic_dagster.errors import UsageError, listed

commands = typer.Typer()
commands.add_typer(open_table_commands.commands)


@commands.command()
def publish(
    context: typer.Context,
    datasets: Annotated[list[str] | None, typer.Argument(metavar="[DATASET...]", help="Default: all.")] = None,
    project: ProjectOption = None,
) -> None:
    """Bring warehouse and catalog tables up to date, also after they were wiped or restored."""
    from amorphic_dagster.targets import open_tables, publishing

    failed = False
    with open_lake(context, project) as lake:
        published = publishing.published_datasets(lake.project)
        chosen = [lake.project.dataset(reference) for reference in datasets or ()] or published
        if others := [dataset.ref for dataset in chosen if dataset not in published]:
            raise UsageError(f"{listed(others)} is published nowhere; `target: redshift` puts it in the warehouse")
        open_tables.withdraw_ended(lake, warn, also_undefined=not datasets)
        if not chosen:
            say("No dataset is published to a warehouse or catalog.")
        for dataset in chosen:
            troubles = publishing.catch_up(lake, [dataset], verify=True)
            for trouble in troubles:
                warn(f"error: {trouble}")
            say(f"{'behind' if troubles else 'current':<10}{dataset.ref}")
            failed |= bool(troubles)
    if failed:
        raise typer.Exit(1)
