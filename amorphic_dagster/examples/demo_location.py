"""The checkout's own code location, so that `dagster dev` there has something to show."""

import os
from pathlib import Path

from amorphic_dagster.defs.build import build_definitions
from amorphic_dagster.examples.demo import ensure_demo

defs = build_definitions(os.environ.get("AMORPHIC_PROJECT") or ensure_demo(Path("demo")))
