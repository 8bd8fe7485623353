import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import pytest

from amorphic_dagster.services.scanner.clamd import Clamd
from amorphic_dagster.spec.scanner_settings import ClamdSettings

# Harmless text that only the signature file below calls malware.
MARKER = "purple-walrus-test-marker-7731"


@contextmanager
def running_clamd(*options):
    program = shutil.which("clamd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        pytest.skip("clamd is not installed")
    # Not under tmp_path, as the path of a socket must be short.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test.ndb").write_text(f"Test.Marker:0:*:{MARKER.encode().hex()}\n")
        lines = [f"DatabaseDirectory {folder}", f"LocalSocket {folder}/clamd", "Foreground yes", *options]
        (folder / "clamd.conf").write_text("\n".join(lines))
        with subprocess.Popen([program, "-c", folder / "clamd.conf"], stdout=subprocess.DEVNULL) as daemon:
            try:
                settings = {"socket": str(folder / "clamd")}
                deadline = time.monotonic() + 60
                while not Clamd(ClamdSettings(**settings), folder).answers():
                    assert daemon.poll() is None and time.monotonic() < deadline, "clamd did not start"
                    time.sleep(0.05)
                yield settings
            finally:
                daemon.kill()


@pytest.fixture(scope="session")
def clamd():
    with running_clamd("StreamMaxLength 1M", "MaxRecursion 3", "AlertExceedsMax yes") as settings:
        yield settings


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance
