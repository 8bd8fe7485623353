"""`infer`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from amorphic_dagster.cli.common import ProjectOption, warn
from amorphic_dagster.errors import BadFile, UsageError

commands = typer.Typer()


@commands.command()
def infer(
    file: Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="A sample.")],
    name: Annotated[str | None, typer.Option(help="The dataset's name. Default: from the file's.")] = None,
    domain: Annotated[str, typer.Option(help="The dataset's domain.")] = "data",
    all_text: Annotated[bool, typer.Option("--all-text", "--all-varchar", help="Make every column varchar.")] = False,
    no_header: Annotated[bool, typer.Option("--no-header", help="The first row is data.")] = False,
    header_row: Annotated[int | None, typer.Option(min=1, help="The line or sheet row of the header.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1252. Default: utf-8.")] = None,
    delimiter: Annotated[str | None, typer.Option(help="Default: comma, semicolon, tab or |.")] = None,
    date_format: Annotated[str | None, typer.Option(help="Such as DD/MM/YYYY.")] = None,
    decimal_separator: Annotated[str | None, typer.Option(help="A point or a comma.")] = None,
    null_value: Annotated[list[str] | None, typer.Option(help="A text that means null. May be repeated.")] = None,
    skip_header_row_count: Annotated[int | None, typer.Option(help="Lines to leave out, with the header.")] = None,
    skip_footer_row_count: Annotated[int | None, typer.Option(help="Lines to leave out at the end.")] = None,
    total_rows: Annotated[str | None, typer.Option(help="reject, skip or load. Default: skip, if any.")] = None,
    project: ProjectOption = None,
) -> None:
    """Print a dataset definition that loads a sample file without loss. Needs no project."""
    from amorphic_dagster.formats.inference.outline import file_type_of
    from amorphic_dagster.formats.inference.proposal import identifier, propose

    if not file.is_file():
        raise UsageError(f"{file} is not a regular file, and a sample is read more than once; save it first")
    if header_row and no_header:
        raise UsageError("give --header-row or --no-header, not both")
    options = {
        "name": name or identifier(file.name.removesuffix(".gz").rsplit(".", 1)[0], "dataset"),
        "domain": domain,
        "file_type": "xlsx",  # takes every key, until the file has been looked at
        "sheet": sheet,
        "encoding": encoding,
        "delimiter": delimiter,
        "has_header": False if no_header else None,
        "skip_header_row_count": skip_header_row_count,
        "skip_footer_row_count": skip_footer_row_count,
        "total_rows": total_rows,
        "null_values": null_value or None,
        "date_format": date_format,
        "decimal_separator": decimal_separator,
    }
    given = {key: value for key, value in options.items() if value is not None}
    _check_options(given)
    try:
        given["file_type"] = file_type_of(file, encoding or "utf-8")
        _check_options(given)
        proposal = propose(file, given, all_text, header_row)
    except BadFile as error:
        raise BadFile(f"{file.name}: {_with_options(str(error), [*options, 'header_row'])}") from None
    for note in proposal.notes:
        warn(f"note: {note}")
    print(_as_yaml(proposal.definition), end="")


def _option(key: object) -> str:
    return "--null-value" if key == "null_values" else f"--{str(key).replace('_', '-')}"


def _with_options(message: str, keys: list[str]) -> str:
    """A reader names the key to set, and here that is an option."""
    message = message.replace("`has_header: false`", "--no-header")
    for key in keys:
        message = re.sub(rf"`{key}(?::( [^`]+))?`", rf"{_option(key)}\1", message)
    return message


def _check_options(given: dict[str, Any]) -> None:
    from pydantic import ValidationError

    from amorphic_dagster.spec.dataset import Dataset
    from amorphic_dagster.spec.parsing import explain

    try:
        findings = list(Dataset.model_validate(given).findings())
    except ValidationError as error:
        findings = list(explain(Dataset, error))
    if findings:
        raise UsageError("\n".join(f"{_option(where[0])}: {message}" for where, message in findings))


def _as_yaml(definition: dict[str, Any]) -> str:
    import yaml

    keys = {key: value for key, value in definition.items() if key != "columns"}
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)
    columns = (
        f"  - {yaml.safe_dump(column, sort_keys=False, default_flow_style=True, width=1000)}"
        for column in definition.get("columns", ())
    )
    return text + ("columns:\n" + "".join(columns) if "columns" in definition else "")
