"""The ledger's tables. A change here needs a migration, and a new `REVISION`."""

import sqlalchemy as sa

REVISION = "0002"

metadata = sa.MetaData()

# One row. Writers lock it, so commits become visible in the order of their numbers.
head = sa.Table(
    "head",
    metadata,
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("arrivals", sa.BigInteger, nullable=False),
    sa.Column("ledger_id", sa.Text, nullable=False),
    sa.Column("swept_until", sa.Double, nullable=False),  # changes whenever a sweep is about to remove objects
)

commits = sa.Table(
    "commits",
    metadata,
    sa.Column("seq", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("node", sa.Text),
    sa.Column("user", sa.Text, nullable=False),
    sa.Index("commits_by_run", "run_id"),
)

# One row for each version of each file.
versions = sa.Table(
    "versions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("file_id", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("arrival", sa.BigInteger, nullable=False),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("partition", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("retired", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("location", sa.Text, nullable=False),
    sa.Column("uploaded_at", sa.Double, nullable=False),
    sa.Column("uploaded_by", sa.Text, nullable=False),
    sa.Column("producer", sa.Text),
    sa.Column("written_as_rows", sa.Boolean, nullable=False),
    sa.Column("rows", sa.BigInteger),
    sa.Column("table_location", sa.Text),
    sa.Column("shape", sa.Text),
    sa.Column("first_shape", sa.Text),
    sa.Column("rows_set_aside", sa.BigInteger),
    sa.Column("set_aside_location", sa.Text),
    sa.Column("findings_location", sa.Text),
    sa.Column("scan", sa.Text),
    sa.Column("source", sa.Text),
    sa.Column("retired_at", sa.Double),
    sa.Column("purged", sa.Boolean, nullable=False),
    sa.Index("versions_by_name", "dataset", "name"),
    sa.Index("versions_by_status", "dataset", "status", "arrival"),
    sa.Index("versions_by_shape", "dataset", "status", "written_as_rows", "shape"),
    sa.Index("versions_by_rows_set_aside", "dataset", "status", "rows_set_aside"),
    sa.Index("versions_by_file", "file_id"),
    sa.Index("versions_by_content", "sha256"),
    sa.Index("versions_by_producer", "producer", "status"),
)

# The part of a dataset's definition that a version's table was made under, by fingerprint.
shapes = sa.Table(
    "shapes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("definition", sa.JSON, nullable=False),
)

# The tables of `files` neighbouring versions in one object. `tables` is a fingerprint of their names.
packs = sa.Table(
    "packs",
    metadata,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("first_arrival", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("last_arrival", sa.BigInteger, nullable=False),
    sa.Column("files", sa.Integer, nullable=False),
    sa.Column("tables", sa.Text, nullable=False),
    sa.Column("location", sa.Text, nullable=False),
)

partitions = sa.Table(
    "partitions",
    metadata,
    sa.Column("version_id", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("rows", sa.BigInteger),
)

# What each commit did to each version. Readers follow this by `seq`.
changes = sa.Table(
    "changes",
    metadata,
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("version_id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Index("changes_by_dataset", "dataset", "seq"),
    sa.Index("changes_by_kind", "kind", "dataset", "seq"),
    sa.Index("changes_by_version", "version_id"),
)

derivations = sa.Table(
    "derivations",
    metadata,
    sa.Column("output_id", sa.Text, primary_key=True),
    sa.Column("input_id", sa.Text, primary_key=True),
    sa.Index("derivations_by_input", "input_id"),
)

# How far into `changes` each consumer's `work` has been brought.
consumers = sa.Table(
    "consumers",
    metadata,
    sa.Column("consumer", sa.Text, primary_key=True),
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("seq", sa.BigInteger, nullable=False),
)

work = sa.Table(
    "work",
    metadata,
    sa.Column("consumer", sa.Text, primary_key=True),
    sa.Column("version_id", sa.Text, primary_key=True),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("settings", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    sa.Column("error", sa.Text),
    sa.Column("retry_at", sa.Double),
    sa.Index("work_by_state", "consumer", "state", "dataset", "settings"),
    sa.Index("work_by_retry", "retry_at"),
    sa.Index("work_by_version", "version_id"),
)

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)

# What services answered, by content, backend, model and settings.
results = sa.Table(
    "results",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("location", sa.Text),
    sa.Column("value", sa.Text),  # a small answer itself, in place of a location
    sa.Index("results_by_content", "sha256"),
)

# What has become of each row that an enrichment node has taken: it is in one output, or it has an error.
enriched_rows = sa.Table(
    "enriched_rows",
    metadata,
    sa.Column("version_id", sa.Text, primary_key=True),
    sa.Column("consumer", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("due", sa.Boolean, nullable=False),  # to be enriched again
    sa.Column("output_id", sa.Text),
    sa.Column("record_key", sa.Text),  # a fingerprint, for a latest_record source
    sa.Column("failed_in", sa.Text),  # the target; these three are set for a failed row only
    sa.Column("error", sa.Text),
    sa.Column("record", sa.Text),
    sa.Index("enriched_rows_by_output", "output_id"),
    sa.Index("enriched_rows_by_key", "record_key"),
    sa.Index("enriched_rows_by_failure", "failed_in"),
)

outcomes = sa.Table(
    "outcomes",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("node", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("properties", sa.JSON, nullable=False),
    sa.Column("ran_in", sa.Text, nullable=False),
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("inputs", sa.JSON),
)

# The queue of each workflow that limits its concurrent runs. `node` is the node that runs it as a child, if any.
slots = sa.Table(
    "slots",
    metadata,
    sa.Column("workflow", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("node", sa.Text, primary_key=True),
    sa.Column("turn", sa.BigInteger, nullable=False),
)

# Where an outside source has got to, committed with the files that came from it.
positions = sa.Table(
    "positions",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

# Each object or message that a datasource has delivered, committed with the files that came from it.
source_items = sa.Table(
    "source_items",
    metadata,
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("item", sa.Text, primary_key=True),
    sa.Column("stamp", sa.Text, nullable=False),  # changes when the item is rewritten
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("user", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("dataset", sa.Text),
    sa.Column("refused", sa.Boolean, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Index("audit_by_time", "at"),
)

file_tags = sa.Table(
    "file_tags",
    metadata,
    sa.Column("file_id", sa.Text, primary_key=True),
    sa.Column("tag", sa.Text, primary_key=True),
    sa.Index("file_tags_by_tag", "tag"),
)

# Each definition that a dataset has been used with.
definitions = sa.Table(
    "definitions",
    metadata,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("user", sa.Text, nullable=False),
    sa.Column("definition", sa.JSON, nullable=False),
)

metrics = sa.Table(
    "metrics",
    metadata,
    sa.Column("dataset", sa.Text, primary_key=True),
    sa.Column("day", sa.Text, primary_key=True),
    sa.Column("values", sa.JSON, nullable=False),
)
