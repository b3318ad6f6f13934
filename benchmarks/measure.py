"""Runs a command, and writes its seconds and its peak kilobytes to a file: measure.py FILE COMMAND...

A child starts from its parent's peak memory, so this small process stands between the benchmarks and the command.
"""

import re
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_LOOK_EVERY = 0.2  # seconds


def _private_to_forks(pid: int) -> int:
    """The kilobytes that a process's forks, and theirs, hold alone."""
    own = Path(f"/proc/{pid}")
    children = (Path(f"/proc/{child}") for child in (own / f"task/{pid}/children").read_text().split())
    forks = [child for child in children if (child / "cmdline").read_bytes() == (own / "cmdline").read_bytes()]
    summaries = "".join((fork / "smaps_rollup").read_text() for fork in forks)
    private = sum(map(int, re.findall(r"Private_\w+: +(\d+)", summaries)))
    return private + sum(_private_to_forks(int(fork.name)) for fork in forks)


def _watch(pid: int, found: list[int]) -> None:
    while True:
        time.sleep(_LOOK_EVERY)
        with suppress(OSError):  # it has just ended
            found.append(_private_to_forks(pid))


if __name__ == "__main__":
    began, in_forks = time.perf_counter(), [0]
    process = subprocess.Popen(sys.argv[2:])
    threading.Thread(target=_watch, args=(process.pid, in_forks), daemon=True).start()
    code = process.wait()
    seconds, largest = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    Path(sys.argv[1]).write_text(f"{seconds} {largest + max(in_forks)}")
    sys.exit(code)
