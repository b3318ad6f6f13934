"""`assign`: cuts logs into sessions and labels them with a saved model. It learns nothing."""

import logging
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from streamgen.core.engine import Engine
from streamgen.errors import UsageError
from streamgen.pages.sites import HOME_SITE, OTHER_SITES, site_id
from streamgen.parsing.parser import new_secret
from streamgen.profiles.classifier import Classifier
from streamgen.profiles.identities import Profiles
from streamgen.queries.answers import Answers
from streamgen.queries.requests import Json
from streamgen.queries.rows import Labeller
from streamgen.records.names import NameLookup, Names
from streamgen.records.sessions import Sessions
from streamgen.run.inputs import Inputs
from streamgen.run.saved import ready_parts
from streamgen.sessions.frames import Framer
from streamgen.sessions.habits import Habits
from streamgen.sessions.stream import SessionStream, Swept
from streamgen.settings import Settings, flag
from streamgen.site.hosting import main_host
from streamgen.sources.progress import Progress
from streamgen.state.saved import SavedState


class Assigner(NamedTuple):
    """What `assign` takes from a state."""

    settings: Settings
    stream: SessionStream  # with no sessions, but with what the state knows of its sites
    labellers: dict[str, Labeller]  # by site
    only: str | None  # the one site that is wanted

    @classmethod
    def of(cls, folder: Path, changes: Mapping[str, object], *, with_client: bool, site: str = "") -> "Assigner":
        saved = SavedState.at(folder)
        engine, settings = saved.engine(), saved.settings.changed(changes)
        if refused := [name for kind in ("refit", "refuse") for name in saved.settings.differences(settings, kind)]:
            raise UsageError(f"assign uses the saved model, so {flag(refused[0])} must stay as the state has it.")
        return cls.of_engine(engine, settings, ready_parts(saved), with_client=with_client, site=site)

    @classmethod
    def of_engine(
        cls, engine: Engine, settings: Settings, part: Callable[..., Any], *, with_client: bool, site: str = ""
    ) -> "Assigner":
        """Uses the engine up. `part` is as `Answers` takes it."""
        engine.stream.finish(engine.names, engine.settings)  # a small site's habits are all in sessions with no frame
        for habits in engine.stream.habits.values():
            habits.is_learning, habits.calls = False, Habits().calls  # whose names are the state's
        engine.settings = settings
        labellers = {key: engine.labeller(own)._replace(with_client=with_client) for key, own in engine.sites.items()}
        listed = {own["site"] for own in part("status")["sites"]}
        labellers |= {
            key: own.knowing(part("predictor", own.site)) for key, own in labellers.items() if own.site in listed
        }
        framer = Framer(begun=frozenset(map(site_id, engine.sites)) - {site_id(HOME_SITE)})
        stream = SessionStream(router=engine.stream.router, framer=framer, habits=engine.stream.habits)
        only = engine.key_of(Answers(part, engine.live_pages).site(site)) if site else None
        return cls(settings, stream, labellers, only)

    def rows(self, site: str, sessions: Sessions, names: NameLookup) -> Iterator[list[Json]]:
        if self.only not in (None, site):
            return iter(())
        if not (labeller := self.labellers.get(site)):  # the state has no such site, and so no profile for it
            host, home = "" if site == OTHER_SITES else main_host(sessions, names), self.labellers[HOME_SITE]
            labeller = Labeller(site, host, home.settings, Classifier.of(Profiles()), with_client=home.with_client)
        return labeller.rows(sessions, names)


def sessions_in(
    inputs: Inputs,
    settings: Settings,
    stream: SessionStream,
    *,
    with_client: bool = False,
    progress: Progress | None = None,
) -> Iterator[tuple[str, Sessions, Names, str]]:
    """Each site's judged sessions in the order of their ends; names that hold until the next; and the home host."""
    secret, names = new_secret(), Names()
    source = inputs.source(settings, secret, None, keep_clients=with_client)

    def by_site(swept: Swept) -> Iterator[tuple[str, Sessions, Names, str]]:
        for site, frames in groupby(swept.frames, lambda frame: frame.site):
            yield site, Sessions.joined([frame.sessions for frame in frames]), names, settings.home

    for batch, clock in source.batches(progress):
        settings = settings.at_home(batch.home)
        names.follow(batch.names, stream.name_ids)
        stream.check_dates(batch)
        for swept in stream.feed(batch, clock, names, settings):
            yield from by_site(swept)
    yield from by_site(stream.finish(names, settings))
    for warning in source.warnings():
        logging.getLogger("streamgen").warning(warning)


def assign(inputs: Inputs, assigner: Assigner, progress: Progress | None = None) -> Iterator[list[Json]]:
    with_client = assigner.labellers[HOME_SITE].with_client
    found = sessions_in(inputs, assigner.settings, assigner.stream, with_client=with_client, progress=progress)
    for site, sessions, names, _ in found:
        yield from assigner.rows(site, sessions, names)
