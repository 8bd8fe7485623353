"""What a dataset's AI services have made of its files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import files
from amorphic_dagster.lake.ledger.files import Version
from amorphic_dagster.lake.ledger.schema import derivations, versions
from amorphic_dagster.spec.analysis import RESULTS, is_analysed, result_keys
from amorphic_dagster.spec.dataset import Dataset


def analysis_outputs(connection: sa.Connection, dataset: Dataset) -> dict[str, list[Version]]:
    """The live files of the result datasets, by the id of the version that each was made from."""
    outputs: dict[str, list[Version]] = defaultdict(list)
    for key in result_keys(dataset):
        live = {version.id: version for version in files.live(connection, key)}
        links = sa.select(derivations).join(versions, versions.c.id == derivations.c.output_id)
        for link in connection.execute(links.where(versions.c.dataset == key, versions.c.status == "completed")):
            outputs[link.input_id] += [live[link.output_id]] if link.output_id in live else []
    return outputs


@dataclass(frozen=True)
class Contents:
    """Reads a file's results only when they are asked for."""

    lake: Lake
    dataset: Dataset
    outputs: dict[str, list[Version]]

    def made_from(self, version: Version) -> Iterator[Version]:
        """Each comes before what was made from it in turn."""
        for output in self.outputs.get(version.id, ()):
            yield output
            yield from self.made_from(output)

    def text_files(self, version: Version) -> list[Version]:
        """The file itself if it is text, or its text, and then any translation."""
        is_text = self.dataset.file_type in ("txt", "others") and version.name.lower().endswith(".txt")
        own = [version] if (is_text or self.dataset.file_type == "txt") and version.status == "completed" else []
        return own + [output for output in self.made_from(version) if output.dataset != self.dataset.key + RESULTS]

    def text_of(self, file: Version) -> str:
        return self.lake.storage.read(file.location).decode(self.lake.project.dataset(file.dataset).encoding, "replace")

    def texts(self, version: Version) -> Iterator[str]:
        if is_analysed(self.dataset):
            yield from map(self.text_of, self.text_files(version))
            yield from self._found(version, "labels", "text")
            yield from self._found(version, "labels", "label", but="Sentiment")

    def entities(self, version: Version) -> Iterator[str]:
        return self._found(version, "entities", "text")

    def labels(self, version: Version) -> Iterator[str]:
        return self._found(version, "labels", "label")

    def _found(self, version: Version, kind: str, column: str, but: str = "") -> Iterator[str]:
        for location in filter(None, (output.findings_location for output in self.made_from(version))):
            table = pq.ParquetFile(pa.BufferReader(self.lake.storage.read(location))).read(["kind", "feature", column])
            yield from (
                row[column]
                for row in table.to_pylist()
                if row["kind"] == kind and row["feature"] != but and row[column]
            )
