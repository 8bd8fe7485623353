"""A script's arguments."""

import argparse

_ALWAYS_RESOLVED = ("JOB_ID", "JOB_RUN_ID", "TempDir")


class GlueArgumentError(Exception):
    pass


def getResolvedOptions(args: list[str], options: list[str]) -> dict[str, str | None]:
    """As in Glue, a hyphen in a name becomes an underscore in the result."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    keys = {name: parser.add_argument(f"--{name}").dest for name in dict.fromkeys([*_ALWAYS_RESOLVED, *options])}
    found = vars(parser.parse_known_args(args[1:])[0])
    if missing := [f"--{name}" for name in options if found[keys[name]] is None and name != "TempDir"]:
        raise GlueArgumentError(f"the job was not given {', '.join(missing)}; add to its `arguments`")
    return found
