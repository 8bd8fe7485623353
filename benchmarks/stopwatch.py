"""Runs a command and prints what it used. A process of its own, as a child's peak memory starts from its parent's."""

import json
import os
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    _, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([time.perf_counter() - started, used.ru_utime + used.ru_stime, peak / 1e6]))
    sys.exit(os.waitstatus_to_exitcode(status))
