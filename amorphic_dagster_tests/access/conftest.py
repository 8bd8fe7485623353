import pytest

from amorphic_dagster_tests.access.company import company


@pytest.fixture
def hr(project):
    return company(project)
