"""One process's hold on a state: the engine, the marks, and what was last published."""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from streamgen.core.engine import Engine
from streamgen.core.publication import Publication, publish, published_parts, with_missing
from streamgen.core.status import status_of
from streamgen.errors import StreamgenError
from streamgen.pages.steps import Step
from streamgen.parsing.parser import Parser
from streamgen.queries.answers import Answers
from streamgen.queries.requests import Change, Refit
from streamgen.records.trails import Trails
from streamgen.run.choosing import chosen
from streamgen.run.session_file import Position, SessionFile, file_position_at, saved_file_position, unwritable
from streamgen.settings import FEWEST_SESSIONS, Settings
from streamgen.site.hosting import main_host, usual_pages
from streamgen.site.policy import Occasion
from streamgen.site.site import Site
from streamgen.sources.identity import Marks
from streamgen.sources.saved import marks_at, position_of
from streamgen.state import checkpoint, saving, schema
from streamgen.state.folder import Lock
from streamgen.state.saved import SavedState
from streamgen.text import DAY, iso, valid_text

_READY_PARTS = ("summary", "urls", "no_pages", "predictor")
_PATHS = ("sessions", "geoip")  # that a state remembers
_LOSS_TOLD_FOR = 7 * DAY


class Run:
    """Without a folder it keeps nothing. `changes` are applied over the settings that the state remembers."""

    def __init__(self, folder: Path | None, changes: Mapping[str, object], *, reads_logs: bool = True) -> None:
        Settings().changed(changes)  # a mistake should not leave a folder behind
        self.folder = folder
        with ExitStack() as self._held:
            self.lock = Lock(folder) if folder else None
            if self.lock:
                self._held.callback(self.lock.close)
            self._load(SavedState.load(folder) if folder else None)
            changes = {**changes, **{key: os.path.abspath(str(changes[key])) for key in _PATHS if changes.get(key)}}
            self.engine.refuse_misfits(self.settings.changed(changes))
            self.session_file: SessionFile | None = None
            self.sessions_written = 0
            if reads_logs:
                self._open_session_file(changes)
            self._apply(changes)
            self._held = self._held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._held.close()

    def _load(self, saved: SavedState | None) -> None:
        self.engine = saved.engine() if saved else Engine(Settings())
        self.marks, self._file_position = Marks(), Position()
        self.warnings = saved.warnings if saved else []
        self.saved_at: str | None = saved.part("saved_at", str | None) if saved else None
        self._files = list(saved.part("files", dict[str, int])) if saved else []
        if not saved or not self.folder:
            return
        reading, writing = (saved.part(name, schema.Position) for name in ("position", "session_file"))
        self.marks = marks_at(reading.data, reading.format)
        self._file_position = file_position_at(writing.data, writing.format)
        if not self.settings.home and self.engine.home.profiles.model:
            sample = self.engine.home.teaching_sample(self.settings).sessions
            self.engine.settings = self.settings.with_pages_at_home(usual_pages(sample, self.engine.names))
        if saved.is_previous:
            checkpoint.set_aside_damaged(self.folder)

    def _apply(self, changes: Mapping[str, object]) -> None:
        old, new = self.settings, self.settings.changed(changes)
        for goal in new.goal if "goal" in changes else ():
            Step.given(goal, new)
        self.engine.reconfigure(new)
        if (old.log_format, old.json_field) != (self.settings.log_format, self.settings.json_field):
            self.marks.forget_unread()

    def _open_session_file(self, changes: Mapping[str, object]) -> None:
        """This may save, so it comes before the other changes: a run that then fails must not leave those behind."""
        if "sessions" in changes:
            self._apply({"sessions": changes["sessions"]})
        elif self.settings.sessions and self.folder and self._file_position.is_of_another(self.folder):
            self.warnings.append(
                "This state is a copy, so it does not write to its original's sessions file, "
                f"{self.settings.sessions}. Give --sessions to name a file for it."
            )
            self._apply({"sessions": ""})
        if not self.settings.sessions:
            self._file_position = Position()
            return
        self.session_file = SessionFile(self.settings.sessions, self._file_position, self.folder)
        self._held.callback(self.session_file.close)
        if self._synced_position() != self._file_position:
            self.save()

    def _synced_position(self) -> Position:
        try:
            return self.session_file.sync() if self.session_file else self._file_position
        except OSError as error:
            raise unwritable(self.settings.sessions, error) from None

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    def parser(self) -> Parser:
        return Parser(self.settings, self.engine.secret)

    def record(self, closed: list[Trails]) -> None:
        """Writes closed sessions to the session file. If that fails they are kept, for its next flush."""
        if not self.session_file:
            return
        engine = self.engine
        if not engine.home.profiles.model and sum(map(len, closed)) >= FEWEST_SESSIONS:
            self.publish(Occasion.PASSING)  # a first model from what there is, rather than none
        for trails in filter(len, closed):
            for key, sessions in engine.stream.judged_early(trails, self.settings):
                own = self.publication.sites.get(key)
                labeller = engine.labeller(engine.sites.get(key) or Site(key, main_host(sessions, engine.names)))
                labeller = labeller.knowing(own.predictor if own else None).knowing_ids_in(sessions, engine.names)
                for rows in labeller.rows(sessions, engine.names):
                    self.session_file.add(rows)
                    self.sessions_written += len(rows)
        try:
            self.session_file.flush()
        except BrokenPipeError:
            raise  # whoever reads the sessions has had enough
        except OSError as error:
            raise unwritable(self.settings.sessions, error) from None

    @cached_property
    def publication(self) -> Publication:
        self.publish(Occasion.PASSING)
        return self.publication

    def publish(self, occasion: Occasion, only: str | None = None) -> None:
        self.engine.learn()
        self.engine.forget_old()
        self.adopt(publish(self.engine.copy(), occasion, whole=not self.folder, only=only))

    def adopt(self, publication: Publication) -> None:
        engine = self.engine
        for key, own in publication.sites.items():
            engine.add_site(key, own.host).adopt_published(own.fit, own.snapshot.events)
        for key in engine.sites.keys() - publication.sites.keys():
            if not engine.sites[key].totals.sessions:
                del engine.sites[key]
        self.publication = publication

    def _status(self, more: Mapping[str, Any]) -> dict[str, Any]:
        if self.folder:  # else nothing has been read since the publication
            sites = {key: with_missing(own, self.engine) for key, own in self.publication.sites.items()}
            self.publication = self.publication._replace(sites=sites)
        status = status_of(self.engine, self.publication, self.saved_at)
        losses = [loss for noticed, loss in self.marks.losses if time.time() - noticed < _LOSS_TOLD_FOR]
        warnings = [*status["warnings"], *losses, *more.get("warnings", ())]
        return {**status, **more, "warnings": list(map(valid_text, warnings))}  # they may name files

    def answers(self, more_status: Mapping[str, Any]) -> Answers:
        status = self._status({**more_status, "warnings": [*self.warnings, *more_status.get("warnings", ())]})
        return Answers(published_parts(self.publication, status, self.settings), self.engine.live_pages)

    def begin(self, change: Change) -> tuple[Occasion, str | None]:
        """Does what a query asks for, all but the publication that must follow. Says which site that is for."""
        key = self.engine.key_of(self.answers({}).site(change.site))
        if isinstance(change, Refit):
            return Occasion.ASKED_AFRESH if change.fresh else Occasion.ASKED, key if change.site else None
        site = self.engine.sites[key]
        site.choose(chosen(site.choices, change, site.profiles), self.engine.stream.clock.latest)
        return Occasion.PASSING, key

    def save(self) -> None:
        if not self.folder or not self.lock:
            return
        self.lock.check()
        now = iso(time.time())
        parts: dict[str, object] = {"status": self._status({"checkpoint": now}), "saved_at": now}
        for key, own in self.publication.sites.items():
            parts |= {checkpoint.part_name(name, key): getattr(own, name) for name in _READY_PARTS}
        try:
            self._file_position = self._synced_position()
        except StreamgenError as error:
            raise StreamgenError(f"Cannot save a checkpoint until the sessions are written. {error}") from None
        parts["session_file"] = schema.Position(checkpoint.FORMAT, saved_file_position(self._file_position))
        parts["position"] = schema.Position(checkpoint.FORMAT, position_of(self.marks))
        try:
            self._files = saving.save(self.folder, self.engine, parts, self._files)
        except OSError as error:
            raise StreamgenError(f"Cannot save a checkpoint in {self.folder}: {error.strerror}.") from None
        self.saved_at = now
