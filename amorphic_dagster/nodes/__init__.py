"""One module for each node type, and the runners that they share. Nothing here knows Dagster."""
