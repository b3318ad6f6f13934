"""Profiles through time: an interest keeps its id from fit to fit, and a retired one keeps its pages."""

from collections.abc import Container

import msgspec
import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array
from streamgen.model.estimation import Model
from streamgen.profiles.events import Event
from streamgen.profiles.labelled import LabelledSample
from streamgen.profiles.restructuring import Restructuring
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.records.times import Correction
from streamgen.statistics import Share

_MAX_RETIRED = 200
_MAX_FORMER_NODES = 200
_SAME_INTEREST = 0.5  # the cosine of two signatures
_SAME_PAGES = 0.3  # of the new profile's sessions must touch the old one's own nodes
_RETIRED_HANDICAP = 0.8
_UNMATCHED = 1e-6  # the score for staying so
_MEMBERS_TO_CONFIRM = 15
_PAST_ITS_PEAK, _DYING = 0.5, 0.25  # of its highest share
_FEW_MEMBERS = 100  # with fewer, its pages lean so much on their folder that a model cannot tell it from a sibling
_ANCHORED = 0.8  # of its sessions


class Identity(msgspec.Struct):
    """One interest."""

    signature: dict[str, float]
    found_at: int
    seen_at: int  # by a fit
    label: str = ""
    is_confirmed: bool = False  # it has had enough members to be more than chance
    own_nodes: list[str] = msgspec.field(default_factory=list)  # the pages and folders that are mostly its own
    # Nearly all its sessions touch one of those. Then any that do not are only guests, and do not say what it is.
    is_anchored: bool = False
    former_nodes: list[str] = msgspec.field(default_factory=list)
    peak: float = 0.0  # the largest share of sessions that were mostly on its own nodes
    # A retired or dying profile keeps the sessions on its own nodes that began before this. If it was only clustered
    # away, with its traffic going on, it keeps none.
    keeps_until: int = NO_TIME


class Profiles(msgspec.Struct, frozen=True):
    """What the fits have found. Nothing in it is changed once a fit has returned it."""

    model: Model | None = None
    ids: list[str] = msgspec.field(default_factory=list)  # of the model's centres
    identities: dict[str, Identity] = msgspec.field(default_factory=dict)  # the retired ones too
    issued: int = 0  # how many ids have been given out
    claims: dict[str, str] = msgspec.field(default_factory=dict)  # see `claims_of`
    spellings: dict[str, str] = msgspec.field(default_factory=dict)  # see `pages.spelling`
    translations: dict[str, str] = msgspec.field(default_factory=dict)  # see `pages.languages`
    checkout: list[str] = msgspec.field(default_factory=list)  # see `checkout`
    fitted_at: int = NO_TIME
    fitted_on: int = 0  # sessions
    started_on: int = 0  # sessions of the last fit that started from nothing
    fits: int = 0

    def redated(self, correction: Correction) -> "Profiles":
        identities = {
            key: msgspec.structs.replace(
                identity,
                found_at=correction.applied(identity.found_at),
                seen_at=correction.applied(identity.seen_at),
                keeps_until=correction.applied(identity.keeps_until),
            )
            for key, identity in self.identities.items()
        }
        return msgspec.structs.replace(self, identities=identities, fitted_at=correction.applied(self.fitted_at))


def _best_matching(scores: Array) -> list[int]:
    """A column for each row. One past the last stands for no match."""
    favourites = np.column_stack([scores, np.full(len(scores), _UNMATCHED)]).argmax(axis=1)
    if np.bincount(favourites[favourites < scores.shape[1]]).max(initial=0) <= 1:
        return list(favourites.tolist())  # no two want the same
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching  # slow to import

    options = csr_array(np.hstack([scores, _UNMATCHED * np.eye(len(scores))]))
    columns: list[int] = min_weight_full_bipartite_matching(options, True)[1].tolist()
    return columns


class Succession:
    """Hands the identities on from one fit to the next."""

    def __init__(
        self, previous: Profiles, sample: LabelledSample, labels: list[str], restructuring: Restructuring, now: int
    ) -> None:
        self._labels = labels
        self._previous, self._sample, self._restructuring, self._now = previous, sample, restructuring, now
        self._signatures = [sample.signature(profile) for profile in range(sample.size)]
        self.identities = {key: msgspec.structs.replace(identity) for key, identity in previous.identities.items()}
        self.issued = previous.issued
        self.events: list[Event] = []

    def ids(self, origins: Array) -> list[str]:
        """A profile that carries on from an old centre has its id. Any other is matched by its signature, or is new."""
        ids = [self._previous.ids[origin] if origin >= 0 else "" for origin in origins.tolist()]
        open_profiles = [profile for profile, key in enumerate(ids) if not key]
        if not open_profiles:
            return ids
        free = [key for key in self.identities if key not in ids]
        signatures = [self._signatures[profile] for profile in open_profiles]
        scores = _cosines(signatures, [self.identities[key].signature for key in free])
        scores[scores < _SAME_INTEREST] = 0
        # A folder in common is not enough: two campaigns under /offers are two interests.
        for row, column in zip(*np.nonzero(scores), strict=True):
            old, members = self.identities[free[column]], self._sample.labels == open_profiles[row]
            if old.is_anchored and self._sample.read.touching([old.own_nodes])[members].mean() < _SAME_PAGES:
                scores[row, column] = 0
        scores *= [1 if key in self._previous.ids else _RETIRED_HANDICAP for key in free]
        for profile, column in zip(open_profiles, _best_matching(scores), strict=True):
            if column < len(free):
                ids[profile] = free[column]
            else:
                self.issued += 1
                ids[profile] = f"p{self.issued}"
                self.identities[ids[profile]] = Identity(self._signatures[profile], self._now, self._now)
        return ids

    def hand_on(self, ids: list[str], is_close: Array, named: Container[str]) -> None:
        """`is_close` says which sessions fit their profile well."""
        close_members = np.bincount(self._sample.labels[is_close & (self._sample.labels >= 0)], minlength=len(ids))
        for profile, key in enumerate(ids):
            self._carry_on(profile, key, close_members[profile] >= _MEMBERS_TO_CONFIRM)
        for key, identity in self.identities.items():
            if key not in ids and identity.is_confirmed and identity.keeps_until == NO_TIME:
                self._retire(key, ids)

        def worth(key: str) -> tuple[bool, bool, bool, int]:
            identity = self.identities[key]
            return key in named, identity.keeps_until != NO_TIME, identity.is_confirmed, identity.seen_at

        for key in sorted((key for key in self.identities if key not in ids), key=worth)[:-_MAX_RETIRED]:
            del self.identities[key]

    def _share_on(self, nodes: list[str]) -> Share:
        """Of the sessions that are mostly on the nodes."""
        read = self._sample.read
        return Share.of(read.part_on(read.pages_under(nodes)) > 0.5, self._sample.weights)

    def _carry_on(self, profile: int, key: str, has_members: bool) -> None:
        identity, sample, previous = self.identities[key], self._sample, self._previous
        nodes = sample.own_nodes(profile)
        if has_members and not identity.is_confirmed:
            identity.is_confirmed = True
            older = {other: previous.identities[other] for other in previous.ids if other != key}
            parents = {other: old.own_nodes + old.former_nodes for other, old in older.items() if old.is_confirmed}
            if event := self._restructuring.split(key, nodes, parents):
                self.events.append(event)
        if key not in previous.ids:
            identity.peak = 0.0
        members, old_share = sample.labels == profile, self._share_on(identity.own_nodes)
        # The ends of the intervals are compared, since a small sample proves no rise or fall.
        is_dying = old_share.interval()[1] < _DYING * identity.peak and members.sum() < _FEW_MEMBERS
        identity.seen_at, identity.keeps_until = self._now, END_OF_TIME if is_dying else NO_TIME
        if is_dying or not members.any():  # its last few sessions say little of what it was
            return
        is_on_the_same_nodes = set(nodes) == set(identity.own_nodes)
        identity.signature, identity.label = self._signatures[profile], self._labels[profile]
        former = [node for node in dict.fromkeys(identity.own_nodes + identity.former_nodes) if node not in nodes]
        identity.own_nodes, identity.former_nodes = nodes, former[:_MAX_FORMER_NODES]
        identity.is_anchored = bool(sample.read.touching([nodes])[members].mean() >= _ANCHORED)
        # The peak follows the nodes, or a profile that has merely lost some to a neighbour would seem to die.
        share = old_share if is_on_the_same_nodes else self._share_on(nodes)
        rescaled = identity.peak * float(share.part / old_share.part) if old_share.part else 0.0
        identity.peak = max(rescaled, share.interval()[0])

    def _retire(self, key: str, ids: list[str]) -> None:
        identity = self.identities[key]
        if key in self._previous.ids and (event := self._restructuring.merge(key, identity.own_nodes, ids)):
            self.events.append(event)
            identity.keeps_until = event.since
        elif self._share_on(identity.own_nodes).interval()[1] < _PAST_ITS_PEAK * identity.peak:
            identity.keeps_until = END_OF_TIME


def claims_of(identities: dict[str, Identity], ids: list[str], known_nodes: Container[str]) -> dict[str, str]:
    """The profile that each node belongs to, where today's model cannot tell. An empty id leaves a node to the model.

    Without this a finished campaign's pages, once forgotten, would count as their folder, and so as a later sibling.
    """
    claims: dict[str, str] = {}
    by_age = sorted(identities.items(), key=lambda item: item[1].seen_at)
    for key, identity in by_age:
        if key in ids or identity.keeps_until == END_OF_TIME:
            claims |= {node: key for node in identity.former_nodes + identity.own_nodes if node not in known_nodes}
    for key, identity in by_age:
        if identity.keeps_until == END_OF_TIME:
            claims |= dict.fromkeys(identity.own_nodes, key)
    if claims:
        thriving = (identities[key] for key in ids if identities[key].keeps_until == NO_TIME)
        claims |= {node: "" for identity in thriving for node in identity.own_nodes if node in known_nodes}
    for key, identity in by_age:
        if NO_TIME < identity.keeps_until < END_OF_TIME:  # merged: its heir has the same pages, but only later
            claims |= dict.fromkeys(identity.own_nodes, key)
    return claims


def _cosines(these: list[dict[str, float]], those: list[dict[str, float]]) -> Array:
    column = {name: n for n, name in enumerate(dict.fromkeys(name for signature in these for name in signature))}
    matrix = np.zeros((len(these) + len(those), len(column) + 1))
    for row, signature in zip(matrix, these + those, strict=True):
        row[[column.get(name, -1) for name in signature]] = list(signature.values())
    cosines: Array = matrix[: len(these)] @ matrix[len(these) :].T
    return cosines
