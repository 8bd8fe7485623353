import io
import uuid
import zlib
from dataclasses import dataclass

import pyarrow.parquet as pq
import pytest

from amorphic_dagster_tests.open_tables import readers
from amorphic_dagster_tests.workspace import Workspace


@dataclass
class Published:
    """`sales.orders`, published in one way."""

    project: Workspace
    bucket: object = None
    database: str | None = None
    iceberg: bool = False

    def define(self, columns, **fields):
        self.project.dataset("sales.orders", columns, **{"iceberg": self.iceberg, **fields})

    def upload(self, name, content, *options):
        assert "warning" not in self.project.upload("sales.orders", name, content, *options).err

    def read(self):
        if self.database:
            return readers.as_athena(self.database, "orders")
        return readers.iceberg_in_folder(self.project, "sales.orders").scan().to_arrow()

    def agrees(self, rows):
        found = readers.plain(self.read().to_pylist())
        assert found == readers.plain(self.project.query("select * from sales.orders"))
        assert len(found) == rows

    def objects(self):
        """All that storage holds, by name."""
        if self.bucket:
            items = (item for item in self.bucket.objects.all() if not item.key.endswith("/"))
            return {item.key: item.get()["Body"].read() for item in items}
        paths = (path for folder in ("data", "tables") for path in (self.project.root / "lake" / folder).rglob("*"))
        return {str(path): path.read_bytes() for path in paths if path.is_file()}

    def holding(self, text):
        """The objects in which a value can be found."""
        return [name for name, content in self.objects().items() if text.encode() in _unpacked(name, content)]


def _unpacked(name, content):
    if name.endswith(".parquet"):
        return str(pq.read_table(io.BytesIO(content)).to_pylist()).encode()
    if name.endswith(".avro"):
        # Each block follows the file's 16-byte marker and two short numbers.
        blocks = content.split(content[-16:])[1:-1]
        return b"".join(zlib.decompress(_after_number(_after_number(block)), -15) for block in blocks)
    return content


def _after_number(block):
    return block[next(place for place, byte in enumerate(block) if byte < 128) + 1 :]


@pytest.fixture
def glue(project, bucket):
    prefix = f"t{uuid.uuid4().hex[:8]}_"
    project.settings(storage=f"s3://{bucket.name}/lake", catalog="glue", catalog_prefix=prefix)
    return Published(project, bucket, f"{prefix}sales")


@pytest.fixture
def laptop(project):
    pytest.importorskip("pyiceberg")
    return Published(project, iceberg=True)


@pytest.fixture
def glue_iceberg(glue):
    pytest.importorskip("pyiceberg")
    glue.iceberg = True
    return glue


@pytest.fixture(params=["laptop", "glue", "glue_iceberg"])
def table(request):
    return request.getfixturevalue(request.param)
