"""One site. It takes frames, says when it wants a fit, adopts the result, and gives snapshots.

The store takes a frame at once. The sample takes it only when no fit is due, so a model is always adopted at the
frame that asked for it, however long the fit took and however far reading has come meanwhile.
"""

import copy
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.model.visits import Visits
from streamgen.pages.sites import HOME_SITE, shown_site
from streamgen.profiles.choices import Choices
from streamgen.profiles.events import EventLog
from streamgen.profiles.fitting import Fit, FitRequest, FitSample, fit
from streamgen.profiles.identities import Profiles
from streamgen.records.crowds import Crowds
from streamgen.records.flags import AUTOMATED
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions
from streamgen.records.times import Correction
from streamgen.settings import FEWEST_SESSIONS, Settings, seconds
from streamgen.site.hosting import local_names, local_settings
from streamgen.site.policy import Occasion, RefitPolicy
from streamgen.site.recent import RecentSample, budget
from streamgen.site.reservoir import FrameSummary
from streamgen.site.sample import Drawn
from streamgen.site.snapshot import USUAL_PERIOD, Snapshot, Totals
from streamgen.store.selection import StoreView
from streamgen.store.store import Store
from streamgen.store.strata import DaySample
from streamgen.text import DAY

_MAX_BACKLOG = 400_000  # sessions
_COMPARED = 6  # half-lives that a split or a merge is looked for in


class Intake(NamedTuple):
    """All that a site takes from a frame. Those of a frame's parts merge exactly."""

    summary: FrameSummary
    stored: DaySample
    totals: Totals

    @classmethod
    def of(cls, end: int, sessions: Sessions, reservoir_size: int) -> "Intake":
        is_robot = sessions.having(AUTOMATED)
        teaching = int(np.count_nonzero(~is_robot & ~sessions.saw_one_page))
        totals = Totals(len(sessions), int(np.count_nonzero(is_robot)), teaching, len(sessions.views.names))
        return cls(FrameSummary.of(end, sessions, reservoir_size), DaySample.of(sessions), totals)

    @classmethod
    def merged(cls, parts: Sequence["Intake"], reservoir_size: int) -> "Intake":
        summaries, stored, totals = zip(*parts, strict=True)
        return cls(FrameSummary.merged(summaries, reservoir_size), DaySample.joined(stored), Totals.sum(totals))

    def knowing(self, crowds: Crowds) -> "Intake":
        return self._replace(summary=msgspec.structs.replace(self.summary, crowds=crowds))

    def name_ids(self) -> Array:
        return np.append(self.summary.name_ids(), self.stored.sessions.name_ids())


class Site(msgspec.Struct):
    """Its methods take the names and the settings that all sites share."""

    key: str = HOME_SITE
    host: str = ""  # see `hosting`
    totals: Totals = msgspec.field(default_factory=Totals)
    store: Store = msgspec.field(default_factory=Store)
    sample: RecentSample = msgspec.field(default_factory=RecentSample)
    backlog: deque[FrameSummary] = msgspec.field(default_factory=deque)  # frames that wait for a fit
    policy: RefitPolicy = msgspec.field(default_factory=RefitPolicy)
    profiles: Profiles = msgspec.field(default_factory=Profiles)
    failure: str = ""  # of the last fit
    ignores_case: bool = False  # its server is of a kind that does
    titles: dict[str, str] = msgspec.field(default_factory=dict)  # of all sites' pages, where a table gives them
    choices: Choices = msgspec.field(default_factory=Choices)
    events: EventLog = msgspec.field(default_factory=EventLog)
    goals_since: dict[str, int] = msgspec.field(default_factory=dict)  # when each goal was first given
    # From a state of format 1: sessions by hour, day or month and by profile, where its sample did not have them all.
    old_history: dict[int, dict[str, int]] = msgspec.field(default_factory=dict)

    def copy(self) -> "Site":
        """One that can take frames and fits without this one's changing."""
        policy = msgspec.structs.replace(self.policy, watch=copy.copy(self.policy.watch))
        store, sample, backlog = self.store.copy(), self.sample.copy(), deque(self.backlog)
        return msgspec.structs.replace(self, store=store, sample=sample, backlog=backlog, policy=policy)

    def reservoir_size(self, end: int, sessions: int, settings: Settings) -> int:
        return self.sample.reservoir_size(end, sessions, settings)

    def local(self, names: NameLookup, settings: Settings) -> tuple[NameLookup, Settings]:
        return local_names(names, self.host), local_settings(settings, self.host)

    def take(
        self, intake: Intake, names: NameLookup, settings: Settings, room: float = 1.0, machine_time: int = END_OF_TIME
    ) -> None:
        """`room` is its part of the state's bound on stored sessions."""
        end, day_before = intake.summary.end, self.store.calendar.today
        late_robots = self.store.reach(end, local_names(names, self.host), intake.summary.crowds, room)
        self.store.add(intake.stored, machine_time)
        if self.store.calendar.today != day_before:
            self.forget_old(self.store.calendar.today, settings)
        self.totals = Totals.sum([self.totals, intake.totals, Totals(automated=late_robots)])
        self.events = self.events.reopened(end)
        self.backlog.append(intake.summary)

    def has_seen_hours_of(self, intake: Intake) -> bool:
        """Whether a frame goes back to hours that already have sessions."""
        latest = max([self.sample.now, *(frame.end for frame in self.backlog)])
        return intake.summary.end < latest and self.store.has_hours_of(intake.stored)

    def forget_old(self, today: int, settings: Settings) -> None:
        if settings.keep and today != NO_TIME:
            before = int(today - seconds(settings.keep)) // DAY * DAY
            self.store.forget(before)
            self.sample.forget(before)

    def due_fit(self, names: NameLookup, settings: Settings) -> FitRequest | None:
        """Learns from the frames that it has taken, up to one that calls for a fit. Ask again after `adopt`."""
        while self.backlog and not self.policy.is_due:
            frame = self.backlog.popleft()
            self.sample.add(frame, settings)
            self.policy.see_frame(frame, self.sample, self.profiles, *self.local(names, settings))
        return self._request(self.sample.now, names, settings) if self.policy.is_due else None

    def learn(self, names: NameLookup, settings: Settings) -> None:
        """For a caller that has nothing else to do during a fit."""
        while request := self.due_fit(names, settings):
            self.adopt(fit(request), was_due=True)

    def fit_for(
        self, occasion: Occasion, unsettled: Sequence[Intake], now: int, names: NameLookup, settings: Settings
    ) -> FitRequest | None:
        """Adds the sessions that are still open to the sample, so call it on a copy."""
        for frame in (*self.backlog, *(intake.summary for intake in unsettled)):
            self.sample.add(frame, settings)
        self.backlog.clear()
        if not self.policy.wants_fit_for(occasion, self.sample.taught, self.profiles, now, settings):
            return None
        return self._request(now, names, settings, afresh=occasion is Occasion.ASKED_AFRESH)

    def _request(self, now: int, names: NameLookup, settings: Settings, *, afresh: bool = False) -> FitRequest:
        taught = self.sample.taught
        names, settings = self.local(names, settings)
        size = min(settings.sample_size, max(FEWEST_SESSIONS, round(settings.sample_fraction * taught)))
        teaching = self.sample.draw_teaching(size, settings)
        every = teaching.joined(self.sample.draw_single(settings.sample_size, settings))
        visits = Visits.of_sessions(every.sessions, names)
        sample = FitSample(
            visits,
            len(teaching.sessions),
            every.weights,
            np.where(every.age <= _COMPARED, every.stands_for, 0),
            now,
            taught,
            self.choices.profiles,
            self.ignores_case,
            self.titles_of(visits.urls),
        )
        return FitRequest(sample, self.profiles, settings, afresh or self.policy.starts_afresh)

    def titles_of(self, urls: list[str]) -> dict[str, str]:
        return {url: title for url in urls if (title := self.titles.get(self.host + url))} if self.titles else {}

    def adopt(self, result: Fit, *, was_due: bool = False) -> None:
        policy = self.policy
        if was_due:
            policy.is_due = False
        else:
            policy.follow_ups = max(policy.follow_ups - 1, 0)
        if result.profiles.issued > self.profiles.issued:
            policy.follow_ups = 0  # it has found what had changed
        policy.fitted_after = result.taught
        if result.normal:
            policy.watch.reset(result.normal)
            policy.starts_afresh = False
        policy.settings_changed = False
        self.profiles, self.failure = result.profiles, result.failure
        self.events = self.events.extended(list(result.events))

    def adopt_published(self, result: Fit | None, events: EventLog) -> None:
        """Takes over what a copy of this site has found: perhaps a fit, and the reviewed events."""
        if result:
            self.adopt(result)
        self.events = events

    def choose(self, choices: Choices, now: int) -> None:
        """Other profiles have another history, in which events may come back, or show for the first time."""
        if (choices.ignored, choices.merged) != (self.choices.ignored, self.choices.merged):
            self.events = self.events.reopened(now - USUAL_PERIOD)
        self.choices = choices

    def wants_fit(self, taught: int, now: int, settings: Settings) -> bool:
        """Whether a fit is worth some spare time."""
        return self.policy.wants_fit_for(Occasion.IDLE, taught, self.profiles, now, settings)

    @property
    def is_far_behind(self) -> bool:
        """Whether so many frames wait for fits that no more should be read."""
        return sum(len(frame.teaching.sessions) + len(frame.single.sessions) for frame in self.backlog) > _MAX_BACKLOG

    def reconfigure(self, old: Settings, new: Settings, now: int) -> None:
        if old.differences(new, "refit"):
            self.policy.settings_changed = self.policy.starts_afresh = True
        self.goals_since = {goal: self.goals_since.get(goal, now) for goal in new.goal}

    def redate(self, correction: Correction, names: NameLookup, settings: Settings) -> None:
        self.learn(names, settings)
        self.store.redate(correction)
        self.sample.redate(correction)
        self.policy.due_from = correction.applied(self.policy.due_from)
        self.profiles, self.events = self.profiles.redated(correction), self.events.redated(correction)

    def teaching_sample(self, settings: Settings) -> Drawn:
        return self.sample.draw_teaching(budget(settings), settings)

    def snapshot(
        self, unsettled: DaySample, crowds: Crowds, now: int, names: NameLookup, settings: Settings
    ) -> Snapshot:
        """`unsettled` has the sessions that have not come as frames yet. The names must not change."""
        recent, late_robots = DaySample.joined([*self.store.recent, unsettled]).thinned().with_hindsight(crowds)
        return Snapshot(
            shown_site(self.key, settings),
            local_settings(settings, self.host),
            now,
            StoreView(tuple(self.store.blocks), recent, local_names(names, self.host)),
            self.profiles,
            self.choices,
            self.events,
            self.goals_since,
            self.old_history,
            late_robots,
        )

    def name_ids(self) -> Array:
        return np.concatenate([self.store.name_ids(), self.sample.name_ids(), *(f.name_ids() for f in self.backlog)])
