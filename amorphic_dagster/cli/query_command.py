"""`query`."""

from enum import StrEnum
from typing import Annotated

import typer

from amorphic_dagster.cli import rendering
from amorphic_dagster.cli.acting import AsOption, open_session
from amorphic_dagster.cli.common import AsOfOption, ProjectOption

commands = typer.Typer()


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@commands.command()
def query(
    context: typer.Context,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT, over tables named domain.name.")],
    output: Annotated[Format, typer.Option("--format")] = Format.table,
    as_of: AsOfOption = None,
    user: AsOption = None,
    project: ProjectOption = None,
) -> None:
    """Run read-only SQL over the datasets."""
    from amorphic_dagster.lake.printed_rows import printed_rows
    from amorphic_dagster.spec.times import parse_instant

    moment = parse_instant(as_of, end_of_day=True) if as_of else None
    write = {Format.csv: rendering.write_csv, Format.json: rendering.write_json}.get(output, rendering.write_table)
    with (
        open_session(context, project, user) as session,
        session.query(sql, moment) as answer,
    ):
        write(answer.names, printed_rows(answer))
