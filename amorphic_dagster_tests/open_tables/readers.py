"""Reads a published table as an outside engine does, knowing nothing of the ledger."""

import io
import os

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

HIVE_TYPES = {
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


def s3_properties():
    return {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": "us-east-1"}


def iceberg_in_folder(project, ref):
    tables = pytest.importorskip("pyiceberg.table")
    location = project("open-tables", "--json").json[ref]["location"]
    return tables.StaticTable.from_metadata(location, s3_properties() if location.startswith("s3://") else {})


def iceberg_in_glue(database, table):
    glue = pytest.importorskip("pyiceberg.catalog.glue")
    return glue.GlueCatalog("aws", client=boto3.client("glue"), **s3_properties()).load_table((database, table))


def as_athena(database, table):
    """Every object at the table's location lists Parquet files. Columns go by name, and a type must match."""
    entry = boto3.client("glue").get_table(DatabaseName=database, Name=table)["Table"]
    if entry["Parameters"].get("table_type") == "ICEBERG":
        return iceberg_in_glue(database, table).scan().to_arrow()
    storage, s3 = entry["StorageDescriptor"], boto3.resource("s3")
    assert storage["InputFormat"].endswith("SymlinkTextInputFormat")
    assert storage["SerdeInfo"]["SerializationLibrary"].endswith("ParquetHiveSerDe")
    schema = pa.schema({column["Name"]: _hive_type(column["Type"]) for column in storage["Columns"]})
    bucket, prefix = _split(storage["Location"])
    lists = [item.get()["Body"].read().decode() for item in s3.Bucket(bucket).objects.filter(Prefix=prefix)]
    assert lists, "the table's location is empty"
    parts = [schema.empty_table()]
    for address in "".join(lists).splitlines():
        stored = pq.read_table(io.BytesIO(s3.Object(*_split(address)).get()["Body"].read()))
        parts.append(pa.table([_column(stored, field) for field in schema], schema=schema))
    return pa.concat_tables(parts)


def _column(stored, field):
    if field.name not in stored.column_names:
        return pa.nulls(stored.num_rows, field.type)
    values = stored[field.name]
    assert values.type == field.type or (pa.types.is_timestamp(values.type) and pa.types.is_timestamp(field.type))
    return values.cast(field.type)


def _hive_type(name):
    return HIVE_TYPES.get(name) or pa.decimal128(*map(int, name.removeprefix("decimal(").rstrip(")").split(",")))


def _split(address):
    return address.removeprefix("s3://").split("/", 1)


def plain(rows):
    return sorted(({name: str(value) for name, value in row.items()} for row in rows), key=str)
