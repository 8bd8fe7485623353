"""What `new_only` gives a job."""

from amorphic_dagster.errors import TerminalError, listed
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.progress import Progress
from amorphic_dagster.scripting.exchange import Briefing
from amorphic_dagster.spec.dataset import Dataset

_WAY_OUT = "Nothing was committed. `amorphic run --full-refresh` reads everything again and replaces the job's output"


def new_versions(lake: Lake, briefing: Briefing, source: Dataset) -> set[str]:
    if briefing.full_refresh:
        return {version.id for version in lake.live(source)}
    with lake.ledger.write() as connection:
        progress = Progress(connection, briefing.producer, source.key)
        progress.catch_up()
        refuse_corrected_input(progress, source)
        if not progress.has_finished_any() and files.has_made_from(connection, briefing.producer, source.key):
            raise TerminalError(
                f"this job has output from reading all of {source.ref}, which `new_only` would repeat. {_WAY_OUT}"
            )
        return {item.version.id for item in progress.in_state("pending")}


def refuse_corrected_input(progress: Progress, source: Dataset) -> None:
    """A job's output cannot be corrected file by file, so it would keep the wrong rows beside the right ones."""
    if replaced := [item.version.label for item in progress.in_state("superseded")]:
        raise TerminalError(f"{listed(replaced)} of {source.ref} was replaced after this job had read it. {_WAY_OUT}")
