"""The daemon's loop: read, close sessions, publish, checkpoint.

Only this thread changes the run. Fits and publications are pure, and a second thread does them, one at a time.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from streamgen.core.publication import Publication, publish
from streamgen.errors import StreamgenError
from streamgen.profiles.fitting import fit
from streamgen.queries.requests import Change
from streamgen.records.hits import NO_TIME
from streamgen.records.trails import Trails
from streamgen.run.daemon.background import Background, Chore
from streamgen.run.daemon.heap import give_back_holes
from streamgen.run.daemon.systemd import notify
from streamgen.run.daemon.waking import Waker
from streamgen.run.run import Run
from streamgen.run.session_file import unwritable
from streamgen.settings import seconds
from streamgen.site.policy import Occasion
from streamgen.sources.following import Follower

_POLL = 1  # seconds between looks when nothing wakes the loop
_BREATH = 0.02  # and at least, so that a busy log is read in batches
_FEW_HITS = 100_000
_TURN = 0.1  # seconds of reading before the status is brought up to date

Reply = Future[dict[str, Any]]


class _Progress(NamedTuple):
    lines: int
    sessions_written: int
    fits: int


class Ingestion:
    def __init__(self, run: Run, logs: list[str]) -> None:
        self._run, self._engine, clock = run, run.engine, run.engine.stream.clock
        watermark = NO_TIME if clock.now == NO_TIME else clock.watermark(run.settings)
        self._follower = Follower(logs, run.marks, run.parser(), run.engine.secret, watermark)
        self._wake, self._stop = threading.Event(), threading.Event()
        self._background = Background(self._wake)
        self._requests: queue.SimpleQueue[tuple[Change, Reply]] = queue.SimpleQueue()
        self._waiting: tuple[Change, Reply] | None = None  # for the publication under way
        self._sweeping = Chore(interval=0, share=0.1)
        self._ticking = Chore(interval=1, share=0.002)  # a sweep when only time has passed
        self._publishing = Chore(interval=1, share=0.05)
        self._saving = Chore(interval=seconds(run.settings.checkpoint_every), share=0.2)
        self._troubles: dict[str, str] = {}
        self._has_caught_up, self._started_with = False, run.engine.tally.read
        while self._follower.survey() is None:
            time.sleep(_BREATH)
        run.publish(Occasion.PASSING)
        self._published = self._progress()
        self._saved: _Progress | None = None
        self._show()

    def begin(self) -> None:
        """Saves, or after a crash the next start would be a first start again. Call it once nothing can refuse."""
        self._save()
        self._show()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()

    def look_around(self) -> None:
        self._wake.set()

    def request(self, change: Change) -> Reply:
        """From any thread. The result is the status afterwards."""
        self._requests.put((change, reply := Reply()))
        self._wake.set()
        return reply

    def loop(self) -> None:
        with Waker(self._wake) as waker:
            while not self._stop.is_set():
                self._wake.clear()
                waker.watch(self._follower.folders())
                busy = self._read()
                self._close_sessions()
                self._background.collect()
                if not self._background.is_busy:
                    self._start_work()
                self._keep_safe()
                notify("WATCHDOG=1")
                if not busy:
                    self._wake.wait(_POLL)
                    time.sleep(_BREATH)
        self._background.collect(wait=True)
        self._sweep()
        self._run.publish(Occasion.PASSING)
        self._follower.close()
        self._run.save()

    def _progress(self) -> _Progress:
        """Sessions that merely close change no result, and would close again after a crash."""
        fits = sum(site.profiles.fits for site in self._engine.sites.values())
        return _Progress(self._engine.tally.read, self._run.sessions_written, fits)

    def _read(self) -> bool:
        """True if there is more to read."""
        is_blocked = bool(self._run.session_file and self._run.session_file.blocked)
        if is_blocked or any(site.is_far_behind for site in self._engine.sites.values()):
            self._follower.caught_up = False  # the lines wait on disk, where memory could not hold their sessions
            self._record([])
            return False
        deadline = time.monotonic() + _TURN
        for batch, clock in self._follower.poll():
            self._record(self._engine.feed(batch, clock))
            if time.monotonic() > deadline or "sessions" in self._troubles:
                return True
        return False

    def _record(self, closed: list[Trails]) -> None:
        site = self._engine.home
        # While catching up, a session is written with the model of its own time, not of some days before.
        if self._run.session_file and any(closed) and not (site.profiles.model and self._follower.caught_up):
            self._background.collect(wait=True)
            self._engine.learn()
        self._attempt("sessions", lambda: self._run.record(closed))

    def _close_sessions(self) -> None:
        stream, caught_up = self._engine.stream, self._follower.caught_up
        if stream.sessionizer.unswept:
            # Where it is cheap, the status never shows lines whose sessions are not counted yet.
            self._sweeping.run(self._sweep, now=caught_up and len(stream.sessionizer.piles[0]) < _FEW_HITS)
        elif caught_up and (stream.sessionizer.open or len(stream.framer.waiting)):
            self._ticking.run(self._sweep)

    def _sweep(self) -> None:
        now = self._follower.now(self._engine.stream.clock.reached) if self._follower.caught_up else NO_TIME
        self._record([self._engine.sweep(now)])

    def _start_work(self) -> None:
        engine, caught_up = self._engine, self._follower.caught_up
        for site in engine.sites.values():
            if request := site.due_fit(engine.names, engine.settings):
                self._start(partial(fit, request), partial(site.adopt, was_due=True))
                return
        if not self._requests.empty():
            self._serve(*self._requests.get())
        elif caught_up and not self._has_caught_up:
            self._has_caught_up = True
            self._publish(Occasion.NEW_LINES if engine.tally.read > self._started_with else Occasion.PASSING)
        elif caught_up and self._progress().fits != self._published.fits:
            self._publish(Occasion.PASSING)  # a new model may give new ids, which the sessions file already uses
        elif self._publishing.is_due and (self._progress() != self._published or self._is_model_old()):
            self._publish(Occasion.IDLE if caught_up else Occasion.PASSING)

    def _is_model_old(self) -> bool:
        engine, now = self._engine, self._engine.stream.clock.latest
        return self._follower.caught_up and any(
            engine.sites[key].wants_fit(own.totals.teaching, now, engine.settings)
            for key, own in self._run.publication.sites.items()
        )

    def _start(self, work: Callable[[], Any], adopt: Callable[[Any], None]) -> None:
        began_with = [(site, site.profiles) for site in self._engine.sites.values()]

        def finish(result: Any) -> None:
            # Unless a wrong clock has been put right meanwhile.
            if all(site.profiles is profiles for site, profiles in began_with):
                adopt(result)
            if self._waiting:
                (change, reply), self._waiting = self._waiting, None
                self._save()
                self._show()
                try:
                    reply.set_result(self.answers.status(change.site))
                except StreamgenError as error:  # a small host may have dropped out of the list of sites
                    reply.set_exception(error)

        self._background.start(work, finish)

    def _publish(self, occasion: Occasion, only: str | None = None) -> None:
        self._sweep()
        self._engine.forget_old()
        progress = self._progress()
        began = time.monotonic()

        def adopt(publication: Publication) -> None:
            self._run.adopt(publication)
            self._published, self._saved = progress._replace(fits=self._progress().fits), None
            self._publishing.rest_after(began)

        self._start(partial(publish, self._engine.copy(), occasion, whole=False, only=only), adopt)

    def _serve(self, change: Change, reply: Reply) -> None:
        if reply.set_running_or_notify_cancel():
            try:
                self._publish(*self._run.begin(change))
                self._waiting = change, reply
            except StreamgenError as error:
                reply.set_exception(error)
        self._wake.set()  # others may be waiting

    def _keep_safe(self) -> None:
        if self._run.lock:
            self._run.lock.check()
        self._show()
        if self._follower.sighted or self._progress() != self._saved or "checkpoint" in self._troubles:
            self._saving.run(self._save, now=self._follower.sighted)
            self._show()

    def _save(self) -> None:
        if self._engine.stream.sessionizer.unswept:
            self._sweep()
        self._follower.sighted = False
        self._saved = self._progress()
        self._attempt("checkpoint", self._run.save)
        give_back_holes()

    def _attempt(self, task: str, work: Callable[[], None]) -> None:
        """A full disk is no reason to stop answering."""
        try:
            work()
            self._troubles.pop(task, None)
        except (OSError, StreamgenError) as error:
            trouble = str(unwritable(self._run.settings.sessions, error) if isinstance(error, OSError) else error)
            if self._troubles.get(task) != trouble:
                logging.getLogger("streamgen").warning(trouble)
            self._troubles[task] = trouble

    def _show(self) -> None:
        warnings = [*self._follower.warnings(), *self._troubles.values()]
        self.answers = self._run.answers({"daemon": True, "files": self._follower.files(), "warnings": warnings})
