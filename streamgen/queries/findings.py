"""The few things that an owner should know first, as sentences. Each has passed a test, and none is filler."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array, numbered, owners_of
from streamgen.profiles.hiding import OTHER
from streamgen.queries.goals import Goal
from streamgen.queries.requests import Json
from streamgen.queries.segments import DEFAULT_LANGUAGE
from streamgen.queries.selected import Selected
from streamgen.records.flags import HAS_NO_ACTIONS
from streamgen.statistics import CONVINCING, Share, difference_strength
from streamgen.text import DAY, iso, percent

_MOST_FINDINGS, _MOST_CHANGES, _MOST_CLAUSES = 5, 2, 2
_SMALLEST_SHARE, _MOST = 0.01, 0.5
_MARKED_GAP = 0.25  # between two shares
_MARKED_RATE = 2.0  # times, between two conversion rates
_MADE_OF_THE_GOAL = 0.8  # a conversion rate
_MARKED_CHANGE = 1.5  # times, between a share and what it was
_RECENT, _SHORTEST_CHANGE, _JUST_BEFORE = 30 * DAY, DAY, 7 * DAY
_LATELY = 7 * DAY  # at most; else the later half of the time since a change
_LEFT_OF_A_CHANGE = 0.2  # with less of it lately, it has passed
_CHANNELS = {
    "direct": "come with no referrer from another site",
    "search": "come from search",
    "paid": "are paid clicks",
    "social": "come from social media",
    "email": "come from email",
    "assistant": "come from AI assistants",
    "referral": "come by links on other sites",
}
_DEVICES = {"desktop": "are on desktops", "mobile": "are on phones", "tablet": "are on tablets"}
_OTHER_SEGMENTS = {
    "campaign": "come by the campaign {}",
    "source": "come from {}",
    "country": "are in {}",
    "language": "read in the language {}",
}
_ORIGIN = ("campaign", "channel", "source")  # one of them is enough to say
_CHANGES = {"new": "is new", "returned": "is back", "growing": "has grown", "fading": "has shrunk", "gone": "has gone"}
_UNDOING = {("fading", "growing"): "has recovered from a dip", ("growing", "fading"): "has fallen back after a peak"}


class _Clause(NamedTuple):
    text: str
    effect: float  # about 0 to 1


class _Finding(NamedTuple):
    importance: float
    kind: str
    profile: str | None
    text: str


def _describing(key: str, value: str) -> str:
    return _OTHER_SEGMENTS[key].format(value) if key in _OTHER_SEGMENTS else (_CHANNELS | _DEVICES)[value]


class _Trait:
    """Something that some sessions have, counted for every profile at once."""

    def __init__(self, having: Array, labels: Array, weights: Array) -> None:
        """Sessions that cannot show it have no weight."""
        self._sums = np.array([np.bincount(labels + 1, part) for part in (weights * having, weights, weights**2)])

    def shares(self, label: int) -> tuple[Share, Share]:
        """Of a profile's sessions, and of all the others."""
        own, rest = self._sums[:, label + 1], np.delete(self._sums, label + 1, axis=1).sum(axis=1)
        return Share.of_sums(*own), Share.of_sums(*rest)


def _unusual(trait: _Trait, label: int, words: str) -> _Clause | None:
    """If most of a profile's sessions have something, and far fewer of the others do."""
    own, rest = trait.shares(label)
    gap = float(own.part - rest.part)
    if own.part < _MOST or gap < _MARKED_GAP or difference_strength(own, rest) < CONVINCING:
        return None
    return _Clause(f"{percent(float(own.part))} {words} ({percent(float(rest.part))} elsewhere)", gap)


def _converting(goal: Goal, members: Array) -> _Clause | None:
    own, rest = goal.share(members), goal.share(~members)
    rate, other = float(own.part), float(rest.part)
    # A profile that is made of the goal's own pages says nothing by reaching it.
    is_marked = max(rate, other) >= _MARKED_RATE * min(rate, other) and rate < _MADE_OF_THE_GOAL
    if not is_marked or difference_strength(own, rest) < CONVINCING / 2:
        return None
    counts = goal.conversion(members)
    reached = f"{percent(rate)} of {counts['sessions']:,}" if rate else f"none of {counts['sessions']:,}"
    return _Clause(
        f"{reached} reached {goal.text} ({percent(other)} elsewhere)", 1 - min(rate, other) / max(rate, other)
    )


def _is_known(key: str, selected: Selected) -> Array:
    """A session may well have no campaign, but it has a device. A state of format 1 recorded neither."""
    is_known: Array = ~selected.sessions.having(HAS_NO_ACTIONS)
    return is_known if key in ("campaign", "source") else is_known & selected.segments[key].matching(bool)


def _segment_trait(selected: Selected, key: str, value: str) -> _Trait:
    having = selected.shown_segments[key].matching(value.__eq__)
    return _Trait(having, selected.labels, selected.weights * _is_known(key, selected))


def _origin_first(found: dict[str, _Clause]) -> list[_Clause]:
    """The clauses are by their segment's key."""
    ranked = sorted(found, key=lambda key: -found[key].effect)
    origins = sorted((key for key in _ORIGIN if key in found), key=lambda key: -found[key].effect)
    return [found[key] for key in [*origins[:1], *(key for key in ranked if key not in _ORIGIN)]]


def _segment_clauses(profile: Json, label: int, trait_of: Callable[[str, str], _Trait]) -> list[_Clause]:
    found: dict[str, _Clause] = {}
    for key, shares in profile["segments"].items():
        value, share = next(iter(shares.items()), ("", 0))
        is_worth_a_test = share >= _MARKED_GAP and value not in (OTHER, DEFAULT_LANGUAGE)
        if is_worth_a_test and (clause := _unusual(trait_of(key, value), label, _describing(key, value))):
            found[key] = clause
    return _origin_first(found)[:_MOST_CLAUSES]


def _joined(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else f"{', '.join(texts[:-1])}{',' * (len(texts) > 2)} and {texts[-1]}"


def _capitalized(label: str) -> str:
    return label[:1].upper() + label[1:]


def _labels_by_entry(selected: Selected) -> Array:
    """For each session, the profile that is commonest among those that began on the same page."""
    entries = numbered(selected.visits.entry_pages)[1]
    sessions = csr_array((selected.weights, (entries, selected.labels + 1)))
    # SciPy's own `argmax` takes a step in Python for each page.
    commonest = np.lexsort((-sessions.data, owners_of(sessions.indptr)))[sessions.indptr[:-1]]
    labels: Array = sessions.indices[commonest][entries] - 1
    return labels


class _Endings:
    """How a profile's sessions end. Whoever moves on from its pages may join another profile, which would make those
    pages seem to lose everybody. So where it has entry pages of its own, a poor ending is told only if it holds for all
    who start there."""

    def __init__(self, selected: Selected, goals: list[Goal]) -> None:
        self._labels, self._by_entry, self._goals = selected.labels, _labels_by_entry(selected), goals
        self._weights = selected.weights
        self._one_page = _Trait(selected.sessions.bounced, self._by_entry, selected.weights)

    def clauses(self, label: int) -> Iterator[_Clause | None]:
        members, starters = self._labels == label, self._by_entry == label
        if starters.any():
            yield _unusual(self._one_page, label, "of those that start there leave after one page")
        for goal in self._goals:
            needs_proof = _converts_less(goal, members) and self._has_own_entries(members, starters)
            if not needs_proof or (_converts_less(goal, starters) and _converting(goal, starters)):
                yield _converting(goal, members)

    def _has_own_entries(self, members: Array, starters: Array) -> bool:
        own, others = (Share.of(starters, self._weights * side).part for side in (members, ~members))
        return bool(own >= _MOST > others)


def _converts_less(goal: Goal, members: Array) -> bool:
    return bool(goal.share(members).part < goal.share(~members).part)


def _of_profiles(profiles: list[Json], selected: Selected, goals: list[Goal]) -> Iterator[_Finding]:
    trait_of, endings = cache(partial(_segment_trait, selected)), _Endings(selected, goals[:1])
    for profile in profiles:
        if profile["share"] < _SMALLEST_SHARE:
            continue
        label = selected.ids.index(profile["id"])
        if clauses := [*_segment_clauses(profile, label, trait_of), *filter(None, endings.clauses(label))]:
            importance = profile["share"] ** 0.5 * sum(clause.effect for clause in clauses)
            opening = f"{_capitalized(profile['label'])} ({percent(profile['share'])} of sessions)"
            yield _Finding(importance, "profile", profile["id"], f"{opening}: {_joined([c.text for c in clauses])}.")


def _of_conversions(selected: Selected, goal: Goal) -> Iterator[_Finding]:
    for key in ("channel", "device", "campaign"):
        segment, found = selected.shown_segments[key], []
        for value, share in segment.shares(np.arange(len(selected)), selected.weights).items():
            if (
                value != OTHER
                and share >= _SMALLEST_SHARE
                and (clause := _converting(goal, segment.matching(value.__eq__)))
            ):
                text = f"Of the sessions that {_describing(key, value)}, {clause.text}."
                found.append(_Finding(min(share, 1 - share) ** 0.5 * clause.effect, "conversion", None, text))
        yield from sorted(found, key=lambda finding: -finding.importance)[:1]


def _are_about_equal(share: float, other: float) -> bool:
    return max(share, other) < _MARKED_CHANGE * min(share, other)


def _return_to_a_level(event: Json, share: float, events: list[Json]) -> str:
    """Words for a change that only undoes the one before it, or nothing. `share` is the profile's since then."""
    earlier = [other for other in events if other["profile"] == event["profile"] and other["since"] < event["since"]]
    if not earlier or (earlier[-1]["kind"], event["kind"]) not in _UNDOING:
        return ""
    level = earlier[-1]["evidence"]["before"]
    return _UNDOING[earlier[-1]["kind"], event["kind"]] if _are_about_equal(level, share) else ""


def _latest_of_each(events: list[Json]) -> list[Json]:
    return list({event["profile"]: event for event in events}.values())


def _predecessors(event: Json, share: float, events: list[Json]) -> list[str]:
    """The labels of ended profiles that a new one of this share makes up for, as when pages get new URLs."""

    def lost(other: Json) -> float:
        return float(other["evidence"]["before"] - other["evidence"]["after"])

    def is_made_up_for(other: Json) -> bool:
        apart = datetime.fromisoformat(other["since"]) - datetime.fromisoformat(event["since"])
        return other["kind"] == "gone" and abs(apart.total_seconds()) <= DAY and _are_about_equal(lost(other), share)

    ends = filter(is_made_up_for, _latest_of_each(events) if event["kind"] == "new" else [])
    labels = [other["label"] for other in ends]
    return [event["label"]] if event["label"] in labels else labels


def _perhaps_moved(labels: list[str]) -> str:
    quoted = _joined([f'"{label}"' for label in labels])
    if len(labels) > 1:
        return f" {quoted} were each about as large and ended then, so the pages of one may only have moved."
    return f" {quoted} was about as large and ended then, so its pages may only have moved."


def _of_change(event: Json, events: list[Json], selected: Selected) -> _Finding | None:
    """With the profile's share over all the time since, if that still stands out."""
    began, before = datetime.fromisoformat(event["since"]), event["evidence"]["before"]
    since, latest = began.timestamp(), int(selected.starts.max())
    members = selected.labels == selected.ids.index(event["profile"])

    def share_in(then: Array) -> float:
        return float(Share.of(members, selected.weights * then).part)

    is_after = selected.starts >= since
    is_just_before = ~is_after & (selected.starts >= since - _JUST_BEFORE)
    after, lately = share_in(is_after), share_in(selected.starts >= max((since + latest) / 2, latest - _LATELY))
    # An event that an earlier release told was never checked against the stored sessions.
    levels = (before, share_in(is_just_before)) if is_just_before.any() else (before,)
    lower, higher = (max(levels), after) if event["evidence"]["after"] > before else (after, min(levels))
    if higher < max(_MARKED_CHANGE * lower, _SMALLEST_SHARE):
        return None
    day, text = began.astimezone(selected.settings.zone).date(), f'The profile "{event["label"]}" '
    if abs(lately - before) < _LEFT_OF_A_CHANGE * abs(after - before):
        text += f"had a {'peak' if after > before else 'dip'} from {day}, and is back at {percent(lately)} of sessions."
    else:
        change = _return_to_a_level(event, after, events) or _CHANGES[event["kind"]]
        text += f"{change}: from {percent(before)} to {percent(after)} of sessions since {day}."
        text += _perhaps_moved(old) if (old := _predecessors(event, after, events)) else ""
    return _Finding(2 * abs(after - before) ** 0.5, "change", event["profile"], text)


def _of_changes(events: list[Json], selected: Selected) -> list[_Finding]:
    """Each profile's latest, if it is recent and has had a day or more."""
    latest = int(selected.starts.max())

    def is_news(event: Json) -> bool:
        has_lasted = latest - datetime.fromisoformat(event["since"]).timestamp() >= _SHORTEST_CHANGE
        is_sure = event["kind"] in _CHANGES and not event["caution"] and event["profile"] in selected.ids
        return has_lasted and is_sure and event["time"] >= iso(latest - _RECENT)

    found = (_of_change(event, events, selected) for event in filter(is_news, _latest_of_each(events)))
    return sorted(filter(None, found), key=lambda finding: -finding.importance)[:_MOST_CHANGES]


def findings(selected: Selected, profiles: list[Json], events: list[Json], goals: list[Goal]) -> list[Json]:
    """The most important first."""
    found = [*_of_profiles(profiles, selected, goals), *_of_changes(events, selected)]
    found += _of_conversions(selected, goals[0]) if goals else []
    ranked = sorted(found, key=lambda finding: -finding.importance)[:_MOST_FINDINGS]
    return [{"kind": finding.kind, "profile": finding.profile, "text": finding.text} for finding in ranked]
