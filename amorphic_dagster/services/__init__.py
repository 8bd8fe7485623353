"""One folder for each outside service: a protocol, and its backends."""
