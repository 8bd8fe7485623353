"""Writes the audit log."""

import time
import uuid

import sqlalchemy as sa

from amorphic_dagster.lake.ledger.schema import audit
from amorphic_dagster.lake.users import current_user


def record(
    connection: sa.Connection, action: str, detail: str, dataset: str | None = None, refused: bool = False
) -> None:
    """Needs a write transaction. `dataset` is a key, and `detail` holds no secret and no value from the data."""
    row = {"id": uuid.uuid4().hex, "at": time.time(), "user": current_user(), "action": action}
    connection.execute(audit.insert(), row | {"dataset": dataset, "refused": refused, "detail": detail})
