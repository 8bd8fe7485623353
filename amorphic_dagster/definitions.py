"""The code location that Dagster loads: the project in AMORPHIC_PROJECT, or in the current folder."""

import gc

# Modules and definitions last as long as the process. Searching them for garbage took a third of the time to load.
gc.disable()
try:
    from amorphic_dagster.defs.build import build_definitions

    defs = build_definitions()
    defs.get_repository_def()
finally:
    gc.freeze()
    gc.enable()
