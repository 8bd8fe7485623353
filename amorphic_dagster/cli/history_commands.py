"""Past runs and their logs."""

import typer

commands = typer.Typer()
