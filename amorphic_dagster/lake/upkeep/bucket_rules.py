"""Datasets' lifecycle rules, as rules on their S3 buckets."""

from collections import defaultdict
from typing import Any

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger.commits import Author, position
from amorphic_dagster.lake.storage import S3
from amorphic_dagster.services.aws import aws_errors, client, error_code

_BUCKETS_WITH_RULES = "buckets with lifecycle rules"


def apply_bucket_rules(lake: Lake) -> list[str]:
    """Returns the buckets that changed. S3 replaces a bucket's rules as a whole, so those of others are put back."""
    wanted = _wanted(lake)
    with lake.ledger.read() as connection:
        earlier = set((position(connection, _BUCKETS_WITH_RULES) or "").split())
    if not wanted and not earlier:
        return []
    _remember(lake, earlier | wanted.keys())
    s3 = client("s3")
    with aws_errors("s3"):
        changed = [
            name for name in sorted(earlier | wanted.keys()) if _apply(s3, name, _rule_prefix(lake), wanted[name])
        ]
    _remember(lake, {name for name, rules in wanted.items() if rules})
    return changed


def _remember(lake: Lake, buckets: set[str]) -> None:
    with lake.commit(Author()) as commit:
        commit.set_position(_BUCKETS_WITH_RULES, " ".join(sorted(buckets)))


def _rule_prefix(lake: Lake) -> str:
    return f"amorphic:{lake.id}:"


def _wanted(lake: Lake) -> dict[str, list[dict[str, Any]]]:
    rules: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for dataset in lake.project.datasets.values():
        # Only originals: a table in cold storage could not be queried.
        originals = f"{lake.originals_folder(dataset)}/"
        lifecycle = dataset.lifecycle
        if lifecycle and (lifecycle.transitions or lifecycle.expire_days) and originals.startswith(S3):
            bucket, _, prefix = originals.removeprefix(S3).partition("/")
            rule: dict[str, Any] = {
                "ID": (_rule_prefix(lake) + dataset.key)[:255],
                "Status": "Enabled",
                "Filter": {"Prefix": prefix},
            }
            if lifecycle.transitions:
                rule["Transitions"] = [{"Days": t.days, "StorageClass": t.storage_class} for t in lifecycle.transitions]
            if lifecycle.expire_days:
                rule["Expiration"] = {"Days": lifecycle.expire_days}
            rules[bucket].append(rule)
    return rules


def _apply(s3: Any, bucket: str, our_prefix: str, ours: list[dict[str, Any]]) -> bool:
    try:
        current = s3.get_bucket_lifecycle_configuration(Bucket=bucket)
    except s3.exceptions.ClientError as error:
        if error_code(error) != "NoSuchLifecycleConfiguration":
            raise
        current = {"Rules": []}
    others = [rule for rule in current["Rules"] if not rule.get("ID", "").startswith(our_prefix)]
    if [rule for rule in current["Rules"] if rule not in others] == ours:
        return False
    if others or ours:
        kept = {key: current[key] for key in ("TransitionDefaultMinimumObjectSize",) if current.get(key)}
        s3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration={"Rules": others + ours}, **kept)
    else:
        s3.delete_bucket_lifecycle(Bucket=bucket)
    return True
