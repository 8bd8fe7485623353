"""PostgreSQL and moto in Redshift's place. Only Redshift's own statements are taken aside, by their documented form."""

import io
import json
import re

import boto3
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from amorphic_dagster.targets.warehouse.postgres import PostgresSession

ROLE = r"IAM_ROLE (?:default|'arn:aws:iam::\d+:role/\w+')"
KEYS = r"SORTKEY \((?P<sort>[^)]+)\)"
STYLES = {"EVEN": 0, "KEY": 1, "ALL": 8, "AUTO": 9}
PARQUET_TYPES = {
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "varchar": pa.string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "bool": pa.bool_(),
}


def _object(url):
    return boto3.resource("s3").Object(*url.removeprefix("s3://").split("/", 1))


def _schema(cursor):
    names = {column.type_code: cursor.adapters.types[column.type_code].name for column in cursor.description}
    return pa.schema(
        (c.name, pa.decimal128(c.precision, c.scale) if c.precision and c.scale is not None else PARQUET_TYPES[name])
        for c in cursor.description
        for name in [names[c.type_code]]
    )


class RedshiftStandIn:
    def __init__(self):
        self.statements, self.layout = [], {}

    def run(self, session, sql, parameters=None):
        self.statements.append(sql)
        assert not re.search(r"\bTRUNCATE\b|pg_advisory|lock_timeout|relhasindex|attacl", sql)
        if parts := re.fullmatch(rf"COPY (\w+) FROM '(s3://.+)' {ROLE} FORMAT AS PARQUET MANIFEST", sql):
            return self._copy(session.connection, *parts.groups())
        unload = rf"UNLOAD \('(.+)'\) TO '(s3://.+)' {ROLE} FORMAT AS PARQUET MANIFEST VERBOSE PARALLEL (ON|OFF)"
        if parts := re.fullmatch(unload, sql):
            return self._unload(session.connection, *parts.groups())
        style = r"DISTSTYLE (?P<style>AUTO|EVEN|ALL|KEY)"
        creation = rf'(CREATE TABLE .+\)) {style}(?: DISTKEY \("(?P<key>\w+)"\))?(?: (?P<kind>\w+) {KEYS})?'
        if parts := re.fullmatch(creation, sql):
            sql, self.layout = parts[1], parts.groupdict()
        change = rf'{style}(?: DISTKEY "(?P<key>\w+)")?|(?P<kind>COMPOUND) {KEYS}|SORTKEY NONE'
        if parts := re.fullmatch(rf"ALTER TABLE \S+ ALTER (?:{change})", sql):
            assert session.connection.info.transaction_status.name == "IDLE"
            assert self.layout["kind"] != "INTERLEAVED"
            self.layout |= {name: parts[name] for name in (("style", "key") if parts["style"] else ("kind", "sort"))}
            return []
        if parts := re.search(r'DROP COLUMN "(\w+)"', sql):
            assert parts[1] not in (self.layout["key"], *self._sort_keys())
        if "reldiststyle" in sql:
            sign = -1 if self.layout["kind"] == "INTERLEAVED" else 1
            order = {name: place * sign**place for place, name in enumerate(self._sort_keys(), 1)}
            style, key = STYLES[self.layout["style"]], self.layout["key"]
            return [(style, name, name == key, order.get(name, 0)) for name in session.find().columns]
        return PostgresSession.run(session, sql, parameters)

    def _sort_keys(self):
        return re.findall(r"\w+", self.layout["sort"] or "")

    def _copy(self, connection, table, manifest):
        types = _schema(connection.execute(f"SELECT * FROM {table}")).types
        for entry in json.load(_object(manifest).get()["Body"])["entries"]:
            content = _object(entry["url"]).get()["Body"].read()
            assert (entry["meta"]["content_length"], entry["mandatory"]) == (len(content), True)
            rows, text = pq.read_table(io.BytesIO(content)), io.BytesIO()
            assert [str(kind).split("(")[0] for kind in rows.schema.types] == [str(k).split("(")[0] for k in types]
            pyarrow.csv.write_csv(rows, text)
            with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(text.getvalue())
        return []

    def _unload(self, connection, query, prefix, parallel):
        cursor, entries = connection.execute(query), []
        schema, rows, slices = _schema(cursor), cursor.fetchall(), 2 if parallel == "ON" else 1
        for number in range(slices):
            mine = [dict(zip(schema.names, row, strict=True)) for row in rows[number::slices]]
            pq.write_table(pa.Table.from_pylist(mine, schema), content := io.BytesIO())
            _object(url := f"{prefix}{number:04}_part_00.parquet").put(Body=content.getvalue())
            entries.append({"url": url, "meta": {"content_length": len(content.getvalue()), "record_count": len(mine)}})
        _object(f"{prefix}manifest").put(Body=json.dumps({"entries": entries}))
        return []
