"""Commands about the warehouse and what is published."""

import typer

commands = typer.Typer()
