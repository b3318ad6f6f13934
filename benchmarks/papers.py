"""The thesis's timings at its own size, and the papers' claims on real logs."""

import random
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.timing import cost, row, streamgen
from streamgen.evaluation.comparison import evaluate
from streamgen.evaluation.corpus import Corpus
from streamgen.model import classic
from streamgen.model.estimation import generalize
from streamgen.model.generalization import Generalization
from streamgen.model.visits import Visits
from streamgen.pages.hierarchy import Hierarchy
from streamgen.settings import Settings

SESSIONS, URLS, LEVELS, PAGES = 64_530, 12_685, 9, 7
CLASSIC = Settings().changed({"method": "classic"})


def thesis_sessions() -> Visits:
    """A random tree of the thesis's size. A session reads mostly around one spot in it."""
    rng, urls = random.Random(1), [f"/s{n}" for n in range(20)]
    while len(urls) < URLS:
        parent = rng.choice(urls)
        if parent.count("/") < LEVELS - 1:
            urls.append(f"{parent}/n{len(urls)}")
    urls.sort()
    sessions = []
    for number in range(SESSIONS):
        spot = number if number < URLS else int(URLS * rng.random() ** 3)
        sessions.append([urls[spot], *(urls[(spot + step) % URLS] for step in rng.sample(range(1, 60), PAGES - 1))])
    rng.shuffle(sessions)
    return Visits.of_pages(sessions)


def _exact() -> None:
    visits = thesis_sessions()
    classic.cluster(visits, np.ones(SESSIONS), Generalization.keeping(visits.urls, Hierarchy()), CLASSIC)


def thesis(_folder: Path, _real: list[Path]) -> None:
    """`classic` on synthetic sessions of the thesis's size."""
    visits = thesis_sessions()
    row("the data", f"{len(visits):,} sessions, {len(visits.urls):,} URLs")
    began = time.perf_counter()
    generalization, _ = generalize(visits.take(np.arange(10_000)), np.ones(10_000), CLASSIC)
    generalization.counts(visits)
    row("generalize all from a sample of 10,000", f"{time.perf_counter() - began:.2f} s")
    row("exact RFSC over all the sessions", cost([sys.executable, "-m", "benchmarks.papers"], runs=1))


def claims(folder: Path, real: list[Path]) -> None:
    """The figures of docs/papers.md. Name the logs with --real."""
    for log in real:
        row(log.name)
        _usage_against_levels(log)
        _steadiness(Corpus.read([str(log)], CLASSIC, 100_000))
        runs = evaluate([str(log)], {"method": "birch"})["runs"]
        row("  nontrivial leaves", *(f"{run['generalize']} {run['nontrivial_leaves']:.2f}" for run in runs))
    for method in ("covisit", "classic", "birch"):
        logs = [inputs.days(folder, days, 285_000) for days in (7, 14, 28)]
        row(
            f"replay --method {method}, 2M, 4M and 8M lines",
            *(f"{streamgen('replay', log, '--method', method).seconds:.1f} s" for log in logs),
        )


def _usage_against_levels(log: Path) -> None:
    def run(**changes: object) -> dict:
        return evaluate([str(log)], {"method": "classic", **changes})["runs"][0]

    for level in (2, 3, 4):
        cut = run(generalize=f"level:{level}")
        if cut["compression"] > 0.05:
            usage = run(generalize="usage", compression=cut["compression"])
            row(
                f"  level:{level} against usage",
                *(f"ratio {r['compression']:.2f} Xie {r['xie']}" for r in (cut, usage)),
            )


def _steadiness(corpus: Corpus) -> None:
    """How far the URLs that a 15% sample keeps agree with another sample's, over 40 pairs."""
    rng, size = np.random.default_rng(1), round(0.15 * len(corpus.visits))
    draws = {
        "stratified": lambda: corpus.stratified(size, 3600, rng),
        "plain": lambda: rng.choice(len(corpus.visits), size, replace=False),
    }
    for name, draw in draws.items():
        kept = [set(generalize(corpus.visits.take(draw()), np.ones(size), CLASSIC)[0].nodes) for _ in range(80)]
        overlaps = [len(one & other) / len(one | other) for one, other in zip(kept[::2], kept[1::2], strict=True)]
        row(
            f"  {name} samples' kept URLs",
            f"Jaccard {np.mean(overlaps):.3f} ± {np.std(overlaps) / 40**0.5:.3f}",
        )


if __name__ == "__main__":
    _exact()
