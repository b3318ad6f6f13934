"""Lets a fit carry on from the last, so that a session keeps its profile from one day to the next.

A fit from nothing gives today's space and candidate centres. Yesterday's model labels the sample, and each old centre
goes to its members in today's space. Candidates are added only for sessions that the old centres fit badly, which in
RFSC's terms is to subtract those first. Last, the centres are adjusted until they reproduce the labels.
"""

import msgspec
import numpy as np

from streamgen.arrays import Array, lengths_of
from streamgen.model import rfsc
from streamgen.model.covisit import CovisitCentres, unit_rows
from streamgen.model.estimation import NOISE, Model
from streamgen.model.visits import Visits, cluster_means, cluster_sizes
from streamgen.settings import Settings
from streamgen.statistics import CONVINCING, Share, difference_strength

_SMALLEST_KEPT = 0.004  # of the sample
_SMALLEST_ADDED = 0.005
_FEWEST_ADDED = 3  # sessions
_SAY_OF_THE_NEW = 0.02
_APART = 0.5  # under this cosine to every centre, a candidate is another interest
_CLEARLY_BETTER = 0.2  # by so much, in the cosine, a session must fit a candidate better to speak for it
_SURGE = 2.0  # times as many of the newer sessions speak for a candidate, which lets in one that is not apart
_WELL_INSIDE = 0.75  # from this cosine on, a session that does not fit its old profile is free to join another
_ALIKE = 0.9  # from this cosine on, two centres are one interest
_ROUNDS, _STEPS_A_ROUND, _SHARPNESS, _STEP_SIZE = 5, 5, 20.0, 1.0
_DOUBTFUL = 0.35  # a session whose own centre leads by more than this needs no adjusting for


def carried_on(
    fresh: Model, previous: Model, visits: Visits, weights: Array, anchors: Array, fitted_at: int, settings: Settings
) -> tuple[Model, Array] | None:
    """The model, and for each of its centres the previous one that it carries on, or -1. Only for `covisit`.

    `anchors` says, for each session and previous centre, whether the session may say where that centre is. The others
    only keep their labels. So a centre cannot wander off to new pages that share nothing with it but a folder.
    """
    space, old_space = fresh.centres, previous.centres
    if not isinstance(space, CovisitCentres) or not isinstance(old_space, CovisitCentres):
        return None
    if space.node_vectors.shape[1] == 1:  # one interest, and no room for a second centre
        return None
    points, least = space.points(visits, fresh.generalization), space.least_closeness
    placed = points.any(axis=1)
    old = previous.assign(visits)
    # Yesterday's model has no opinion on pages that it did not know.
    known = placed & old.closeness.any(axis=1)
    labels = np.where(known, old.labels, NOISE)
    teaches = lengths_of(visits.seen.indptr) > 1

    anchoring = weights * anchors[np.arange(len(visits)), labels]
    labels = _merged(points, labels, anchoring, len(old_space), space.centres)
    sizes = (
        cluster_sizes(labels, anchoring * among, len(old_space)) / (weights @ among) for among in (teaches, placed)
    )
    origins = np.flatnonzero(np.maximum(*sizes) >= _SMALLEST_KEPT)
    if not len(origins):
        return None
    renumbered = np.full(len(old_space) + 1, NOISE)
    renumbered[origins] = np.arange(len(origins))
    known &= (labels == NOISE) | (renumbered[labels] != NOISE)
    labels, count = renumbered[labels], len(origins)

    # Sessions since the last fit have little say at first. Or a new interest that had been taken for an old one while
    # it was small would carry that one's centre off, and never get its own.
    say = np.where(visits.starts <= fitted_at, 1, _SAY_OF_THE_NEW)
    centres = _means(points, labels, anchoring * say, count)
    best = (points @ centres.T).max(axis=1)
    for candidate in space.centres:
        closeness = points @ candidate
        gainers = teaches & (closeness >= np.maximum(best + _CLEARLY_BETTER, least))
        has_support = weights @ gainers >= _SMALLEST_ADDED * (weights @ teaches) and gainers.sum() >= _FEWEST_ADDED
        if count >= settings.max_profiles or not has_support:
            continue
        if (centres @ candidate).max() < _APART or _is_surging(gainers[teaches], visits.starts[teaches]):
            joining = closeness > np.maximum(best, least)
            labels[joining], known[joining], anchoring[joining], say[joining] = count, True, weights[joining], 1
            centres = _means(points, labels, anchoring * say, count := count + 1)
            best = (points @ centres.T).max(axis=1)

    centres = _means(points, labels, anchoring, count)
    cosines = points @ centres.T
    fits_its_own = (labels != NOISE) & (cosines[np.arange(len(points)), labels] >= least)
    # Yesterday's model misplaced the rarer pages of a young or returning interest. Held to those labels, the centre
    # would be pushed off its interest.
    known &= fits_its_own | (cosines.max(axis=1) < _WELL_INSIDE)
    # Copies of one session, such as all that see only the home page, are one point.
    rows, merged = rfsc.distinct_rows(np.column_stack([points[known], labels[known]]), weights[known])
    centres = _adjusted(centres, points[known][rows], labels[known][rows], merged, least)
    alive = centres.any(axis=1)
    model = msgspec.structs.replace(fresh, centres=msgspec.structs.replace(space, centres=centres[alive]))
    return model, np.append(origins, np.full(count - len(origins), -1))[alive]


def _means(points: Array, labels: Array, weights: Array, count: int) -> Array:
    return unit_rows(cluster_means(np.where(weights > 0, labels, NOISE), weights, count).astype(np.float32) @ points)


def _merged(points: Array, labels: Array, weights: Array, count: int, candidates: Array) -> Array:
    """The labels, with each profile given to a larger one that it can no longer be told from."""
    means, sizes = _means(points, labels, weights, count), cluster_sizes(labels, weights, count)
    nearest = (means @ candidates.T).argmax(axis=1)
    alike = (means @ means.T >= _ALIKE) & (nearest[:, None] == nearest)
    heirs = np.append(np.arange(count), NOISE)
    order = np.argsort(-sizes, kind="stable")
    for rank, profile in enumerate(order.tolist()):
        larger = order[:rank][alike[profile, order[:rank]]]
        if len(larger):
            heirs[profile] = heirs[larger[0]]
    merged: Array = heirs[labels]
    return merged


def _is_surging(chosen: Array, times: Array) -> bool:
    """Whether the chosen sessions are far commoner since the oldest quarter of them began than before."""
    newer = times >= np.quantile(times[chosen], 0.25)
    before, after = (Share.of(chosen[side], np.ones(np.count_nonzero(side))) for side in (~newer, newer))
    return bool(after.part >= _SURGE * before.part and difference_strength(before, after) >= CONVINCING)


def _adjusted(centres: Array, points: Array, labels: Array, weights: Array, least: float) -> Array:
    """Gradient steps of a softmax over the cosines, in which fitting no profile is one more choice."""
    sizes = np.maximum(cluster_sizes(labels, weights, len(centres)), 1e-9)
    for _ in range(_ROUNDS):
        # They are chosen again in each round, so that a centre's own members hold it back when it moves away.
        doubtful = _leads(centres, points, labels, least) < _DOUBTFUL
        centres = _stepped(centres, points[doubtful], labels[doubtful], weights[doubtful], sizes, least)
    return centres


def _leads(centres: Array, points: Array, labels: Array, least: float) -> Array:
    """By how much each session's own choice beats the best of the others."""
    scores = np.column_stack([points @ centres.T, np.full(len(points), least, np.float32)])
    own = scores[np.arange(len(points)), labels].copy()
    scores[np.arange(len(points)), labels] = -1
    leads: Array = own - scores.max(axis=1)
    return leads


def _stepped(centres: Array, points: Array, labels: Array, weights: Array, sizes: Array, least: float) -> Array:
    members, weights = np.flatnonzero(labels != NOISE), weights.astype(np.float32)
    for _ in range(_STEPS_A_ROUND):
        odds = np.exp(_SHARPNESS * (points @ centres.T - np.float32(least)))
        errors = odds / -(1 + odds.sum(axis=1, keepdims=True))
        errors[members, labels[members]] += 1
        pull = (errors * weights[:, None]).T @ points / sizes[:, None]
        centres = unit_rows((centres + _STEP_SIZE * pull).astype(np.float32))
    return centres
