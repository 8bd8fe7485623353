"""Who is doing something."""

import getpass
import os
import re
from functools import cache


@cache
def current_user() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        name = str(os.getuid())
    return re.sub(r"[^A-Za-z0-9.-]", "-", name)[:32]
