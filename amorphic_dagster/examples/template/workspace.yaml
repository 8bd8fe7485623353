# Loads the project in AMORPHIC_PROJECT, or in the folder where Dagster is started.
load_from:
  - python_module: amorphic_dagster.definitions
