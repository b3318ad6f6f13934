"""Re-estimation (Hasan 3.2), and the model that it gives."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array, lengths_of
from streamgen.model import birch, classic, covisit
from streamgen.model.compression import compress, mu_for_ratio
from streamgen.model.generalization import Generalization
from streamgen.model.visits import Visits
from streamgen.pages.hierarchy import ROOT, Hierarchy
from streamgen.pages.patterns import any_of
from streamgen.settings import FEWEST_SESSIONS, Settings

NOISE = -1
_AT_ONCE = 20_000  # sessions

# The seam for clusterers. Centres say how close sessions are to them, from 0 up to 1, and what that means.
Centres = covisit.CovisitCentres | classic.ClassicCentres | birch.BirchCentres
CLUSTERERS: dict[str, Callable[[Visits, Array, Generalization, Settings], Centres]] = {
    "covisit": covisit.cluster,
    "classic": classic.cluster,
    "birch": birch.cluster,
}


class Assignment(NamedTuple):
    labels: Array  # each session's nearest centre, or NOISE
    fit: Array  # how close it is to that centre
    closeness: Array  # and to each


class Model(msgspec.Struct, frozen=True):
    generalization: Generalization
    centres: Centres
    compression: float
    mu: float | None = None

    def assign(self, visits: Visits) -> Assignment:
        closeness = self.centres.closeness(visits, self.generalization)
        labels = closeness.argmax(axis=1)
        fit = closeness[np.arange(len(labels)), labels]
        labels[fit <= self.centres.least_closeness] = NOISE
        return Assignment(labels, fit, closeness)

    def labels(self, visits: Visits) -> Array:
        """In parts, so that memory does not grow with sessions times centres."""
        if len(visits) <= _AT_ONCE:
            return self.assign(visits).labels
        parts = (visits.between(start, start + _AT_ONCE) for start in range(0, len(visits), _AT_ONCE))
        with ThreadPoolExecutor(2) as pool:
            return np.concatenate(list(pool.map(lambda part: self.assign(part).labels, parts)))


def training_sessions(visits: Visits, weights: Array, settings: Settings) -> tuple[Visits, Array]:
    """The views and sessions that the settings let teach, with weights that average 1."""
    subtree = any_of([settings.subtree], settings)
    if settings.subtree or settings.drop_root or settings.shortest_view:
        wanted = [
            not (settings.drop_root and url == ROOT) and (settings.subtree in ("", ROOT) or bool(subtree.match(url)))
            for url in visits.urls
        ]
        visits = visits.only(np.array(wanted, np.bool_)[visits.pages] & (visits.seconds >= settings.shortest_view))
    rows = np.flatnonzero(lengths_of(visits.seen.indptr) >= settings.min_pages)
    if len(rows) < len(visits):
        visits, weights = visits.take(rows), weights[rows]
    return visits, weights / weights.mean() if len(rows) else weights


def usage(visits: Visits, weights: Array, whole: Generalization, settings: Settings) -> csr_array:
    """Clusters the sample as it is, and gives each cluster's support of each URL (Hasan 3.2.1)."""
    rough = Model(whole, CLUSTERERS[settings.method](visits, weights, whole, settings), 0.0)
    labels = rough.assign(visits).labels if len(rough.centres) else np.zeros(len(visits), np.int64)
    return visits.supports(labels, weights, max(len(rough.centres), 1))


def generalize(visits: Visits, weights: Array, settings: Settings) -> tuple[Generalization, float | None]:
    """The generalization that the settings ask for, and for `usage` the threshold that it took."""
    whole = Generalization.keeping(visits.urls, Hierarchy.of(settings))
    how, _, level = settings.generalization.partition(":")
    if how != "usage":
        return (whole.to_level(int(level)) if level else whole), None
    supports = usage(visits, weights, whole, settings)
    if settings.compression:
        mu = mu_for_ratio(whole, visits.urls, supports, settings.compression)
    else:
        mu = min(settings.min_weight * supports.shape[0] / len(visits), 1) if settings.min_weight else settings.mu
    return compress(whole, visits.urls, supports, mu), mu


def estimate(visits: Visits, weights: Array, settings: Settings) -> Model | None:
    """A model of a weighted sample, or None if too few of its sessions teach."""
    visits, weights = training_sessions(visits, weights, settings)
    if len(visits) < FEWEST_SESSIONS:
        return None
    generalization, mu = generalize(visits, weights, settings)
    centres = CLUSTERERS[settings.method](visits, weights, generalization, settings)
    return Model(generalization, centres, generalization.compression(visits.urls), mu) if len(centres) else None
