"""python -m benchmarks [CASE...] [--scale F] [--repeats N]"""

import argparse
import pkgutil
import sys
import tempfile
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path

from benchmarks import cases
from benchmarks.harness import WrongResult, measure


def run_case(name: str, scale: float, repeats: int) -> None:
    case = import_module(f"{cases.__name__}.{name}")
    print(f"\n{name}: {case.__doc__}" + (f" At {scale:g} of that size." if scale != 1 else ""), flush=True)
    with tempfile.TemporaryDirectory() as data:
        given = case.sides(Path(data), scale)  # a context manager, if the sides need a server
        with given if isinstance(given, AbstractContextManager) else nullcontext(given) as sides:
            usage = measure(sides, repeats)
    width = max(map(len, usage)) + 2
    print(f"  {'':{width}}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}")
    for side, used in usage.items():
        print(f"  {side:{width}}{used.wall:9.3f}{used.cpu:9.3f}{used.megabytes:9,.0f}")
    for is_met, figures in (target.judge(usage) for target in case.TARGETS):
        print(f"  {'met' if is_met else 'MISSED':8}{figures}", flush=True)


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description="Times whole processes side by side.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Default: all of {', '.join(known)}.")
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the size. The targets are for 1.")
    parser.add_argument("--repeats", type=int, default=3, help="Runs of each side, of which the median counts.")
    given = parser.parse_args()
    if unknown := [name for name in given.cases if name not in known]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(known)}")
    if given.scale <= 0 or given.repeats < 1:
        parser.error("--scale and --repeats must be above 0")
    try:
        for name in given.cases or known:
            run_case(name, given.scale, given.repeats)
    except WrongResult as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
