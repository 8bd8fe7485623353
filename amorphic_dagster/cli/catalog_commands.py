"""`datasets`, `domains`, `describe`, `changes`, `search` and `tag`."""

from typing import Annotated, Any

import typer

from amorphic_dagster.cli import content_commands
from amorphic_dagster.cli.common import (
    DatasetArgument,
    JsonOption,
    ProjectOption,
    open_lake,
    print_json,
    project_root,
    say,
)
from amorphic_dagster.cli.records import FileArgument, write_fields, write_records
from amorphic_dagster.errors import UsageError, suggest

DATASET_FIELDS = ("dataset", "kind", "file_type", "status", "files", "rows", "classifications", "description")
FILE_FIELDS = ("dataset", "name", "partition", "status", "size", "tags")

commands = typer.Typer()
commands.add_typer(content_commands.commands)


@commands.command()
def datasets(
    context: typer.Context,
    domain: Annotated[str | None, typer.Option(help="Only this domain's.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List the datasets."""
    from amorphic_dagster.lake.catalog.overview import describe_domains, summaries

    with open_lake(context, project) as lake:
        chosen = describe_domains(lake.project)
        chosen = _only(_only(chosen, "tenant", "tenant", tenant), "domain", "name", domain)
        names = {item["name"].lower() for item in chosen}
        found = [dataset for _, dataset in sorted(lake.project.datasets.items()) if dataset.domain.lower() in names]
        write_records(summaries(lake, found), DATASET_FIELDS, as_json, "No dataset is defined here.")


def _only(domains: list[dict[str, Any]], noun: str, key: str, wanted: str | None) -> list[dict[str, Any]]:
    if wanted is None:
        return domains
    if not (found := [item for item in domains if item[key].lower() == wanted.lower()]):
        raise UsageError(f"'{wanted}' is not a {noun}; {suggest(wanted, (item[key] for item in domains))}")
    return found


@commands.command()
def domains(context: typer.Context, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the domains, with their tenants."""
    from amorphic_dagster.lake.catalog.overview import describe_domains
    from amorphic_dagster.spec.loader import load_project

    found = describe_domains(load_project(project_root(context, project)))
    write_records(found, ("name", "tenant", "display_name", "description", "datasets"), as_json, "There is no domain.")


@commands.command()
def describe(
    context: typer.Context,
    dataset: DatasetArgument,
    file: FileArgument = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Show a dataset's details and dependents, or where one of its files came from."""
    from amorphic_dagster.lake.catalog.file_details import describe_file
    from amorphic_dagster.lake.catalog.overview import describe_dataset

    with open_lake(context, project) as lake:
        chosen = lake.project.dataset(dataset)
        write_fields(describe_dataset(lake, chosen) if file is None else describe_file(lake, chosen, file), as_json)


@commands.command()
def changes(
    context: typer.Context,
    dataset: DatasetArgument,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to show.")] = 50,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Show who changed a dataset's definition and files, newest first."""
    from amorphic_dagster.lake.catalog.history import events, iso_time

    with open_lake(context, project) as lake, lake.ledger.read() as connection:
        found = [vars(e) | {"at": iso_time(e.at)} for e in events(connection, lake.project.dataset(dataset), limit)]
    write_records(found, ("at", "user", "action", "subject", "run_id"), as_json, "It has not been used yet.")


@commands.command()
def search(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="QUERY...", help="Such as invoices, or (FileName:*2026*).")],
    files: Annotated[bool, typer.Option("--files", help="Search files. A query with a file's key does.")] = False,
    dataset: Annotated[str | None, typer.Option(help="Search this dataset's files.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Find datasets by what describes them, or files by FileName, Tags, DatasetId, Content, Entities and Labels."""
    from amorphic_dagster.lake.catalog.dataset_search import search_datasets
    from amorphic_dagster.lake.catalog.file_search import is_file_query, search_files, searched_by_default
    from amorphic_dagster.lake.catalog.overview import summaries

    query = " ".join(words)
    with open_lake(context, project) as lake:
        if files or dataset or is_file_query(query):
            within = [lake.project.dataset(dataset)] if dataset else searched_by_default(lake.project, query)
            write_records(search_files(lake, query, within), FILE_FIELDS, as_json, "No file matches.")
        else:
            found = summaries(lake, search_datasets(lake.project, query))
            write_records(found, DATASET_FIELDS, as_json, "No dataset matches. To search files, add --files.")


@commands.command()
def tag(
    context: typer.Context,
    dataset: DatasetArgument,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file's name or id.")],
    tags: Annotated[list[str] | None, typer.Argument(metavar="[TAG]...", help="Such as Type:Sales.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take these tags off.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Add tags to a file or remove them, and print those that it has."""
    from amorphic_dagster.lake.catalog.file_details import find_file
    from amorphic_dagster.lake.catalog.tags import change_tags

    if remove and not tags:
        raise UsageError("name the tags to remove")
    with open_lake(context, project) as lake:
        with lake.ledger.read() as connection:
            version = find_file(connection, lake.project.dataset(dataset), file)
        now = change_tags(lake, version, tags or [], remove)
    if as_json:
        print_json({"name": version.name, "id": version.file_id, "tags": now})
    else:
        say(f"{version.label}: {', '.join(now) or 'no tags'}")
