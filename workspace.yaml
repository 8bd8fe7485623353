# Loads the project in AMORPHIC_PROJECT, or else the demo.
load_from:
  - python_module: amorphic_dagster.examples.demo_location
