"""Deleting, restoring and mending."""

import typer

commands = typer.Typer()
