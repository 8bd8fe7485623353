"""The command that starts Python inside bubblewrap."""

import shutil
import sys
import sysconfig
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

FOLDER = "/job"
_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo")
_PACKAGES = ("pandas", "numpy", "pyarrow", "dateutil", "six", "tzdata", "pytz")
# Threads and pooled allocators reserve address space that would count against the memory limit.
_ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "HOME": "/tmp",
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# These are hard limits, which a process without capabilities cannot raise again.
_START = """
import resource, runpy, sys
for kind, most in ("AS", {memory}), ("FSIZE", {output}), ("CORE", 0), ("NOFILE", 256):
    resource.setrlimit(getattr(resource, "RLIMIT_" + kind), (most, most))
sys.path += {paths!r}
runpy.run_path({script!r}, run_name="__main__")
"""


def sandbox_command(
    script: Path, files: Mapping[str, Path], filter_descriptor: int, memory_megabytes: int, output_megabytes: int
) -> list[str]:
    if not (bwrap := shutil.which("bwrap")):
        raise FileNotFoundError("bwrap is not installed")
    python, packages, output = str(Path(sys.executable).resolve()), _package_folders(), output_megabytes * 2**20
    command = [bwrap, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    command += ["--seccomp", str(filter_descriptor), "--hostname", "sandbox"]
    command += ["--dev", "/dev", "--size", str(output), "--tmpfs", "/tmp", "--chdir", "/tmp"]
    # Never the whole of a prefix: a virtual environment may be the project's own folder.
    own_libraries = [str(Path(sys.base_prefix) / "lib"), sysconfig.get_path("stdlib")]
    for path in dict.fromkeys([*_SYSTEM, *own_libraries, *packages, python]):
        command += ["--ro-bind-try", path, path]
    for name, file in {**files, "__main__.py": script}.items():
        command += ["--ro-bind", str(file.resolve()), f"{FOLDER}/{name}"]
    for name, value in _ENVIRONMENT.items():
        command += ["--setenv", name, value]
    start = _START.format(
        memory=memory_megabytes * 2**20, output=output, paths=[FOLDER, *packages], script=f"{FOLDER}/__main__.py"
    )
    return [*command, "--remount-ro", "/dev", "--remount-ro", "/", python, "-S", "-B", "-P", "-c", start]


def _package_folders() -> list[str]:
    specs = [spec for name in _PACKAGES if (spec := find_spec(name)) and spec.origin]
    folders = (Path(str(spec.origin)).parents[1 if spec.submodule_search_locations else 0] for spec in specs)
    return list(dict.fromkeys(map(str, folders)))
