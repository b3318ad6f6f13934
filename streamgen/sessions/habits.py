"""What is usual on a site, as learned from its traffic. It turns a frame's trails into judged sessions.

That takes four stages: knowing the site's own hosts, finding the page views, knowing the folders that have no assets,
and finding the robots. Each first learns from the whole frame, and then applies what it knows. The evidence of a
frame's parts adds up, so a cluster takes the same steps with the trails spread over its workers.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.records.crowds import Crowds
from streamgen.records.sessions import Sessions
from streamgen.records.trails import Trails
from streamgen.sessions import folders, hosts, page_kinds, referrers, robots, views
from streamgen.sessions.cohorts import Cohorts, Tallied
from streamgen.sessions.counts import Counts
from streamgen.sessions.page_kinds import PageRules
from streamgen.sessions.referrers import MarkedTrails
from streamgen.sessions.views import Found
from streamgen.settings import Settings, seconds

_URL_MEMORY = 50_000  # sessions, as a half-life
_MAX_HOSTS, _MAX_URLS, _MAX_CALLS, _MAX_FOLDERS = 2000, 60_000, 2000, 2000


class Evidence(NamedTuple):
    counts: Counts
    trails: int


class RobotEvidence(NamedTuple):
    visitors: Array
    cohorts: Tallied
    calls: Evidence


class RobotRules(NamedTuple):
    visitors: Array
    crowds: Crowds  # at the frame's time


def _learned(known: Counts, parts: Sequence[Evidence], limit: int) -> tuple[Counts, Counts]:
    """What is known afterwards, and the evidence as one."""
    evidence = Counts.merged([part.counts for part in parts])
    return known.updated(evidence, 0.5 ** (sum(part.trails for part in parts) / _URL_MEMORY), limit), evidence


class Habits(msgspec.Struct):
    """Learning replaces its fields and never changes them in place, so a shallow copy can learn apart."""

    hosts: Counts = msgspec.field(default_factory=lambda: Counts.empty(hosts.COLUMNS))
    urls: Counts = msgspec.field(default_factory=lambda: Counts.empty(page_kinds.COLUMNS))
    calls: Counts = msgspec.field(default_factory=lambda: Counts.empty(views.CALL_COLUMNS))  # taken for no pages
    folders: Counts = msgspec.field(default_factory=lambda: Counts.empty(folders.COLUMNS))
    visitors: Array = msgspec.field(default_factory=lambda: np.zeros(robots.HABITS))
    cohorts: Cohorts = msgspec.field(default_factory=Cohorts)
    # If not, sessions from a time that has been counted are judged by the crowds of that time, and count no more.
    is_learning: bool = True

    def learn_hosts(self, parts: Sequence[Evidence]) -> Counts:
        self.hosts = _learned(self.hosts, parts, _MAX_HOSTS)[0]
        return hosts.own_hosts(self.hosts)

    def learn_pages(self, parts: Sequence[Evidence]) -> PageRules:
        self.urls, evidence = _learned(self.urls, parts, _MAX_URLS)
        return page_kinds.rules(self.urls, evidence.items()[0])

    def learn_folders(self, parts: Sequence[Evidence]) -> Counts:
        self.folders = _learned(self.folders, parts, _MAX_FOLDERS)[0]
        return self.folders

    def learn_robots(self, parts: Sequence[RobotEvidence]) -> RobotRules:
        visitors, cohorts, calls = zip(*parts, strict=True)
        self.calls = _learned(self.calls, calls, _MAX_CALLS)[0]
        evidence, frame = np.sum(visitors, axis=0), Tallied.merged(cohorts)
        if self.is_learning or not self.cohorts.has_seen(frame):
            self.visitors = robots.updated(self.visitors, evidence, frame.last - self.cohorts.last)
            if robots.have_assets_moved(self.visitors):
                self.visitors, self.cohorts = np.zeros(robots.HABITS), self.cohorts.without_scores()
            self.cohorts = self.cohorts.after(frame, robots.share_with_assets(self.visitors))
        return RobotRules(self.visitors, self.cohorts.crowds.during(frame.first, frame.last))

    def judged(self, trails: Trails, settings: Settings) -> Sessions:
        """Learns from a frame, and gives its sessions."""
        frame: Any = trails
        for stage in STAGES:
            frame = stage.apply(frame, stage.learn(self, [stage.evidence(frame, settings)]), settings)
        sessions: Sessions = frame
        return sessions

    def viewed(self, trails: Trails, settings: Settings) -> Sessions:
        """The sessions in one visitor's trails, by what is known. It learns nothing, and is quick."""
        own = Counts.merged([hosts.own_hosts(self.hosts), hosts.own_hosts(hosts.evidence(trails))])
        frame = referrers.marked(trails, own)
        return _found(frame, page_kinds.rules(self.urls, page_kinds.evidence(frame).items()[0]), settings).sessions

    @property
    def has_seen_referrers(self) -> bool:
        return bool(self.visitors[robots.REFERRED])

    def name_ids(self) -> Array:
        return self.calls.items()[0]


class Stage(NamedTuple):
    evidence: Callable[[Any, Settings], Any]  # in a part of a frame
    learn: Callable[[Habits, Sequence[Any]], Any]  # from that of all its parts; gives the rules for the frame
    apply: Callable[[Any, Any, Settings], Any]


def _host_evidence(trails: Trails, _settings: Settings) -> Evidence:
    return Evidence(hosts.evidence(trails), len(trails))


def _marked(trails: Trails, own_hosts: Counts, _settings: Settings) -> MarkedTrails:
    return referrers.marked(trails, own_hosts)


def _page_evidence(frame: MarkedTrails, _settings: Settings) -> Evidence:
    return Evidence(page_kinds.evidence(frame), len(frame.trails))


def _found(frame: MarkedTrails, rules: PageRules, settings: Settings) -> Found:
    found = views.found_in(frame, rules, int(seconds(settings.timeout)), settings.seed)
    return found if settings.keep_robots else found._replace(sessions=robots.with_blatant_marked(found.sessions))


def _folder_evidence(found: Found, _settings: Settings) -> Evidence:
    return Evidence(folders.evidence(found.sessions), len(found.sessions))


def _with_folders_known(found: Found, known: Counts, _settings: Settings) -> Found:
    return found._replace(sessions=folders.with_bare_marked(found.sessions, known))


def _robot_evidence(found: Found, settings: Settings) -> RobotEvidence:
    sessions, traits = found.sessions, found.traits
    if settings.keep_robots:
        sessions, traits = sessions.between(0, 0), traits[:0]
    calls = Evidence(found.calls, len(found.sessions))
    return RobotEvidence(robots.evidence(sessions), Tallied.of(sessions, traits), calls)


def _judged(found: Found, rules: RobotRules, settings: Settings) -> Sessions:
    if settings.keep_robots:
        return found.sessions
    return rules.crowds.judged(robots.with_unusual_marked(found.sessions, rules.visitors), found.traits)


STAGES = (
    Stage(_host_evidence, Habits.learn_hosts, _marked),
    Stage(_page_evidence, Habits.learn_pages, _found),
    Stage(_folder_evidence, Habits.learn_folders, _with_folders_known),
    Stage(_robot_evidence, Habits.learn_robots, _judged),
)
