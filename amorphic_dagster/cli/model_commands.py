"""Machine-learning models."""

import typer

commands = typer.Typer()
