"""Runs commands as a user would, and prints one row for each measurement."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

STREAMGEN = [sys.executable, "-m", "streamgen"]
_MEASURE = Path(__file__).with_name("measure.py")


class Cost(NamedTuple):
    seconds: float
    megabytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes} MB"


def cost(command: list[object], runs: int = 2, stdin: Path | None = None) -> Cost:
    """The best of some runs of a whole process."""
    costs = []
    for _ in range(runs):
        with tempfile.NamedTemporaryFile("r") as note, open(stdin or "/dev/null", "rb") as source:
            words = [sys.executable, "-P", _MEASURE, note.name, *map(str, command)]
            done = subprocess.run(words, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            if done.returncode:
                raise SystemExit(f"{command} failed: {done.stderr.decode()}")
            seconds, kilobytes = note.read().split()
            costs.append(Cost(float(seconds), int(kilobytes) // 1024))
    return min(costs)


def streamgen(*arguments: object, runs: int = 2, stdin: Path | None = None) -> Cost:
    return cost([*STREAMGEN, *arguments], runs, stdin)


def row(name: str, *figures: object) -> None:
    print(f"{name:52}", *figures, sep="  ", flush=True)


def rate(lines: int, spent: Cost) -> str:
    return f"{lines:,} lines, {spent}, {lines / spent.seconds / 1e6:.2f}M lines/s"


def latencies(ask, count: int, pause: float = 0) -> str:
    times = []
    for number in range(count):
        began = time.perf_counter()
        ask(number)
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(pause)
    times.sort()
    return f"median {times[count // 2]:.2f} ms, p99 {times[count * 99 // 100]:.2f} ms"
