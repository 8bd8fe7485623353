"""`upload`, `process`, `files` and `download`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amorphic_dagster.cli.acting import AsOption, open_session
from amorphic_dagster.cli.common import (
    DatasetArgument,
    JsonOption,
    ProjectOption,
    pairs,
    print_json,
    say,
    warn,
)
from amorphic_dagster.cli.rendering import write_table
from amorphic_dagster.errors import counted

if TYPE_CHECKING:
    from amorphic_dagster.lake.admission import Verdict

ReplaceOption = Annotated[bool, typer.Option("--replace", help="Supersede the latest file of the same name.")]

commands = typer.Typer()


def _tell(verdict: "Verdict") -> None:
    version = verdict.version
    if verdict.is_trouble:
        word = "rejected" if verdict.result == "rejected" else "pending"
        warn(f"{word:<10}{version.label}: {str(version.error).replace(chr(10), chr(10) + ' ' * 10)}")
    else:
        counts = [] if version.rows is None else [counted(version.rows, "row")]
        counts += [f"{version.rows_set_aside:,} set aside"] if version.rows_set_aside else []
        counts += [version.scan] if version.scan and version.scan != "clean" and verdict.result != "removed" else []
        say(f"{verdict.result:<10}{version.label}" + (f" ({', '.join(counts)})" if counts else ""))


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
    user: AsOption = None,
    project: ProjectOption = None,
) -> None:
    """Check and commit files. For a reload dataset, one call is one reload."""
    from amorphic_dagster.lake import uploads
    from amorphic_dagster.lake.intake import Intake
    from amorphic_dagster.spec.dataset_access import Level

    with open_session(context, project, user) as session:
        intake = Intake(
            session.lake,
            session.dataset(dataset, Level.editor, "upload"),
            replace=replace,
            on_verdict=_tell,
            on_warning=warn,
        )
        verdicts = uploads.upload(intake, paths, pairs("--partition", partition), hold)
    if not verdicts:
        say("Nothing was pending, so nothing changed.")
    _exit_on_trouble(verdicts)


@commands.command()
def process(
    context: typer.Context,
    dataset: DatasetArgument,
    replace: ReplaceOption = False,
    user: AsOption = None,
    project: ProjectOption = None,
) -> None:
    """Load what is pending, or waiting in the landing zone."""
    from amorphic_dagster.lake import processing
    from amorphic_dagster.lake.intake import Intake
    from amorphic_dagster.spec.dataset_access import Level

    with open_session(context, project, user) as session:
        chosen = session.dataset(dataset, Level.editor, "process")
        done = processing.process(Intake(session.lake, chosen, replace=replace, on_warning=warn))
        folder = session.project.landing_folder(chosen)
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
    user: AsOption = None,
    project: ProjectOption = None,
) -> None:
    """List a dataset's files, in the order of their upload."""
    from amorphic_dagster.lake.catalog.file_details import file_record, listed_files
    from amorphic_dagster.spec.dataset_access import Level

    with open_session(context, project, user) as session:
        shown = listed_files(session, session.dataset(dataset, Level.read_only, "files"), everything)
        if as_json:
            print_json([file_record(session, version) for version in shown])
        else:
            counts = ["rows", "rows_set_aside"] if any(v.rows_set_aside for v in shown) else ["rows"]
            rows = [
                (v.label, v.status, *(getattr(v, count) for count in counts), v.error and v.error.replace("\n", "; "))
                for v in shown
            ]
            write_table(["name", "status", *counts, "error"], rows, null="")


@commands.command()
def download(
    context: typer.Context,
    dataset: DatasetArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    rejected: Annotated[bool, typer.Option("--rejected", help="The rejected files instead.")] = False,
    quarantined: Annotated[
        bool, typer.Option("--quarantined", help="Instead, the rejected files that may hold malware.")
    ] = False,
    user: AsOption = None,
    project: ProjectOption = None,
) -> None:
    """Write the completed files under their own names, numbering a name that repeats."""
    from amorphic_dagster.lake import downloads
    from amorphic_dagster.spec.dataset_access import Level

    with open_session(context, project, user) as session:
        chosen = session.dataset(dataset, Level.read_only, "download")
        wanted, withheld = downloads.originals(session, chosen, rejected, quarantined)
        for path in downloads.download(session.lake, wanted, folder):
            say(str(path))
    if withheld:
        warn(f"Left out {counted(withheld, 'file')} that the malware scan has not passed; see --quarantined.")
