"""CPU seconds for a profile, a materialization's metadata and a search: python benchmarks/catalog_speed.py [ROWS]"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from amorphic_dagster.defs.asset_metadata import dataset_metadata
from amorphic_dagster.lake.catalog.dataset_search import search_datasets
from amorphic_dagster.lake.catalog.profiles import profile_of
from amorphic_dagster.lake.intake import Intake
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.uploads import upload
from amorphic_dagster.spec.loader import load_project

DATASETS = 2000
COLUMNS = {"id": "bigint", "country": "varchar", "day": "date", "amount": "decimal(10,2)"}


def timed(what: str, action: Callable[[], object]) -> None:
    start = time.process_time()
    action()
    print(f"{what}: {time.process_time() - start:.2f} CPU s")


def main(root: Path, rows: int) -> None:
    columns = [{"name": name, "type": kind} for name, kind in COLUMNS.items()]
    shared = {"domain": "sales", "file_type": "csv", "columns": columns}
    (root / "amorphic.yaml").touch()
    (root / "datasets").mkdir()
    definitions = [{"name": f"orders_{n}", "description": f"Invoices of shop {n}", **shared} for n in range(DATASETS)]
    (root / "datasets/all.json").write_text(json.dumps(definitions))
    with (root / "rows.csv").open("w") as file:
        print(*COLUMNS, sep=",", file=file)
        file.writelines(f"{n},c{n % 200},2026-01-{n % 28 + 1:02},{n % 9000}.50\n" for n in range(rows))
    with Lake(load_project(root)) as lake:
        dataset = lake.project.dataset("sales.orders_0")
        upload(Intake(lake, dataset), [root / "rows.csv"], {})
        timed(f"metadata of {rows:,} rows", lambda: dataset_metadata(lake, dataset))
        timed(f"profile of {rows:,} rows", lambda: profile_of(lake, dataset))
        timed(f"search of {DATASETS:,} datasets", lambda: search_datasets(lake.project, "invoice shop"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
