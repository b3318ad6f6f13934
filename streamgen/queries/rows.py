"""Sessions as rows for people and programs: when, which pages, which profile, and where from."""

from collections.abc import Iterator, Set
from functools import cache
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.model.visits import Visits
from streamgen.pages.masking import with_id_patterns
from streamgen.pages.naming import with_home
from streamgen.pages.steps import Step
from streamgen.profiles.classifier import Classifier
from streamgen.profiles.hiding import OTHER, stand_ins
from streamgen.profiles.offering import common_ids
from streamgen.profiles.predictor import Predictor
from streamgen.queries.requests import Json
from streamgen.queries.segments import Segment
from streamgen.queries.selected import Selected
from streamgen.queries.session_table import SessionTable
from streamgen.records import reasons
from streamgen.records.flags import AUTOMATED
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions
from streamgen.records.times import iso_times
from streamgen.settings import Settings
from streamgen.site.hosting import local_names

_CHUNK = 20_000
_NOBODY: Json = {"profile": None, "membership": 0.0, "memberships": {}}


def _segment_values(segments: dict[str, Segment]) -> Iterator[Json]:
    """Of each session. Few differ, so equal ones are made once."""
    columns = (np.array([name or None for name in names], object)[codes].tolist() for codes, names in segments.values())
    named = cache(lambda *values: dict(zip(segments, values, strict=True)))
    return map(named, *columns)


def _rows(
    table: SessionTable, site: str, urls: list[str], segments: dict[str, Segment], goals: list[str]
) -> list[Json]:
    """`urls` has what is shown for each of the table's."""
    sessions, visits, ignored = table.sessions, table.written, table.classifier.choices.ignored
    pages, offsets = np.array(urls, object)[visits.pages].tolist(), visits.offsets.tolist()
    seconds = (visits.times - table.starts.repeat(sessions.views.lengths)).tolist()
    starts, ends = iso_times(table.starts), iso_times(sessions.ends)
    why = np.array([*reasons.NAMES, None])[np.where(sessions.having(AUTOMATED), sessions.facts.reason, -1)].tolist()
    columns = starts, ends, offsets, offsets[1:], table.classifier.classified(visits), why, _segment_values(segments)
    rows: list[Json] = []
    for start, end, first, last, classified, reason, segment_values in zip(*columns, strict=False):
        reason = reason or (reasons.NAMES[reasons.IGNORED] if classified["profile"] in ignored else None)
        rows.append(
            {
                "start": start,
                "end": end,
                "pages": pages[first:last],
                **(_NOBODY if reason else classified),
                "automated": bool(reason),
                "reason": reason,
                "site": site,
                "seconds": seconds[first:last],
                "goals": [],
                **segment_values,
            }
        )
    for goal in goals:
        for reacher in np.flatnonzero(table.reaching(Step.of(goal))).tolist():
            rows[reacher]["goals"].append(goal)
    return rows


def _shown_urls(selected: Selected) -> dict[str, str]:
    return dict(zip(selected.written.urls, stand_ins(selected.written), strict=True))


def stored_rows(selected: Selected, rows: Array, goals: list[str], everyone: Selected) -> list[Json]:
    """A name is shown if it may be among the selected sessions, or among `everyone`'s."""
    shown = _shown_urls(selected)
    if everyone is not selected:
        shown |= {url: url for url, name in _shown_urls(everyone).items() if name == url}
    part, home = selected.take(rows), selected.sample.read.shown_home
    segments = {}
    for key, (codes, names) in selected.segments.items():
        public = {*selected.shown_segments[key].names, *everyone.shown_segments[key].names}
        segments[key] = Segment(codes[rows], [name if name in public else OTHER for name in names])
    urls = [with_home(shown[url], home) for url in part.written.urls]
    weights = part.weights.round(2).tolist()
    labelled = _rows(part, selected.snapshot.site, urls, segments, goals)
    return [row | {"weight": weight} for row, weight in zip(labelled, weights, strict=True)]


class Labeller(NamedTuple):
    """Of one site's sessions as they are read."""

    site: str
    host: str  # see `site.hosting`
    settings: Settings
    classifier: Classifier
    shown_home: str = ""
    common_ids: Set[str] = frozenset()
    with_client: bool = False  # then nothing is held back
    has_seen_referrers: bool = False  # on this site, so a few sessions without any have come directly

    def knowing(self, predictor: Predictor | None) -> "Labeller":
        return self._replace(shown_home=predictor.shown_home, common_ids=predictor.common_ids) if predictor else self

    def knowing_ids_in(self, sessions: Sessions, names: NameLookup) -> "Labeller":
        """For sessions that are newer than the predictor. The ids that enough of their people saw may be shown."""
        people = Visits.of_sessions(sessions.where(~sessions.having(AUTOMATED)), local_names(names, self.host))
        return self._replace(common_ids=self.common_ids | common_ids(self.classifier.spelled(people)))

    def rows(self, sessions: Sessions, names: NameLookup) -> Iterator[list[Json]]:
        for start in range(0, len(sessions), _CHUNK):
            yield self._rows(sessions.between(start, start + _CHUNK), local_names(names, self.host))

    def _rows(self, sessions: Sessions, names: NameLookup) -> list[Json]:
        table = SessionTable(
            sessions, names, self.settings, self.classifier, has_seen_referrers=self.has_seen_referrers
        )
        urls = [
            with_home(url if self.with_client or url in self.common_ids else with_id_patterns(url), self.shown_home)
            for url in table.written.urls
        ]
        rows = _rows(table, self.site, urls, table.segments, list(self.settings.goal))
        if self.with_client:
            for row, client in zip(rows, sessions.facts.client.tolist(), strict=True):
                address, _, visitor = names([client])[0].partition("\t") if client else ("", "", "")
                row["client"], row["visitor"] = address or None, visitor or address or None
        return rows
