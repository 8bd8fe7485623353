"""The later life of a file: deleting, restoring, expiring, rebuilding and mending."""
