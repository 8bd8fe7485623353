"""Commands about datasources."""

import typer

commands = typer.Typer()
