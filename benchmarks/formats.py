"""Times `amorphic upload` of the same rows in each format: python benchmarks/formats.py [ROWS]"""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COLUMNS = {
    "id": ("bigint", "i"),
    "customer": ("varchar", "md5(i::varchar)"),
    "country": ("varchar", "['DE', 'FR', 'US'][i % 3 + 1]"),
    "amount": ("decimal(10,2)", "(hash(i) % 100000 / 100)::decimal(10,2)"),
    "day": ("date", "date '2024-01-01' + (i % 365)::integer"),
    "paid": ("boolean", "i % 2 = 0"),
}
FILES = {"rows.csv": "csv", "rows.csv.gz": "csv", "rows.json": "json", "rows.parquet": "parquet", "rows.xlsx": "xlsx"}


def prepare(root: Path, rows: int) -> None:
    import duckdb
    import yaml

    from amorphic_dagster.formats.readers import render_rows
    from amorphic_dagster.spec.dataset import Dataset

    selected = ", ".join(f'{sql} as "{name}"' for name, (_, sql) in COLUMNS.items())
    table = duckdb.sql(f"select {selected} from range({rows}) numbers(i)").to_arrow_table()
    columns = [{"name": name, "type": kind} for name, (kind, _) in COLUMNS.items()]
    (root / "datasets").mkdir()
    (root / "amorphic.yaml").touch()
    for name, file_type in FILES.items():
        definition = {"name": name.replace(".", "_"), "domain": "d", "file_type": file_type, "columns": columns}
        (root / f"datasets/{name}.yaml").write_text(yaml.safe_dump(definition))
        render_rows(table.to_reader(50_000), Dataset.model_validate(definition), root / name)
    (root / "rows.csv.gz").write_bytes(gzip.compress((root / "rows.csv").read_bytes(), 1))


def main(rows: str = "500000", folder: str = "") -> None:
    if folder:
        prepare(Path(folder), int(rows))
        return
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, as a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, rows, folder], check=True)
        for name in FILES:
            command = [sys.executable, "-m", "amorphic_dagster", "upload", f"d.{name.replace('.', '_')}", name]
            _, status, used = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit(f"{name} did not load")
            print(f"{name:13} {used.ru_utime + used.ru_stime:5.1f} CPU s {used.ru_maxrss / 1024:5.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
