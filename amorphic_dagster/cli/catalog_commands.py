"""The catalog."""

import typer

commands = typer.Typer()
