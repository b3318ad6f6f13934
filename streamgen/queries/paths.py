"""The ways that sessions take: each profile's first pages, and the steps that lead to a goal."""

from itertools import pairwise

import numpy as np

from streamgen.arrays import Array, largest, owners_of
from streamgen.pages.steps import Step
from streamgen.profiles.hiding import OTHER
from streamgen.queries.funnel import funnel
from streamgen.queries.goals import Goal
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.records.hits import END_OF_TIME

FEWEST_ON_A_PATH = 3  # stored sessions; a way that fewer took may be somebody's own

_DEPTH, _PAGES_A_STEP = 4, 4
_LEFT = -1  # in place of a page
_MOST_CONVERTERS = 0.6  # must have taken a funnel's steps
_TELLING = 2.0  # how many times likelier a step must make the goal
_STEPS_TRIED, _MOST_STEPS = 6, 4


def _first_pages(selected: Selected) -> Array:
    """Sessions by steps. A page that is loaded again is no step."""
    visits = selected.sample.visits
    owners, pages = owners_of(visits.offsets), visits.pages
    moves = np.flatnonzero((np.diff(owners, prepend=-1) != 0) | (np.diff(pages, prepend=-1) != 0))
    owners, pages = owners[moves], pages[moves]
    steps = np.arange(len(owners)) - owners.searchsorted(owners)
    table, is_early = np.full((len(selected), _DEPTH), _LEFT), steps < _DEPTH
    table[owners[is_early], steps[is_early]] = pages[is_early]
    return table


def _flow(table: Array, weights: Array, selected: Selected) -> Json:
    """A node without a URL is all other pages. A link is [from, to, sessions], by position in two adjacent steps."""
    sample, steps, nodes_of = selected.sample, [], []
    for pages in table.T:
        is_here = pages != _LEFT
        if is_here.sum() < FEWEST_ON_A_PATH:
            break
        is_common = np.bincount(pages[is_here]) >= FEWEST_ON_A_PATH
        named = largest(np.bincount(pages[is_here], weights[is_here]) * is_common, _PAGES_A_STEP).tolist()
        nodes = np.where(is_here, len(named), _LEFT)
        for node, page in enumerate(named):
            nodes[pages == page] = node
        urls = [*(sample.shown(sample.visits.urls[page]) for page in named), None]
        sizes = np.bincount(nodes[is_here], weights[is_here]).tolist()
        steps.append([{"url": url, "sessions": round(size)} for url, size in zip(urls, sizes, strict=False)])
        nodes_of.append(nodes)
    links, width = [], _PAGES_A_STEP + 1
    for sources, targets in pairwise(nodes_of):
        pairs = (sources * width + targets)[targets != _LEFT]
        sizes = np.bincount(pairs, weights[targets != _LEFT]).tolist()
        common = np.flatnonzero(np.bincount(pairs) >= FEWEST_ON_A_PATH).tolist()
        links.append([[*divmod(pair, width), round(sizes[pair])] for pair in common])
    return {"steps": steps, "links": links}


def flows(selected: Selected) -> dict[str, Json]:
    table, keys = _first_pages(selected), selected.keys
    members = {keys[label]: selected.labels == label for label in np.unique(selected.labels).tolist()}
    return {key: _flow(table[rows], selected.weights[rows], selected) for key, rows in members.items()}


def _first_times(sessions: int, owners: Array, times: Array) -> Array:
    first = np.full(sessions, END_OF_TIME)
    np.minimum.at(first, owners, times)
    return first


def usual_funnel(selected: Selected, goal: Goal) -> Json | None:
    """Through the pages that most who reach the goal see first, and that few others see."""
    if goal.reached.sum() < FEWEST_ON_A_PATH:
        return None
    sample, converting = selected.sample, selected.weights * goal.reached
    support = converting @ sample.visits.seen / converting.sum()
    site = selected.weights @ sample.visits.seen / selected.weights.sum()
    is_candidate = (support >= _MOST_CONVERTERS) & (support >= _TELLING * site)
    visits, actions = sample.visits, selected.sessions.actions
    done = selected.steps_taking(Step.of(goal.text))[1]
    done_at = _first_times(len(selected), owners_of(actions.offsets)[done], actions.times[done])

    def is_its_answer(page: int) -> bool:
        """A thank-you page comes in the very second of its form, where a funnel knows no order."""
        views = np.flatnonzero(visits.pages == page)
        seen_at = _first_times(len(selected), owners_of(visits.offsets)[views], visits.times[views])
        return bool(converting @ (seen_at < done_at) < _MOST_CONVERTERS * converting.sum())

    steps: tuple[str, ...] = (goal.text,)
    # A funnel narrows, so the page that the fewest see comes last.
    for page in largest(is_candidate / np.maximum(site, 1e-12), _STEPS_TRIED).tolist():
        url = sample.shown(sample.visits.urls[page])
        if len(steps) < _MOST_STEPS and url not in steps and not url.endswith(OTHER) and not is_its_answer(page):
            longer = funnel(selected, (url, *steps))["steps"][-1]["sessions"]
            steps = (url, *steps) if longer >= _MOST_CONVERTERS * converting.sum() else steps
    return funnel(selected, steps)
