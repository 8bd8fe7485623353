"""Tables and grants out to a warehouse or a catalog."""
