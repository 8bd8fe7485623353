import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def running(command, log, **options):
    """Ends the process afterwards, with all that it started."""
    with log.open("w") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def eventually(ask, *logs, seconds=240):
    give_up = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < give_up, "\n".join(log.read_text()[-3000:] for log in logs)
        time.sleep(1)
    return answer


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
