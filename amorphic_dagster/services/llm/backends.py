"""The backends of this service."""

from collections.abc import Iterator
from typing import Any

from amorphic_dagster.errors import SetupError
from amorphic_dagster.services.llm.prices import token_prices, unknown_price
from amorphic_dagster.services.llm.session import NO_MODEL
from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.spec.llm_settings import HOW_TO_CONFIGURE, Llm
from amorphic_dagster.spec.nodes.model_use import ModelUse
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.project import Project


def _settings(project: Project) -> Llm:
    if not project.settings.llm:
        raise SetupError(HOW_TO_CONFIGURE)
    return project.settings.llm


def _openai(project: Project) -> Any:
    from amorphic_dagster.services.llm.openai import OpenAiServer

    return OpenAiServer(_settings(project))


def _bedrock(project: Project) -> Any:
    from amorphic_dagster.services.llm.bedrock import Bedrock

    return Bedrock(_settings(project), project.settings.services.region)


def _findings(project: Project, node: Any) -> Iterator[Finding]:
    if not project.settings.llm:
        yield ("type",), HOW_TO_CONFIGURE
    elif isinstance(node, ModelUse):
        if not (models := node.model_names(project)) and project.settings.llm.backend != "openai":
            yield ("type",), NO_MODEL
        for model in models:
            if node.max_cost and not token_prices(project.settings.llm, model):
                yield ("max_cost",), unknown_price(model)


_OPENERS = {"openai": _openai, "bedrock": _bedrock, "none": _settings}
SERVICES = {
    "llm": Service(
        {name: Backend(opener, findings=_findings) for name, opener in _OPENERS.items()},
        lambda project: project.settings.llm.backend if project.settings.llm else "none",
    )
}
