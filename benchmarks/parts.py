"""For a side that times parts of its own work, where the start of the process would drown them."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

PARTS_FILE = "parts.json"


class Parts:
    """The harness shows each as `side: part`. Of a part that is timed several times, the median counts."""

    def __init__(self) -> None:
        self._times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.add(name, time.perf_counter() - wall, time.process_time() - cpu)

    def add(self, name: str, wall: float, cpu: float = 0) -> None:
        self._times[name].append((wall, cpu))

    def save(self) -> None:
        medians = {name: list(map(median, zip(*times, strict=True))) for name, times in self._times.items()}
        Path(PARTS_FILE).write_text(json.dumps(medians))
