"""The sides that are more than one command. Each runs as `python -m`."""
