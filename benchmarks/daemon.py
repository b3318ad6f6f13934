"""The daemon, while lines arrive."""

import itertools
import multiprocessing
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import inputs
from benchmarks.timing import STREAMGEN, latencies, row, streamgen
from replay_logs.formats import BROWSERS, Request, rendered
from replay_logs.generate import DAY, START
from streamgen import Client, StreamgenError
from streamgen.run.run import Run


@contextmanager
def running(log: Path, state: Path, *, fresh: bool = True) -> Iterator[tuple[Client, psutil.Process]]:
    if fresh:
        shutil.rmtree(state, ignore_errors=True)
    with subprocess.Popen([*STREAMGEN, "tail", log, "--state", state], stderr=subprocess.DEVNULL) as process:
        try:
            with Client(state) as client:
                while process.poll() is None:
                    with suppress(StreamgenError):
                        if client.status()["daemon"]:
                            break
                    time.sleep(0.02)
                yield client, psutil.Process(process.pid)
        finally:
            process.terminate()


def wait_for(client: Client, lines: int, pause: float = 0.002) -> None:
    while client.status()["lines"]["read"] < lines:
        time.sleep(pause)


def append(log: Path, text: bytes) -> None:
    with log.open("ab") as file:
        file.write(text)


def _pour(source: Path, log: Path, lines_a_second: int, seconds: int) -> None:
    began = time.monotonic()
    with source.open("rb") as file:
        for tick in range(100 * seconds):
            append(log, b"".join(itertools.islice(file, lines_a_second // 100)))
            time.sleep(max(began + (tick + 1) / 100 - time.monotonic(), 0))


def peak(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def forget_peak(process: psutil.Process) -> None:
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # see proc_pid_clear_refs(5)


def daemon(folder: Path, _real: list[Path]) -> None:
    """Catching up, latency, idling, and a million open sessions."""
    week, log, state = inputs.days(folder, 7, 285_000), folder / "live.log", folder / "live"
    lines, pages = inputs.line_count(week), inputs.library()[0].pages
    shutil.copy(week, log)
    began = time.perf_counter()
    with running(log, state) as (client, process):
        wait_for(client, lines, 0.02)
        row("start and catch up", f"{lines:,} lines, {time.perf_counter() - began:.2f} s")
        time.sleep(2)

        def shows(number: int) -> None:
            append(log, rendered([Request(START + 7 * DAY, "192.0.2.1", pages[number])]))
            wait_for(client, lines + number + 1)

        row("a written line shows in the status", latencies(shows, 100, pause=0.1))
        row("streamgen status", streamgen("status", "--state", state, runs=5))
        row("recommend", latencies(lambda n: client.recommend(pages[n % 9 : n % 9 + 3]), 2000))
        row(
            "classify a live visitor",
            latencies(lambda n: client.classify(client="192.0.2.1", agent=BROWSERS[0]), 500),
        )
        time.sleep(35)  # past the next checkpoint
        process.cpu_percent()
        time.sleep(30)
        row("idle", f"{process.cpu_percent():.1f}% of a core")

    log.write_bytes(b"")
    with running(log, state) as (client, process):
        writer = multiprocessing.get_context("spawn").Process(target=_pour, args=(week, log, 100_000, 19))
        writer.start()
        wait_for(client, 200_000)
        row(
            "classify at 100,000 lines/s",
            latencies(lambda n: client.classify(pages[n % 9 : n % 9 + 3]), 5000, 0.002),
        )
        writer.join()

    log.unlink()
    crowd = (
        rendered(
            Request(START + block * 5, f"11.{block}.{n >> 8}.{n & 255}", pages[(n + view) % 50])
            for n in range(5000)
            for view in range(3)
        )
        for block in range(200)
    )
    with running(inputs.write(log, crowd), state) as (client, process):
        wait_for(client, 3_000_000, 0.05)
        status = client.refit()
        row(f"{status['sessions']['open']:,} open sessions of 3 views", f"peak {peak(process)} MB")
    with Run(state, {}) as run:
        began = time.perf_counter()
        run.save()
        row("  their checkpoint", f"{time.perf_counter() - began:.2f} s")
    row("  streamgen status from it", streamgen("status", "--state", state))


def novelty(folder: Path, _real: list[Path]) -> None:
    """Memory over 20 million lines whose URLs and agents never repeat. It takes a quarter of an hour."""
    log, block = folder / "novel.log", 500_000
    log.write_bytes(b"")
    line = b'11.%d.%d.%d - - [%s] "GET /item/x%x/y HTTP/1.1" 200 9 "-" "' + BROWSERS[0].encode() + b' Build/%x"\n'
    with running(log, folder / "novel") as (client, process):
        began = time.perf_counter()
        for number in range(40):
            stamps = [
                time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + number * 5000 + second)).encode()
                for second in range(5000)
            ]
            first = number * block
            log.with_suffix(".new").write_bytes(
                b"".join(
                    line % (n >> 16 & 255, n >> 8 & 255, n & 255, stamps[(n - first) // 100], n, n)
                    for n in range(first, first + block)
                )
            )
            wait_for(client, first, 0.1)
            log.with_suffix(".new").replace(log)
            wait_for(client, first + 1, 0.1)
            if number % 10 == 9:
                wait_for(client, first + block, 0.1)
                row(f"up to {first + block:,} new URLs and agents", f"peak {peak(process)} MB since the last row")
                forget_peak(process)
        row("  in all", f"{time.perf_counter() - began:.0f} s")
