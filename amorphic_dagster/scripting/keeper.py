"""The parent of a job script on this machine. It ends all that the script started, and then ends as the script did.

Standard input is a pipe from the run. It closes when the run stops the script or dies, even by `kill -9`.
"""

import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from amorphic_dagster.scripting.exchange import BRIEFING_FILE, FOLDER_VARIABLE
from amorphic_dagster.scripting.runtime.script import run_script

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def main() -> None:
    folder = Path(os.environ[FOLDER_VARIABLE])
    if sys.platform == "linux":
        # Orphans become our children, so a process cannot get away by forking twice or starting a session.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    script = os.fork()
    if not script:
        os.setpgid(0, 0)
        if sys.platform == "linux":  # should the keeper itself be killed
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        sys.exit(run_script(folder))
    signal.signal(signal.SIGTERM, lambda *_: _kill(script))
    threading.Thread(target=_end_with_the_run, args=(script,), daemon=True).start()
    while (ended := os.wait())[0] != script:
        pass
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(script, signal.SIGKILL)
    _end_orphans()
    (folder / BRIEFING_FILE).unlink(missing_ok=True)  # it may hold secrets, and a dead run cannot remove it
    _end_as(os.waitstatus_to_exitcode(ended[1]))


def _end_with_the_run(script: int) -> None:
    os.read(0, 1)
    _kill(script)


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _end_orphans() -> None:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    import psutil

    # Each death leaves us that process's children.
    while killed := [child.pid for child in psutil.Process().children() if _kill(child.pid)]:
        for pid in killed:
            os.waitpid(pid, 0)


def _end_as(code: int) -> None:
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


if __name__ == "__main__":
    main()
