"""The settings of each node type."""

from amorphic_dagster.errors import suggest
from amorphic_dagster.spec.model import squash
from amorphic_dagster.spec.nodes import (
    base,
    bda,
    child_workflow,
    datasource,
    documents,
    forecasts,
    health,
    inference,
    jobs,
    llm,
    llm_documents,
    mail,
    pictures,
    speech,
    sync,
    text,
    transforms,
)

NODE_TYPES = {
    name: model
    for module in (
        base,
        jobs,
        mail,
        child_workflow,
        transforms,
        inference,
        documents,
        pictures,
        text,
        speech,
        bda,
        llm,
        llm_documents,
        datasource,
        sync,
        forecasts,
        health,
    )
    for name, model in module.TYPES.items()
}


def node_type(spelling: str) -> str:
    for name in NODE_TYPES:
        if squash(name) == squash(spelling):
            return name
    raise ValueError(f"'{spelling}' is not a node type of this version; {suggest(spelling, NODE_TYPES)}")
