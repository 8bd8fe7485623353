"""The errors that only show between definitions."""

from amorphic_dagster.spec.cross_checks import (
    child_workflows,
    domains,
    inference,
    jobs,
    llm,
    llm_documents,
    names,
    per_file,
    schedules,
    transforms,
    views,
)
from amorphic_dagster.spec.cross_checks.checker import Checker
from amorphic_dagster.spec.problems import Problem
from amorphic_dagster.spec.project import Project


def cross_check(project: Project, broken: set[str]) -> list[Problem]:
    checker = Checker(project, broken)
    about_nodes = (jobs, per_file, transforms, inference, llm, llm_documents, child_workflows)
    for module in (names, domains, views, *about_nodes, schedules):
        for rule in module.RULES:
            rule(checker)
    return checker.problems
