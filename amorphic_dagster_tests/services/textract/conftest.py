import pytest
from botocore.stub import Stubber

from amorphic_dagster.services.textract.aws import AwsTextract
from amorphic_dagster.spec.loader import load_project


@pytest.fixture
def stubbed(project):
    """Opens the aws backend. The stubber checks each request and reply against the service's model."""
    stubbers = []

    def open_backend(**services):
        project.settings(services={"textract": "aws", **services})
        service = AwsTextract(load_project(project.root))
        stubbers.append(Stubber(service.textract))
        stubbers[-1].activate()
        return service, stubbers[-1]

    yield open_backend
    for stubber in stubbers:
        stubber.assert_no_pending_responses()
