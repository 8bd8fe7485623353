"""The `amorphic` command."""

import sys
from typing import Any

import typer
from typer.core import TyperGroup

from amorphic_dagster.cli import file_commands, project_commands, query_command, run_command
from amorphic_dagster.cli.common import ProjectOption, warn
from amorphic_dagster.errors import AmorphicError


class _PlainErrors(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as with `| head`, which typer ends quietly
            raise
        except (AmorphicError, OSError) as error:
            warn(f"error: {error}")
            raise typer.Exit(getattr(error, "exit_code", 1)) from None


app = typer.Typer(cls=_PlainErrors, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _amorphic(project: ProjectOption = None) -> None:
    """Turn files into tables and results that you can trust."""


for command in (
    project_commands.init,
    project_commands.check,
    project_commands.dev,
    file_commands.upload,
    file_commands.process,
    file_commands.files,
    file_commands.download,
    query_command.query,
    run_command.run,
):
    app.command()(command)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="amorphic")
