"""Who is doing something."""

import getpass
import os
import re
from contextvars import ContextVar
from functools import cache

# Set while a command or a service acts for one of the project's users.
acting_user: ContextVar[str | None] = ContextVar("acting_user", default=None)


def current_user() -> str:
    return acting_user.get() or _login()


@cache
def _login() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        name = str(os.getuid())
    return re.sub(r"[^A-Za-z0-9.-]", "-", name)[:32]
