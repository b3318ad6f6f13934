"""The sessions on which the methods are compared: one site's people who saw several pages."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.model.estimation import training_sessions
from streamgen.model.visits import Visits
from streamgen.pages.sites import HOME_SITE, OTHER_SITES, shown_site
from streamgen.queries.answers import site_called
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions
from streamgen.run.assign import sessions_in
from streamgen.run.inputs import Inputs
from streamgen.sessions.stream import SessionStream
from streamgen.settings import Settings
from streamgen.site.hosting import local_names, local_settings, main_host
from streamgen.site.reservoir import FrameSummary, Reservoir


@dataclass
class _SiteSample:
    host: str = ""  # empty for the home site
    people: int = 0  # sessions
    kept: Reservoir = field(default_factory=lambda: Reservoir(Sessions.joined(), 0))
    names: dict[int, str] = field(default_factory=dict)  # of the pages in it

    def add(self, sessions: Sessions, names: NameLookup, limit: int) -> None:
        summary = FrameSummary.of(0, sessions, limit)
        self.people += summary.teaching.seen + summary.single.seen
        self.kept = Reservoir.merged([self.kept, summary.teaching], limit)
        pages, local = np.unique(self.kept.sessions.views.names).tolist(), local_names(names, self.host)
        self.names = {page: self.names.get(page) or local([page])[0] for page in pages}

    def visits(self) -> Visits:
        ordered = self.kept.sessions.take(np.argsort(self.kept.sessions.ends, kind="stable"))
        return Visits.of_sessions(ordered, lambda pages: [self.names[page] for page in pages])


class Corpus(NamedTuple):
    visits: Visits  # in time order
    seen: int
    site: str
    host: str  # whose pages are named by their bare paths
    is_one_of_several: bool

    @classmethod
    def read(cls, logs: list[str], settings: Settings, limit: int, site: str = "") -> "Corpus":
        """Of the busiest site, unless `site` names another. Past the limit it is a uniform sample."""
        samples = {HOME_SITE: _SiteSample()}
        for key, sessions, names, home in sessions_in(Inputs(logs, settings), settings, SessionStream()):
            settings = settings.at_home(home)
            if key == OTHER_SITES:
                continue
            if key not in samples:
                samples[key] = _SiteSample(main_host(sessions, names))
            samples[key].add(sessions, names, limit)
        by_name = {shown_site(key, settings): sample for key, sample in samples.items()}
        busiest_first = sorted(by_name, key=lambda name: -by_name[name].people)
        site = site_called(site, busiest_first, settings) if site else busiest_first[0]
        sample = by_name[site]
        visits, settings = sample.visits(), local_settings(settings, sample.host)
        # Each method's own default for min_time comes later, so that all are scored on the same sessions.
        taught = training_sessions(visits, np.ones(len(visits)), settings.changed({"method": "covisit"}))[0]
        return cls(taught, sample.kept.seen, site, settings.home, len(samples) > 1)

    def stratified(self, size: int, frame: float, rng: np.random.Generator) -> Array:
        """Rows drawn from each frame in proportion to its sessions."""
        frames = self.visits.times[self.visits.offsets[1:] - 1] // frame
        order = np.lexsort((rng.random(len(frames)), frames))
        return order[((np.arange(size) + rng.random()) * len(order) / size).astype(np.int64)]
