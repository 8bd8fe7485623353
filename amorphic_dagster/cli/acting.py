"""`--as USER`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amorphic_dagster.cli.common import open_lake

if TYPE_CHECKING:
    from amorphic_dagster.lake.access.session import Session

AsOption = Annotated[str | None, typer.Option("--as", metavar="USER", help="With only this user's rights.")]


@contextmanager
def open_session(context: typer.Context, project: Path | None, user: str | None) -> Iterator["Session"]:
    from amorphic_dagster.lake.access.session import Session

    with open_lake(context, project) as lake, (session := Session(lake, user)).acting():
        yield session


def authorize_run(
    context: typer.Context, project: Path | None, user: str | None, name: str, action: str, is_change: bool = False
) -> None:
    """Refuses a user who may not run the workflow, job or schedule of that name."""
    if user is not None:
        from amorphic_dagster.lake.access.runs import require_run

        with open_session(context, project, user) as session:
            require_run(session, name, action)
            if is_change:
                session.record(action, name)
