"""`upload`, `process`, `files` and `download`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from amorphic_dagster.cli.common import (
    DatasetArgument,
    JsonOption,
    ProjectOption,
    open_lake,
    pairs,
    print_json,
    say,
    warn,
)
from amorphic_dagster.cli.rendering import write_table
from amorphic_dagster.errors import counted

if TYPE_CHECKING:
    from amorphic_dagster.lake.admission import Verdict
    from amorphic_dagster.lake.ledger.files import Version

ReplaceOption = Annotated[bool, typer.Option("--replace", help="Supersede the latest file of the same name.")]

commands = typer.Typer()


def _tell(verdict: "Verdict") -> None:
    version = verdict.version
    if verdict.is_trouble:
        word = "rejected" if verdict.result == "rejected" else "pending"
        warn(f"{word:<10}{version.label}: {str(version.error).replace(chr(10), chr(10) + ' ' * 10)}")
    else:
        say(
            f"{verdict.result:<10}{version.label}"
            + ("" if version.rows is None else f" ({counted(version.rows, 'row')})")
        )


def _exit_on_trouble(verdicts: "list[Verdict]") -> None:
    if any(verdict.is_trouble for verdict in verdicts):
        raise typer.Exit(1)


@commands.command()
def upload(
    context: typer.Context,
    dataset: DatasetArgument,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders of files.")],
    partition: Annotated[list[str] | None, typer.Option(metavar="K=V", help="A partition's value.")] = None,
    replace: ReplaceOption = False,
    hold: Annotated[bool, typer.Option("--hold", help="Keep the files pending until `process`.")] = False,
    project: ProjectOption = None,
) -> None:
    """Check and commit files. For a reload dataset, one call is one reload."""
    from amorphic_dagster.lake import uploads
    from amorphic_dagster.lake.intake import Intake

    with open_lake(context, project) as lake:
        intake = Intake(lake, lake.project.dataset(dataset), replace=replace, on_verdict=_tell)
        verdicts = uploads.upload(intake, paths, pairs("--partition", partition), hold)
    if not verdicts:
        say("Nothing was pending, so nothing changed.")
    _exit_on_trouble(verdicts)


@commands.command()
def process(
    context: typer.Context, dataset: DatasetArgument, replace: ReplaceOption = False, project: ProjectOption = None
) -> None:
    """Load what is pending, or waiting in the landing zone."""
    from amorphic_dagster.lake import processing
    from amorphic_dagster.lake.intake import Intake

    with open_lake(context, project) as lake:
        chosen = lake.project.dataset(dataset)
        done = processing.process(Intake(lake, chosen, replace=replace))
        folder = lake.project.landing_folder(chosen)
    for verdict in done.verdicts:
        _tell(verdict)
    for item, why in done.left.items():
        warn(f"{item.name} stays in the landing zone: {why}")
    if not done.verdicts and not done.left:
        say(f"Nothing is pending, or waiting in {folder}")
    _exit_on_trouble(done.verdicts)
    if set(done.left.values()) - {processing.STILL_ARRIVING}:
        raise typer.Exit(1)


@commands.command()
def files(
    context: typer.Context,
    dataset: DatasetArgument,
    as_json: JsonOption = False,
    everything: Annotated[bool, typer.Option("--all", help="Also the versions that were replaced.")] = False,
    project: ProjectOption = None,
) -> None:
    """List a dataset's files, in the order of their upload."""
    from amorphic_dagster.lake.ledger.files import history

    with open_lake(context, project) as lake, lake.ledger.read() as connection:
        versions = history(connection, lake.project.dataset(dataset).key)
        shown = [v for v in versions if everything or (v.status, v.retired) != ("deleted", "replaced")]
        if as_json:
            print_json(
                [_described(version) | {"location": lake.storage.address(version.location)} for version in shown]
            )
        else:
            rows = [(v.label, v.status, v.rows, v.error and v.error.replace("\n", "; ")) for v in shown]
            write_table(["name", "status", "rows", "error"], rows, null="")


def _described(version: "Version") -> dict[str, Any]:
    return {
        **{name: getattr(version, name) for name in ("name", "status", "rows", "error", "size", "sha256", "retired")},
        "partition": version.partition_values,
        "id": version.file_id,
        "version": version.number,
        "uploaded_at": datetime.fromtimestamp(version.uploaded_at, UTC).isoformat().replace("+00:00", "Z"),
    }


@commands.command()
def download(
    context: typer.Context,
    dataset: DatasetArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    rejected: Annotated[bool, typer.Option("--rejected", help="The rejected files instead.")] = False,
    project: ProjectOption = None,
) -> None:
    """Write the completed files under their own names, numbering a name that repeats."""
    from amorphic_dagster.lake import downloads
    from amorphic_dagster.lake.ledger.files import with_status

    with open_lake(context, project) as lake:
        with lake.ledger.read() as connection:
            versions = with_status(connection, lake.project.dataset(dataset).key, "failed" if rejected else "completed")
        for path in downloads.download(lake, versions, folder):
            say(str(path))
