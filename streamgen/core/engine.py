"""The stages, joined: batches of hits in, learned sites out."""

import copy
from itertools import product

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.core.digest import Digest
from streamgen.core.missing import Missing
from streamgen.core.tally import Tally
from streamgen.errors import UsageError
from streamgen.pages.sites import HOME_SITE, OTHER_SITES, shown_site
from streamgen.parsing.parser import as_logged, key_of_visitor, new_secret
from streamgen.profiles.classifier import Classifier
from streamgen.queries.rows import Labeller
from streamgen.records.crawls import Crawls
from streamgen.records.hits import NO_TIME, Batch
from streamgen.records.names import NameLookup, Names
from streamgen.records.sessions import Sessions
from streamgen.records.times import Correction
from streamgen.records.trails import Trails
from streamgen.sessions.stream import Frame, SessionStream, Swept
from streamgen.settings import Settings, flag, seconds
from streamgen.site.hosting import local_names, local_settings, main_host
from streamgen.site.site import Intake, Site
from streamgen.text import iso

_MAX_NOTICES = 20
_MAX_TITLES = 50_000


class Engine(msgspec.Struct):
    """Everything that has been learned. It never fits by itself: see `Site.due_fit`."""

    settings: Settings
    secret: int = msgspec.field(default_factory=new_secret)
    tally: Tally = msgspec.field(default_factory=Tally)
    names: Names = msgspec.field(default_factory=Names)
    stream: SessionStream = msgspec.field(default_factory=SessionStream)
    sites: dict[str, Site] = msgspec.field(default_factory=lambda: {HOME_SITE: Site()})  # by key
    missing: Missing = msgspec.field(default_factory=Missing)
    crawls: Crawls = msgspec.field(default_factory=Crawls)
    notices: dict[str, str] = msgspec.field(default_factory=dict)  # about this run, by their kind

    @property
    def home(self) -> Site:
        return self.sites[HOME_SITE]

    def feed(self, batch: Batch, reached: int) -> list[Trails]:
        """Takes a batch, after which every log has `reached` that time. Returns any trails that closed."""
        self.names.follow(batch.names, self.name_ids)
        self.settings = self.settings.at_home(batch.home)
        self.note(Digest.of_batch(batch))
        if correction := self.stream.check_dates(batch):
            self.redate(correction)
        return [self._took(swept) for swept in self.stream.feed(batch, reached, self.names, self.settings)]

    def note(self, digest: Digest) -> None:
        self.tally.absorb(digest.tally)
        self.missing.update(digest.missing, digest.viewed, self._stored_name_ids)
        self.crawls = self.crawls.adding(digest.crawled)
        self.notices.update((note, note) for note in digest.notes[: _MAX_NOTICES - len(self.notices)])
        if digest.titles or (digest.is_from_iis and not self.home.ignores_case):
            titles = dict(list((self.home.titles | digest.titles).items())[-_MAX_TITLES:])
            for site in self.sites.values():
                site.titles, site.ignores_case = titles, site.ignores_case or digest.is_from_iis

    def sweep(self, reached: int = NO_TIME) -> Trails:
        """Closes what is due. Give a time only when no log has an earlier line left."""
        self.stream.clock.advance(reached)
        return self._took(self.stream.sweep(self.names, self.settings))

    def _took(self, swept: Swept) -> Trails:
        for frame in swept.frames:
            self.take(frame.site, self.intake_of(frame))
        return swept.closed

    def site_for(self, key: str, sessions: Sessions, names: NameLookup) -> Site:
        """Some of a new site's sessions show its main host."""
        if key in self.sites:
            return self.sites[key]
        return self.add_site(key, "" if key == OTHER_SITES else main_host(sessions, names) or key)

    def add_site(self, key: str, host: str) -> Site:
        goals_since = dict.fromkeys(self.settings.goal, NO_TIME)
        site = Site(key, host, ignores_case=self.home.ignores_case, titles=self.home.titles, goals_since=goals_since)
        return self.sites.setdefault(key, site)

    def intake_of(self, frame: Frame) -> Intake:
        site = self.site_for(frame.site, frame.sessions, self.names)
        size = site.reservoir_size(frame.end, len(frame.sessions), self.settings)
        return Intake.of(frame.end, frame.sessions, size).knowing(frame.crowds)

    def take(self, key: str, intake: Intake) -> None:
        site = self.sites[key]
        if site.has_seen_hours_of(intake) and key != OTHER_SITES:
            self.notices["overlap"] = (
                "Some lines are from hours whose sessions had closed already. A session that two servers share is "
                "counted as two unless their logs are read together: name them all in one command."
            )
        # Half of the store's room is shared equally, and half by the sites' traffic.
        everyone = sum(other.totals.sessions for other in self.sites.values())
        room = (1 / len(self.sites) + (site.totals.sessions + 1) / (everyone + 1)) / 2
        site.take(intake, self.names, self.settings, room, self.stream.clock.read_at)

    def forget_old(self) -> None:
        """Applies `keep` to what no new day has reached: a backfill, a site without traffic, and the crawls."""
        today = max(site.store.calendar.today for site in self.sites.values())
        if not self.settings.keep or today == NO_TIME or self.stream.clock.may_be_set_back:
            return
        for site in self.sites.values():
            site.forget_old(today, self.settings)
        self.crawls = self.crawls.since(today - int(seconds(self.settings.keep)))

    def redate(self, correction: Correction) -> None:
        for site in self.sites.values():
            site.redate(correction, self.names, self.settings)
        self.missing.times = self.missing.times + correction.shifts(self.missing.times)
        self.crawls = self.crawls.redated(correction.shifts)
        self.notices["clock"] = (
            f"The server's clock was wrong for a while, up to {iso(correction.wrong.until)} as it had it. "
            f"Those sessions now end at {iso(correction.wrong.until + correction.seconds)}, where the log carries on."
        )

    def learn(self) -> None:
        for site in self.sites.values():
            site.learn(self.names, self.settings)

    def copy(self) -> "Engine":
        """One that another thread can finish and describe while this one goes on."""
        return msgspec.structs.replace(
            self,
            names=copy.copy(self.names),
            stream=self.stream.copy(),
            sites={key: site.copy() for key, site in self.sites.items()},
            missing=copy.copy(self.missing),
        )

    def labeller(self, site: Site) -> Labeller:
        name, classifier = shown_site(site.key, self.settings), Classifier.of(site.profiles, site.choices)
        labeller = Labeller(name, site.host, local_settings(self.settings, site.host), classifier)
        habits = self.stream.habits.get(site.key)
        return labeller._replace(has_seen_referrers=bool(habits and habits.has_seen_referrers))

    def key_of(self, name: str) -> str:
        """Of the site that is shown under this name."""
        return name if name in self.sites else HOME_SITE

    def live_pages(self, site_name: str, client: str, agent: str | None) -> list[str]:
        """The pages of a visitor's open session. Another thread may ask while the engine runs."""
        key, names = self.key_of(site_name), self.names.frozen
        ways = as_logged(client, agent, self.settings)
        try:
            # Where the log names no host, a visitor's key is the same on every site.
            for keyed_to, (who, browser) in product(dict.fromkeys([key, HOME_SITE]), ways):
                visitor = key_of_visitor(who, browser, keyed_to, self.secret)
                if pages := self.stream.pages_of(visitor, key, names, self.settings):
                    return local_names(names, self.sites[key].host)(pages)
        except KeyError:  # its page came just now, with a new table of names
            pass
        return []

    def _stored_name_ids(self) -> Array:
        return np.concatenate([site.name_ids() for site in self.sites.values()])

    def name_ids(self) -> Array:
        return np.concatenate([self.stream.name_ids(), self._stored_name_ids(), self.crawls.name_ids()])

    def refuse_misfits(self, settings: Settings) -> None:
        """Some settings cannot change once lines have been counted by them."""
        old = self.settings
        if self.tally.read and (refused := old.differences(settings, "refuse")):
            changes = "; ".join(f"{flag(name)} ({name}) from {getattr(old, name)!r}" for name in refused)
            raise UsageError(f"A state cannot change {changes}. Leave it as it was, or start a new state.")

    def reconfigure(self, settings: Settings) -> None:
        self.refuse_misfits(settings)
        for site in self.sites.values():
            site.reconfigure(self.settings, settings, self.stream.clock.latest)
        self.settings = settings
