"""What `plan` says of one node.

A node's module may offer `estimate(node, context, files) -> Estimate`, where `files` are the versions that it would
take. It may read the lake, but must call no service and write nothing.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    service_calls: int | None = 0  # None if not known
    cost_usd: float | None = 0.0  # None if not known
    note: str = ""
