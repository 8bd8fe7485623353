"""What sources have delivered, the audit log, packs, and indexes for large ledgers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=True),
        sa.Column("refused", sa.Boolean(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("audit_by_time", "audit", ["at"])
    op.create_table(
        "packs",
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("first_arrival", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_arrival", sa.BigInteger(), nullable=False),
        sa.Column("files", sa.Integer(), nullable=False),
        sa.Column("tables", sa.Text(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("dataset", "first_arrival"),
    )
    op.create_table(
        "source_items",
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("source", "item"),
    )
    op.create_index("changes_by_kind", "changes", ["kind", "dataset", "seq"])
    op.create_index("versions_by_rows_set_aside", "versions", ["dataset", "status", "rows_set_aside"])
    op.create_index("versions_by_shape", "versions", ["dataset", "status", "written_as_rows", "shape"])
    op.drop_index(op.f("work_by_state"), table_name="work")
    op.create_index("work_by_state", "work", ["consumer", "state", "dataset", "settings"])
