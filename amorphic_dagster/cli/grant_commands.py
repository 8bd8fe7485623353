"""`access publish`."""

import typer

commands = typer.Typer()
