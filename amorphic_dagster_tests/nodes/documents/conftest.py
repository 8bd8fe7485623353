import pytest

from amorphic_dagster_tests.model_server import ModelServer


@pytest.fixture
def model(project):
    with ModelServer() as server:
        project.settings(llm=server.settings())
        yield server
