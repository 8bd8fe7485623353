"""Enrichment from end to end on a real server. It shows that the wiring works, and nothing about accuracy.

pip install 'transformers[serving]' torch
transformers serve HuggingFaceTB/SmolLM2-360M-Instruct --host 127.0.0.1 --port 8000
python -m benchmarks.real_model http://127.0.0.1:8000/v1 HuggingFaceTB/SmolLM2-360M-Instruct
"""

import sys
import tempfile
from pathlib import Path

from amorphic_dagster_tests.workspace import Workspace

REVIEWS = ("The kettle broke on the first day.", "Lovely socks, warm and soft.", "The parcel never came.")
PROMPT = 'Name the mood of the review in one word. Examples of whole replies: {"mood": "happy"} and {"mood": "angry"}'


def main(project: Workspace, base_url: str, model: str) -> None:
    llm = {"backend": "openai", "base_url": base_url, "model": model, "temperature": 0, "timeout_seconds": 600}
    project.settings(llm=llm)
    project.dataset("shop.reviews", {"review": "varchar"})
    project.dataset("shop.moods", {"review": "varchar", "mood": "varchar"})
    node = {"name": "mood", "type": "llm", "execution_mode": "enrichment", "per_record_prompt": PROMPT}
    pace = {"concurrency": 1, "max_output_tokens": 40}
    project.workflow("moods", node | pace | {"source": "shop.reviews", "target": "shop.moods"})
    project.upload("shop.reviews", "reviews.csv", "review\n" + "".join(f'"{review}"\n' for review in REVIEWS))
    for command in (("plan", "moods"), ("trial", "moods", "mood", "--rows", "1"), ("run", "moods")):
        print(f"$ amorphic {' '.join(command)}\n{project.in_own_process(*command, code=None).text}")
    tables = ("shop.moods", "shop.moods__failed_rows")
    for table in tables:
        print(project("query", f"from {table}").out)
    enriched, failed = (len(project.rows(f"from {table}")) for table in tables)
    assert enriched and enriched + failed == len(REVIEWS), "no row was enriched, or one is in neither table"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Workspace(Path(folder)), *sys.argv[1:3])
