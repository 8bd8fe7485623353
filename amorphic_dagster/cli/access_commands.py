"""Commands about who may see what."""

import typer

commands = typer.Typer()
