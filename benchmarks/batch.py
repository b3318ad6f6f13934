"""The commands that read finished logs, and the queries of a saved state."""

import gzip
import random
import re
import shutil
import sys
import time
import zlib
from pathlib import Path

from xopen import xopen

import streamgen as api
from benchmarks import inputs
from benchmarks.timing import cost, latencies, rate, row, streamgen
from replay_logs.formats import FORMATS, rendered
from replay_logs.generate import DAY, START, traffic
from streamgen.parsing.parser import Parser
from streamgen.run.logs import Logs
from streamgen.settings import Settings
from streamgen.sources.identity import Marks

_MOST_FOR_GOACCESS = 5_000_000  # lines; more would take minutes
_DUCKDB = r"""
import duckdb, sys
duckdb.execute('''
with views as (
  select hash(column0, column9) who, epoch(strptime(column3, '[%d/%b/%Y:%H:%M:%S')) t, split_part(column5, ' ', 2) url
  from read_csv(?, delim = ' ', quote = '"', header = false, all_varchar = true)
  where column6 = '200' and column9 not like '%Bot%' and not regexp_matches(column5, '[.](css|ico)')),
gaps as (select *, t - lag(t, 1, 0) over (partition by who order by t) > 1800 as opens from views),
visits as (select *, sum(opens::int) over (partition by who order by t) visit from gaps)
select count(*), sum(len(pages)) from (select list(distinct url) pages from visits group by who, visit)
''', [sys.argv[1]]).fetchall()
"""
_CLICKHOUSE = r"""
import chdb, sys
chdb.query(f'''
select count(), sum(pages) from (
  select uniqExact(url) pages from (
    select who, tupleElement(view, 2) url, visit from (
      select cityHash64(c0, c9) who,
        arraySort(groupArray((
          toUInt32(parseDateTime(c3, '[%d/%b/%Y:%H:%i:%s')), cityHash64(splitByChar(' ', c5)[2])))) views
      from file('{sys.argv[1]}', CSV,
        'c0 String, c1 String, c2 String, c3 String, c4 String, c5 String, c6 UInt16, c7 String, c8 String, c9 String')
      where c6 = 200 and position(c9, 'Bot') = 0 and not multiSearchAny(c5, ['.css', '.ico']) group by who)
    array join views as view, arrayCumSum(arrayMap(gap -> gap > 1800, arrayDifference(views.1))) as visit)
  group by who, visit)
settings format_csv_delimiter = ' ', input_format_csv_allow_whitespace_or_tab_as_delimiter = 1
''')
"""


def replay(folder: Path, _real: list[Path]) -> None:
    """A whole default replay, beside ClickHouse and DuckDB only cutting sessions, and GoAccess only counting."""
    for lines_a_day in (1000, 285_000, 2_850_000):
        log = inputs.days(folder, 7, lines_a_day)
        lines, ours = inputs.line_count(log), streamgen("replay", log, runs=3)
        row("replay, a week", rate(lines, ours))
        for name, program in (("ClickHouse", _CLICKHOUSE), ("DuckDB", _DUCKDB)):
            theirs = cost([sys.executable, "-c", program, log], runs=3)
            row(f"  {name}, sessions only", rate(lines, theirs), f"ratio {theirs.seconds / ours.seconds:.1f}")
        if lines < _MOST_FOR_GOACCESS and shutil.which("goaccess"):
            theirs = cost(["goaccess", log, "--log-format=COMBINED", "-o", folder / "goaccess.json"], runs=1)
            row("  GoAccess, counts only", rate(lines, theirs), f"ratio {theirs.seconds / ours.seconds:.1f}")


def _reading_seconds(log: Path) -> float:
    began = time.perf_counter()
    for _ in Logs([str(log)], Marks(), Parser(Settings(), 1), 1, resumable=False).batches():
        pass
    return time.perf_counter() - began


def formats(folder: Path, _real: list[Path]) -> None:
    """Reading alone in each format, since the rest does not depend on it; then whole replays of each source."""
    plain = 0.0
    for form in FORMATS:
        log = inputs.days(folder, 1, 1_000_000, form)
        seconds = min(_reading_seconds(log) for _ in range(4))
        each = seconds / log.stat().st_size
        plain = plain or each
        speed = f"{inputs.line_count(log) / seconds / 1e6:.1f}M lines/s"
        row(f"reading {form}", speed, f"{each / plain:.2f} times combined's time per byte")
        log.unlink()
    log = inputs.days(folder, 7, 285_000)
    lines = inputs.line_count(log)
    row("replay, plain", rate(lines, streamgen("replay", log)))
    for extension in ("gz", "zst", "xz", "bz2"):
        packed = Path(f"{log}.{extension}")
        if not packed.exists():
            with (
                log.open("rb") as source,
                xopen(packed, "wb", compresslevel=1) as target,
            ):
                shutil.copyfileobj(source, target)
        row(f"replay, .{extension}", rate(lines, streamgen("replay", packed)))
    row(
        "replay, standard input",
        rate(lines, cost(["sh", "-c", f"cat {log} | {sys.executable} -m streamgen replay -"])),
    )
    (small := folder / "small").mkdir(exist_ok=True)
    text = log.read_bytes().splitlines(keepends=True)
    for part in range(1000):
        inputs.write(small / f"access.log.{part}", text[part * lines // 1000 : (part + 1) * lines // 1000])
    row("replay, 1,000 files", rate(lines, streamgen("replay", small)))


def commands(folder: Path, _real: list[Path]) -> None:
    """Every other command, and the Python API, on a small log and a large one."""
    pages = inputs.library()[0].pages
    for size, lines_a_day in (("small", 1000), ("large", 285_000)):
        log, state = inputs.days(folder, 7, lines_a_day), folder / f"state-{size}"
        shutil.rmtree(state, ignore_errors=True)
        lines, page = inputs.line_count(log), pages[0]
        row(f"{size}: replay --state", rate(lines, streamgen("replay", log, "--state", state, runs=1)))
        row(f"{size}: parse", rate(lines, streamgen("parse", log)))
        for kind in ("jsonl", "csv", "parquet"):
            row(
                f"{size}: assign -o .{kind}",
                rate(lines, streamgen("assign", log, "--state", state, "-o", folder / f"out.{kind}")),
            )
        row(f"{size}: evaluate", streamgen("evaluate", log, runs=1))
        for query in (
            ["status"],
            ["profiles"],
            ["events"],
            ["urls"],
            ["robots"],
            ["profiles", "--where", "device=mobile"],
            ["funnel", *pages[:3]],
            ["page", page],
            ["classify", page],
            ["recommend", page],
        ):
            row(f"{size}: {query[0]}{' --where' * ('--where' in query)}", streamgen(*query, "--state", state))
        row(f"{size}: report", streamgen("report", "--state", state, "-o", folder / "out.html"))
        began = time.perf_counter()
        result = api.replay(log)
        row(f"{size}: Python replay()", f"{time.perf_counter() - began:.2f} s")
        for name in ("classify", "recommend"):
            ask = getattr(result, name)
            row(f"{size}: Python {name}()", latencies(lambda n, ask=ask: ask(pages[n % 9 : n % 9 + 3]), 500))
    rng, interests, clusterer = random.Random(1), inputs.library(), api.SessionClusterer()
    sessions = [rng.sample(rng.choice(interests).pages[:40], 4) for _ in range(20_000)]
    began = time.perf_counter()
    for session in sessions:
        clusterer.learn_one(session)
    row("SessionClusterer.learn_one", f"{len(sessions) / (time.perf_counter() - began):,.0f} sessions/s")
    row("SessionClusterer.predict_one", latencies(lambda n: clusterer.predict_one(sessions[n]), 500))


def hard(folder: Path, real: list[Path]) -> None:
    """Traffic that is unlike the usual."""
    day = inputs.one_day(2_000_000)
    cases = {
        "a million distinct URLs": (
            r._replace(url=f"{r.url[:-5]}/item/{n}") if r.url.endswith("html") and n % 10 else r
            for n, r in enumerate(day)
        ),
        "a million distinct tracking queries": (r._replace(url=f"{r.url}?click={n}") for n, r in enumerate(day)),
        "one visitor making half the requests": (
            r._replace(client="192.0.2.1", agent=day[0].agent) if n % 2 else r for n, r in enumerate(day)
        ),
        "a filter and a cache buster in every query": (
            r._replace(url=f"{r.url}?cat=7&colour={n % 12}&_={n}") if r.url.endswith("html") else r
            for n, r in enumerate(day)
        ),
        "a shop with 300,000 products": (
            r._replace(url=_as_product(r.url, r.client), referrer=_as_product(r.referrer, r.client)) for r in day
        ),
    }
    logs = {
        name: inputs.write(folder / f"hard-{n}.log", (rendered(part) for part in [requests]))
        for n, (name, requests) in enumerate(cases.items())
    }
    sparse = (
        r for month in range(120) for r in traffic(month, 30, 20, inputs.library(), START - (120 - month) * 31 * DAY)
    )
    logs["ten years of 20 sessions a day"] = inputs.write(folder / "sparse.log", (rendered(part) for part in [sparse]))
    for source in real:
        logs[f"{source.name}, with more visitors"] = inputs.write(folder / f"more-{source.stem}", _crowded(source))
    for name, log in logs.items():
        row(name, rate(inputs.line_count(log), streamgen("replay", log)))


def _as_product(url: str, client: str) -> str:
    """Each text stands for 60 products. Which of them a visitor means is drawn once, the first ones most often."""
    if not url.endswith("html"):
        return url
    page = url[url.find("/shelf-") :]
    draw = zlib.crc32(f"{client}{page}".encode()) / 2**32
    return f"{url.removesuffix('.html')}-hardy-climbing-rose-no{int(60 * draw**2)}/"


def _crowded(source: Path):
    """Each line comes again from other addresses, up to about two million in all."""
    lines = gzip.decompress(source.read_bytes()).splitlines(keepends=True)
    for line in lines:
        rest = re.sub(rb"^\d+", b"", line)
        yield b"".join(b"%d%s" % (copy, rest) for copy in range(11, 11 + min(2_000_000 // len(lines), 200)))
