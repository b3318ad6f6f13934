"""An engine's answers as plain data. Open sessions take part through a copy of the engine."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamgen.core.engine import Engine
from streamgen.core.no_pages import no_pages
from streamgen.model.visits import Visits
from streamgen.pages.sites import HOME_SITE, OTHER_SITES, site_id
from streamgen.profiles.fitting import Fit, fit
from streamgen.profiles.labelled import shown_home
from streamgen.profiles.offering import common_ids, offerable, private_pages
from streamgen.profiles.predictor import Predictor
from streamgen.profiles.receipts import answers_to_forms
from streamgen.profiles.recommending import Recommender
from streamgen.queries.overview import Overview
from streamgen.queries.questions import Questions
from streamgen.queries.robots import SiteCrawls
from streamgen.records.crawls import Crawls
from streamgen.records.crowds import Crowds
from streamgen.sessions.habits import Habits
from streamgen.settings import Settings
from streamgen.site.hosting import local_names
from streamgen.site.policy import Occasion
from streamgen.site.site import Intake, Site
from streamgen.site.snapshot import Snapshot, Totals
from streamgen.store.strata import DaySample


class Unsettled(NamedTuple):
    """A site's sessions that are open, or that wait for their frame, as they would be if the logs ended here."""

    intakes: list[Intake]
    habits: Habits  # with what they have shown

    @property
    def stored(self) -> DaySample:
        return DaySample.joined([intake.stored for intake in self.intakes])

    @property
    def crowds(self) -> Crowds:
        return self.habits.cohorts.crowds


def unsettled_of(engine: Engine) -> tuple[dict[str, Unsettled], int]:
    """By site; and their sessions less their trails, since a trail may hold none or several.

    The engine gets a site for each that it lacks, so give it a copy.
    """
    stream = engine.stream.copy()
    waiting = len(stream.framer.waiting)
    swept = stream.finish(engine.names, engine.settings)
    intakes = defaultdict[str, list[Intake]](list)
    for frame in swept.frames:
        intakes[frame.site].append(engine.intake_of(frame))
    surplus = sum(len(frame.sessions) for frame in swept.frames) - waiting - len(swept.closed)
    return {key: Unsettled(intakes[key], stream.habits_of(key)) for key in engine.sites}, surplus


class SitePublication(NamedTuple):
    host: str
    summary: dict[str, Any]
    urls: list[dict[str, Any]]
    no_pages: list[dict[str, Any]]
    make_predictor: Callable[[], Predictor | None]
    snapshot: Snapshot
    questions: Questions
    totals: Totals
    fit: Fit | None  # that was made for it, and that the site is to adopt

    @property
    def predictor(self) -> Predictor | None:
        return self.make_predictor()

    @property
    def people(self) -> int:
        return int((self.summary["span"] or {"sessions": 0})["sessions"])

    @property
    def traffic(self) -> int:
        """With the ignored profiles, so that ignoring one cannot make another site the one that is asked about."""
        return self.people + sum(int(profile["sessions"]) for profile in self.summary["ignored"])


class Publication(NamedTuple):
    sites: dict[str, SitePublication]  # by key, the busiest first
    surplus: int  # how many more sessions than trails the unsettled ones are


def publish(engine: Engine, occasion: Occasion, *, whole: bool, only: str | None = None) -> Publication:
    """Uses the engine up, so give it a copy.

    With `whole`, the profiles describe every session, however old. The occasion may be for `only` one site.
    """
    unsettled, surplus = unsettled_of(engine)
    crawls = Crawls.merged([engine.crawls])
    sites = {
        key: _published(engine, key, own, occasion if only in (None, key) else Occasion.PASSING, crawls, whole)
        for key, own in unsettled.items()
        # A small host that has dropped out of the list is among the other hosts again.
        if own.intakes or engine.sites[key].totals.sessions or key == HOME_SITE
    }
    order = sorted(sites, key=lambda key: (key == OTHER_SITES, -sites[key].traffic, key))
    return Publication({key: sites[key] for key in order}, surplus)


def _published(
    engine: Engine, key: str, unsettled: Unsettled, occasion: Occasion, crawls: Crawls, whole: bool
) -> SitePublication:
    site = engine.sites.pop(key)  # so that what is worked out on it is freed before the next site's turn
    names, settings, now = engine.names.frozen, engine.settings, engine.stream.clock.latest
    result, own_names = None, local_names(names, site.host)
    if request := site.fit_for(occasion, unsettled.intakes, now, names, settings):
        site.adopt(result := fit(request))
    snapshot = site.snapshot(unsettled.stored, unsettled.crowds, now, names, settings)
    overview = Overview.usual(msgspec.structs.replace(snapshot, is_whole=whole))
    snapshot = msgspec.structs.replace(snapshot, events=overview.events, is_whole=whole)
    late = Totals(automated=snapshot.late_robots)
    return SitePublication(
        site.host,
        overview.summary,
        overview.urls,
        no_pages(unsettled.habits, own_names),
        # A replay that keeps no state is seldom asked about a visitor.
        cache(partial(_predictor, engine, site, snapshot)) if whole else _ready(_predictor(engine, site, snapshot)),
        snapshot,
        Questions(snapshot, lambda: SiteCrawls(crawls, site_id(key), own_names)),
        Totals.sum([site.totals, late, *(intake.totals for intake in unsettled.intakes)]),
        result,
    )


def _ready(predictor: Predictor | None) -> Callable[[], Predictor | None]:
    return lambda: predictor


def _predictor(engine: Engine, site: Site, snapshot: Snapshot) -> Predictor | None:
    model, teaching = snapshot.profiles.model, site.teaching_sample(engine.settings)
    if not model or not len(teaching.sessions):
        return None
    classifier, settings = snapshot.classifier, snapshot.settings
    names = local_names(engine.names, site.host)
    written = Visits.of_sessions(teaching.sessions, names)
    visits, weights = classifier.spelled(written), teaching.weights
    # A 404 for another spelling is not this page's.
    is_as_spelled = np.array(written.urls, object)[written.pages] == np.array(visits.urls, object)[visits.pages]
    page_ids, last_viewed = np.zeros((2, len(visits.urls)), np.int64)
    page_ids[visits.pages[is_as_spelled]] = teaching.sessions.views.names[is_as_spelled]
    np.maximum.at(last_viewed, visits.pages, visits.times)
    labels = model.labels(classifier.for_the_model(visits))
    weights = np.where(classifier.is_ignored[classifier.heirs[labels]], 1e-9, weights)
    return Predictor(
        settings,
        shown_home(visits, settings.home),
        classifier,
        labels={key: snapshot.label(key) or key for key in classifier.ids},
        recommender=Recommender(visits, weights, visits.supports(labels, weights, len(model.centres))),
        page_ids=page_ids,
        last_viewed=last_viewed,
        missing=engine.missing.among(page_ids, last_viewed),
        spellings=engine.missing.spellings_of(page_ids),
        offerable=offerable(visits, site.titles_of(visits.urls), settings, classifier) & (weights @ visits.seen > 1e-6),
        private=private_pages(visits.urls, settings, classifier) | answers_to_forms(visits, teaching.sessions, names),
        common_ids=common_ids(visits),
    )


def with_missing(own: SitePublication, engine: Engine) -> SitePublication:
    """With its predictor told of pages that have gone or come back since it was published."""
    if not (predictor := own.predictor):
        return own
    missing = engine.missing.among(predictor.page_ids, predictor.last_viewed)
    if (missing == predictor.missing).all():
        return own
    return own._replace(make_predictor=_ready(msgspec.structs.replace(predictor, missing=missing)))


def published_parts(publication: Publication, status: dict[str, Any], settings: Settings) -> Callable[..., Any]:
    """A function that gives each part of the answers by its name and site, as `Answers` takes it."""
    shared, sites = {"status": status, "settings": settings}, publication.sites

    def part(name: str, site: str = "") -> Any:
        return shared[name] if name in shared else getattr(sites.get(site) or sites[HOME_SITE], name)

    return part
