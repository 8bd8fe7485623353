"""`run`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer

from amorphic_dagster.cli.common import JsonOption, ProjectOption, pairs, print_json, project_root, say
from amorphic_dagster.cli.rendering import write_table

commands = typer.Typer()


@commands.command()
def run(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A workflow, job or schedule.")],
    properties: Annotated[list[str] | None, typer.Option("-p", "--property", metavar="K=V", help="A property.")] = None,
    resume: Annotated[str | None, typer.Option(metavar="RUN_ID", help="Finish a run that failed.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try files that failed for good again.")] = False,
    full_refresh: Annotated[bool, typer.Option("--full-refresh", help="Forget progress, and replace output.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Refresh even if some inputs are gone.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Run a workflow, job or schedule as a Dagster run."""
    from amorphic_dagster.examples.scaffold import dagster_home
    from amorphic_dagster.planning.check import runnable_project

    loaded = runnable_project(project_root(context, project))
    loaded.workflow_for(name)  # a wrong name is refused before Dagster is imported
    flags = {"retry_failed": retry_failed, "full_refresh": full_refresh, "accept_missing_inputs": yes}
    options = {"properties": pairs("-p", properties)} | {flag: True for flag, given in flags.items() if given}
    home = dagster_home(loaded)
    with _output_to_standard_error():
        from amorphic_dagster.defs.launch import launch

        summary = launch(loaded, home, name, options, resume)
    if as_json:
        print_json(asdict(summary))
    else:
        write_table(["node", "status"], summary.nodes.items())
        say(f"\nRun {summary.run_id}: {summary.status}")
    if summary.status != "success":
        raise typer.Exit(1)


@contextmanager
def _output_to_standard_error() -> Iterator[None]:
    """By descriptor, so that it holds for child processes too."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
