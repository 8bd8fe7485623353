import pytest

from amorphic_dagster.spec.loader import load_project


@pytest.fixture
def on_aws(project, bucket):
    """A loaded project whose services are AWS's, with S3 on a local server."""
    project.settings(services={"default": "aws", "staging": f"s3://{bucket.name}/staging"})
    return load_project(project.root)
