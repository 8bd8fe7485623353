"""`infer`."""

import typer

commands = typer.Typer()
