"""The sandbox on its own, with scripts that no scan has seen."""

import shutil
import socket
import threading

import psutil
import pytest

from amorphic_dagster.services.cancellation import Cancellation, Cancelled
from amorphic_dagster.services.sandbox import FOLDER, Limits, ScriptFailed, run_script

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
pytestmark = needs_sandbox


@pytest.fixture
def run(tmp_path):
    def run(code, cancellation=None, **limits):
        (tmp_path / "script.py").write_text(code)
        (tmp_path / "given").write_text("given")
        files = {"given": tmp_path / "given"}
        return run_script(tmp_path / "script.py", files, Limits(**limits), cancellation or Cancellation()).decode()

    return run


def test_it_reads_what_it_is_given_and_no_other_file(run, tmp_path):
    assert run(f"print(open('{FOLDER}/given').read())") == "given\n"
    (canary := tmp_path / "canary").write_text("chirp")
    with pytest.raises(ScriptFailed, match="shows no other files"):
        run(f"print(open('{canary}').read())")
    with pytest.raises(ScriptFailed, match="lets no file be changed"):
        run(f"open('{FOLDER}/given', 'w')")


def test_it_has_none_of_the_environment(run, monkeypatch):
    monkeypatch.setenv("CANARY", "chirp")
    shown = run("import os; print(os.environ)")
    assert "HOME" in shown and "chirp" not in shown


def test_it_opens_no_socket(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(ScriptFailed, match="allows no network"):
            run(f"import socket; socket.create_connection({server.getsockname()})")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_it_has_threads_and_no_further_process(run):
    assert run("import threading; threading.Thread(target=print, args=['thread']).start()") == "thread\n"
    with pytest.raises(ScriptFailed, match="no further process"):
        run("import os; os.fork()")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("bytearray(300 * 2**20)", "memory limit of 200 MB"),
        ("print('x' * 2**21)", "output limit of 1 MB"),
        ("for name in 'abc':\n  with open(name, 'w') as file: file.write('x' * 2**19)", "output limit of 1 MB"),
    ],
)
def test_limits(run, code, reason):
    with pytest.raises(ScriptFailed, match=reason):
        run(code, memory_megabytes=200, output_megabytes=1)


def test_a_stop_ends_the_script(run):
    cancellation, before, started = Cancellation(), set(psutil.Process().children(recursive=True)), []

    def stop():
        started.extend(set(psutil.Process().children(recursive=True)) - before)
        cancellation.cancel()

    threading.Timer(0.5, stop).start()
    with pytest.raises(Cancelled):
        run("import time; time.sleep(50)", cancellation)
    _, left = psutil.wait_procs(started, timeout=2)
    assert started and all(process.status() == psutil.STATUS_ZOMBIE for process in left)
