"""What needs the definitions, the nodes and the backends together."""
