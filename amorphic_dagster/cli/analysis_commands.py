"""AI results on demand."""

import typer

commands = typer.Typer()
