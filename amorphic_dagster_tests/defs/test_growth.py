"""Costs that must not grow, counted in SQLite's own steps and in imports, which no other load can blur."""

import subprocess
import sys
from collections import Counter

import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.spec.loader import load_project
from benchmarks.full_ledger import fill
from benchmarks.parts import Parts
from benchmarks.programs.ticks import Sensors, one_round

FILES = 10_000


def test_no_tick_and_no_selection_reads_all_files(tmp_path, instance):
    steps = Counter()

    def count_steps(connection, cursor, statement, *_):
        if str(connection.engine.url).endswith("ledger.db"):
            cursor.connection.set_progress_handler(lambda: steps.update({statement: 10}), 10)

    fill(tmp_path / "full", FILES)
    with Lake(load_project(tmp_path / "full")) as lake:
        sensors = Sensors(lake, instance)
        sensors.tick(Parts(), "first")
        sa.event.listen(sa.Engine, "before_cursor_execute", count_steps)
        try:
            idle, woken, *selected = one_round(lake, sensors, Parts())
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", count_steps)
    assert (idle, len(woken), selected) == ([], 4, [10, 10, 10])
    statement, most = steps.most_common(1)[0]
    assert most < FILES, statement


def imported_by(project, *arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    lines = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_no_library_but_typer(project):
    libraries = {"typer", "dagster", "pydantic", "yaml", "sqlalchemy", "pyarrow", "duckdb", "rich"}
    assert imported_by(project, "-m", "amorphic_dagster", "--help") & libraries == {"typer"}


def test_loading_definitions_imports_neither_pandas_nor_boto3(project):
    project.dataset("d.t", {"id": "integer"})
    imported = imported_by(project, "-m", "amorphic_dagster.definitions")
    assert imported & {"dagster", "pandas", "boto3"} == {"dagster"}
