"""Runs the real CLI, and takes its time and peak memory."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

MIGRATE = str(Path(sys.executable).with_name("migrate"))
LONGEST_COMMAND = 3600

# A parent of its own, so that no other child's memory is counted.
_WATCHER = """
import json, resource, subprocess, sys, time
start = time.monotonic()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True)
seconds, peak = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, peak * 1024 / 1e6, done.stdout[:10_000_000]]))
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    stdout: str
    stderr: str


def usage_of(run, *command):
    """`run` is a lab's, or anything like it."""
    result = run([sys.executable, "-c", _WATCHER, *map(str, command)], timeout=LONGEST_COMMAND)
    return Usage(*json.loads(result.stdout), result.stderr)


@contextmanager
def agents_megabytes(report):
    """Reports the highest peak of memory among the agents that run during the block."""
    done, peaks = threading.Event(), [0]

    def sample():
        while not done.wait(0.5):
            for pid in subprocess.run(
                ["pgrep", "-f", "agent[.]main"], capture_output=True
            ).stdout.split():
                with suppress(OSError):
                    status = Path(f"/proc/{int(pid)}/status").read_text()
                    peaks.extend(map(int, re.findall(r"VmHWM:\s+(\d+)", status)))

    threading.Thread(target=sample, daemon=True).start()
    yield
    done.set()
    report(max(peaks) * 1024 / 1e6)


def seconds_of(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def busy_share(action):
    """Does `action`, and returns how busy the machine's processors were meanwhile, from 0 to 1."""

    def ticks():
        fields = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
        return sum(fields), fields[3] + fields[4]

    total, idle = ticks()
    action()
    total_after, idle_after = ticks()
    return 1 - (idle_after - idle) / (total_after - total)
