"""Runs a job script as `__main__`: `python -m amorphic_dagster.scripting.bootstrap SCRIPT`."""

import os
import runpy
import signal
import sys
import threading
import traceback
from pathlib import Path

from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.scripting import exchange


def _end_with_the_run(lifeline: int) -> None:
    """The pipe closes when the run's process ends, even by `kill -9`."""
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def _report(error: BaseException, script: Path, folder: Path) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    own = [number for number, frame in enumerate(frames) if frame.filename == str(script)]
    place = f"{script.name}, line {frames[own[-1]].lineno}: " if own else ""
    if isinstance(error, AmorphicError):
        exchange.append(folder, "error", f"{place}{error}")
        return
    summary = "".join(traceback.format_exception_only(error)).strip()
    sys.stderr.write("".join(traceback.format_list(frames[own[0] :] if own else [])) + summary + "\n")
    exchange.append(folder, "error", place + summary)


def main() -> None:
    folder = Path(os.environ[exchange.FOLDER_VARIABLE])
    if lifeline := os.environ.pop(exchange.LIFELINE_VARIABLE, None):
        threading.Thread(target=_end_with_the_run, args=(int(lifeline),), daemon=True).start()
    sys.argv = sys.argv[1:]
    script = Path(sys.argv[0])
    sys.path.insert(0, str(script.parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            exchange.append(folder, "error", stop.code)
        raise
    except Exception as error:
        _report(error, script, folder)
        sys.exit(1)


if __name__ == "__main__":
    main()
