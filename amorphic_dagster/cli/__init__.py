"""The `amorphic` command. It parses, calls a lower layer and prints; heavy imports wait until they are needed."""
