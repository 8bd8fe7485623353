"""`check`: every error in a project's definitions, found without running anything."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from amorphic_dagster.errors import UsageError
from amorphic_dagster.planning.backend_checks import backend_findings
from amorphic_dagster.planning.node_checks import node_problems
from amorphic_dagster.spec.job import Job
from amorphic_dagster.spec.loader import Inspection, inspect_project
from amorphic_dagster.spec.problems import DefinitionError, Problem
from amorphic_dagster.spec.project import Project


def runnable_project(root: Path) -> Project:
    """The project, if its nodes can run on its backends. Scripts are left to `check_project`: this must be cheap."""
    inspection = _with_backends(inspect_project(root))
    if inspection.problems:
        raise DefinitionError(inspection.problems)
    return inspection.project


def check_project(root: Path) -> Inspection:
    inspection = _with_backends(inspect_project(root))
    project = inspection.project
    found = [problem for job in project.jobs.values() for problem in _script_problems(project, job)]
    found += node_problems(project)
    return replace(inspection, problems=sorted({*inspection.problems, *found}))


def _with_backends(inspection: Inspection) -> Inspection:
    project = inspection.project
    found = [
        project.problem(node, *finding) for _, node in project.nodes() for finding in backend_findings(project, node)
    ]
    return replace(inspection, problems=[*inspection.problems, *found])


def _script_problems(project: Project, job: Job) -> Iterator[Problem]:
    script = project.script(job)
    if not script.is_file():
        return
    try:
        if job.type == "sql":
            _check_sql(script.read_text(encoding="utf-8-sig"))
        else:
            compile(script.read_bytes(), job.script, "exec")
    except SyntaxError as error:
        yield project.problem(job, ("script",), f"{job.script}, line {error.lineno}: {error.msg}")
    except (UsageError, ValueError) as error:
        yield project.problem(job, ("script",), f"{job.script}: {' '.join(str(error).rstrip(' ^').split())}")


def _check_sql(sql: str) -> None:
    from amorphic_dagster.lake.query import parameters_of

    if reference := re.search(r"\$\{(\w+)\}", sql):
        raise UsageError(f"SQL reads an argument or property as ${reference[1]}, with no braces and no quotes")
    parameters_of(sql)
