"""The profiles, history and events of a period: what `replay` prints and the report shows."""

from functools import cached_property

import numpy as np

from streamgen.model.estimation import NOISE
from streamgen.profiles.events import EventLog
from streamgen.queries.cautions import event_caution, span_caution
from streamgen.queries.describing import Describer
from streamgen.queries.findings import findings
from streamgen.queries.goals import goals_of
from streamgen.queries.history import history
from streamgen.queries.requests import SEGMENTS, Json
from streamgen.queries.review import reviewed
from streamgen.queries.selected import Selected
from streamgen.queries.structure import kept_urls, sections
from streamgen.records.hits import NO_TIME
from streamgen.records.times import Period
from streamgen.site.snapshot import Snapshot
from streamgen.store.selection import SESSIONS_READ
from streamgen.text import iso

_EARLIER_SESSIONS_READ = SESSIONS_READ // 2


def span_of(selected: Selected) -> Json | None:
    if not len(selected):
        return None
    return {
        "start": iso(selected.starts.min()),
        "end": iso(selected.sessions.ends.max()),
        "sessions": round(selected.weights.sum()),
        "sampled": len(selected),
    }


def earlier(snapshot: Snapshot, period: Period) -> list[Selected]:
    """The sessions before a period, if it has a start."""
    if period.since == NO_TIME:
        return []
    return [Selected.during(snapshot, Period(until=period.since), _EARLIER_SESSIONS_READ)]


class Overview:
    """The profiles describe the first of the `parts`. The history and the events cover the `past`."""

    def __init__(
        self, parts: list[Selected], past: Period, events: EventLog, goals: tuple[str, ...] = (), *, finer: bool = False
    ) -> None:
        self._parts, self._past, self._goals, self._finer = parts, past, goals, finer
        self.selected, self.events = parts[0], events

    @classmethod
    def usual(cls, snapshot: Snapshot) -> "Overview":
        """With the history of all time, and the events brought up to date."""
        period = snapshot.usual_period()
        parts = [Selected.during(snapshot, period), *earlier(snapshot, period)]
        return cls(parts, Period(), reviewed(parts))

    @cached_property
    def told(self) -> list[Json]:
        """The events that began in the past, but for the profiles that the owner has done away with."""
        snapshot = self.selected.snapshot
        names, gone = snapshot.choices.names, snapshot.choices.hidden
        return [
            event.described(names.get(event.profile) if event.is_final else snapshot.label(event.profile))
            | {"caution": event_caution(event, self.selected)}
            for event in sorted(self.events.events, key=lambda event: event.noticed)
            if self._past.meets(event.since, event.since) and not gone & {event.profile, event.related}
        ]

    @cached_property
    def summary(self) -> Json:
        selected, snapshot = self.selected, self.selected.snapshot
        model, describer = snapshot.profiles.model, Describer(selected, finer=self._finer) if len(selected) else None
        labels = describer.labels if describer else snapshot.labels(selected.ids)
        past = history(self._parts, self._past, set(selected.ids) if self._finer else snapshot.living)
        summary: Json = {
            "span": span_of(selected),
            "findings": [],
            "compression": round(model.compression, 4) if model else 0.0,
            "unassigned": None,
            "unassigned_pages": [],
            "unassigned_segments": {key: {} for key in SEGMENTS},
            "one_page": None,
            "pages": [],
            "segments": {key: {} for key in SEGMENTS},
            "goals": [],
            "profiles": [],
            "ignored": snapshot.ignored(selected.ignored),
            "events": self.told,
            "history": past
            | {"labels": {key: labels.get(key) or snapshot.label(key) or key for key in past["shares"]}},
            "sections": None,
            "timezone": snapshot.settings.timezone,
            "losses": [loss for part in self._parts for loss in part.losses],
        }
        if not describer:
            return summary
        goals, everyone = goals_of(selected, self._goals), np.ones(len(selected), np.bool_)
        cautions = {event["profile"]: event["caution"] for event in self.told if event["caution"]}
        profiles = [profile | {"caution": cautions.get(profile["id"])} for profile in describer.profiles(goals)]
        summary["span"]["caution"] = span_caution(selected)
        return summary | {
            "findings": findings(selected, profiles, [] if selected.is_filtered else self.told, goals),
            "unassigned": selected.share(selected.labels == NOISE),
            "unassigned_pages": describer.commonest_pages(selected.labels == NOISE, 5),
            "unassigned_segments": selected.segment_shares(selected.labels == NOISE),
            "one_page": selected.share(selected.sessions.bounced),
            "pages": describer.commonest_pages(everyone, 20),
            "segments": selected.segment_shares(everyone),
            "goals": [goal.conversion(everyone) for goal in goals],
            "profiles": profiles,
            "sections": sections(selected.sample, selected.ids) if model and selected.ids else None,
        }

    @cached_property
    def urls(self) -> list[Json]:
        model = self.selected.snapshot.profiles.model
        return kept_urls(self.selected.sample, model.generalization) if model and len(self.selected) else []
