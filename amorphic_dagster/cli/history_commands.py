"""`runs` and `logs`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amorphic_dagster.cli.common import JsonOption, ProjectOption, open_lake, print_json, say
from amorphic_dagster.cli.rendering import write_table
from amorphic_dagster.cli.run_command import show_summary
from amorphic_dagster.errors import UsageError, suggest

if TYPE_CHECKING:
    import dagster as dg

    from amorphic_dagster.lake.lake import Lake

commands = typer.Typer()


class Stream(StrEnum):
    out = "out"
    err = "err"


@contextmanager
def _open_history(context: typer.Context, project: Path | None) -> Iterator[tuple["dg.DagsterInstance", "Lake"]]:
    from amorphic_dagster.defs.launch import open_instance
    from amorphic_dagster.examples.scaffold import dagster_home

    with open_lake(context, project) as lake, open_instance(dagster_home(lake.project)) as instance:
        yield instance, lake


@commands.command()
def runs(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME | RUN_ID]", help="A workflow, job or schedule, or one run.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many runs to list.")] = 20,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List the latest runs, or show one run's nodes and properties."""
    from amorphic_dagster.defs.history import RunEntry, list_runs, summary_of, whole_run_id
    from amorphic_dagster.defs.names import runnable_names

    with _open_history(context, project) as (instance, lake):
        if name and name not in runnable_names(lake.project) and (run_id := whole_run_id(instance, name)):
            summary = summary_of(instance, lake, run_id)
            if not as_json:
                write_table(["property", "value"], summary.properties.items())
                say("")
            show_summary(summary, as_json)
            return
        entries = list_runs(instance, lake, name, limit)
    if as_json:
        print_json([asdict(entry) for entry in entries])
    else:
        write_table([column.name for column in fields(RunEntry)], map(astuple, entries), null="")


@commands.command()
def logs(
    context: typer.Context,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="A run, or a name for its latest run.")],
    node: Annotated[
        str | None, typer.Argument(metavar="[NODE]", help="In a child workflow, as child/node. Default: all.")
    ] = None,
    stream: Annotated[Stream | None, typer.Option(help="Only the output log, or only the error log.")] = None,
    project: ProjectOption = None,
) -> None:
    """Print what a node wrote to its output and error logs."""
    from amorphic_dagster.defs.history import find_run, outcomes_by_node
    from amorphic_dagster.nodes.node_logs import kept_lines, log_file

    with _open_history(context, project) as (instance, lake):
        run = find_run(instance, lake, run_id)
        outcomes = outcomes_by_node(instance, lake, run)
    if node and node not in outcomes:
        raise UsageError(f"no node named '{node}' has started in the run {run.run_id}; {suggest(node, outcomes)}")
    for path, outcome in outcomes.items():
        # The nodes of a child workflow belong to the node that runs it.
        if node is None or f"{path}/".startswith(f"{node}/"):
            for kind, line in kept_lines(log_file(lake.project, outcome.ran_in, path)):
                if stream in (None, kind):
                    say((line if path == node else f"{path}: {line}").expandtabs())
