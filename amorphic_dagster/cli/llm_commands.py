"""Trying out language-model nodes."""

import typer

commands = typer.Typer()
