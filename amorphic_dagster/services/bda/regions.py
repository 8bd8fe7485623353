"""Where Bedrock Data Automation runs."""

from amorphic_dagster.errors import listed

# Each Region, and the geography that names its profile.
GEOGRAPHIES = {
    **dict.fromkeys(("us-east-1", "us-west-2"), "us"),
    **dict.fromkeys(("eu-west-1", "eu-west-2", "eu-central-1"), "eu"),
    **dict.fromkeys(("ap-south-1", "ap-southeast-2"), "apac"),
    "us-gov-west-1": "us-gov",
}


def region_refusal(region: str | None) -> str | None:
    if region is None or region in GEOGRAPHIES:
        return None
    return f"Bedrock Data Automation does not run in {region}; set `services.region` to one of {listed(GEOGRAPHIES)}"


def profile_arn(project_arn: str) -> str:
    """The profile in the same partition, Region and account as a project."""
    _, partition, _, region, account, _ = project_arn.split(":", 5)
    return (
        f"arn:{partition}:bedrock:{region}:{account}:data-automation-profile/{GEOGRAPHIES[region]}.data-automation-v1"
    )
