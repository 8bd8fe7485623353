"""Schedules."""

import typer

commands = typer.Typer()
