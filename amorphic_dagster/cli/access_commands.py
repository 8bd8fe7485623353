"""Commands about who may see what."""

import typer

from amorphic_dagster.cli import grant_commands

commands = typer.Typer()
access = typer.Typer(no_args_is_help=True, help="Who may see and change what.")
access.add_typer(grant_commands.commands)
commands.add_typer(access, name="access")
