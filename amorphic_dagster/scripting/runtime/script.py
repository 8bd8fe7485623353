"""Runs a job's script as `__main__`, in the surroundings that Glue would give it."""

import runpy
import sys
import traceback
from pathlib import Path

from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.scripting import exchange
from amorphic_dagster.scripting.exchange import Briefing
from amorphic_dagster.scripting.runtime import aws_calls
from amorphic_dagster.scripting.runtime.spark_launch import configure_spark

# Holds `awsglue` and `amorphicutils`. It is on no path but a script's.
AMORPHIC_MODULES = Path(__file__).parent / "amorphic-modules"


def run_script(folder: Path) -> int:
    briefing = Briefing.load(folder)
    script = Path(briefing.script)
    sys.argv = [str(script), *sys.argv[1:], *_command_line(briefing)]  # on a worker, Glue has given its own
    sys.path[:0] = [str(folder / exchange.LIBRARIES), str(AMORPHIC_MODULES)]
    # After the standard library, so that a job named `calendar` or `email` breaks no import.
    sys.path.insert(sys.path.index(str(Path(traceback.__file__).parent)) + 1, str(script.parent))
    aws_calls.install()
    if briefing.spark:
        configure_spark(briefing.spark, briefing.job, folder)
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        exchange.append(folder, "error", str(stop.code))
        return 1
    except Exception as error:
        _report(error, script, folder)
        return 1
    return 0


def _command_line(briefing: Briefing) -> list[str]:
    """Set inside the process, so that no other user of the machine sees a secret among them."""
    given = {
        "JOB_NAME": briefing.job,
        "JOB_RUN_ID": briefing.run_id,
        "WORKFLOW_NAME": briefing.workflow,
        "WORKFLOW_RUN_ID": briefing.run_id,
    }
    words = []
    for name, value in (briefing.arguments | given).items():
        # A parser would take a value with a leading dash for the next option.
        words += [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
    return words


def _report(error: BaseException, script: Path, folder: Path) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    own = [number for number, frame in enumerate(frames) if frame.filename == str(script)]
    place = f"{script.name}, line {frames[own[-1]].lineno}: " if own else ""
    if isinstance(error, AmorphicError):
        exchange.append(folder, "error", f"{place}{error}")
        return
    summary = "".join(traceback.format_exception_only(error)).strip()
    sys.stderr.write("".join(traceback.format_list(frames[own[0] :] if own else [])) + summary + "\n")
    # An error from Spark carries the JVM's whole stack.
    exchange.append(folder, "error", place + summary.partition("\n\tat ")[0])
