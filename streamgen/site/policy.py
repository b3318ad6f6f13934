"""When to fit. Every way of running asks this, and has no rule of its own."""

from enum import Enum, auto

import msgspec
import numpy as np

from streamgen.arrays import lengths_of
from streamgen.model.visits import Visits
from streamgen.profiles.classifier import Classifier
from streamgen.profiles.drift import FEWEST_IN_A_FRAME, SESSIONS_A_FRAME, DriftWatch
from streamgen.profiles.identities import Profiles
from streamgen.records.hits import NO_TIME
from streamgen.records.names import NameLookup
from streamgen.settings import FEWEST_SESSIONS, Settings, seconds
from streamgen.site.recent import RecentSample
from streamgen.site.reservoir import FrameSummary
from streamgen.text import HOUR

_FOLLOW_UPS = 2  # fits after one that drift caused, since the first may come before the evidence is in
_NEW_PART = 5  # a periodic fit waits until one in so many of its sessions is new
# While old lines are read, a periodic fit that nothing has called for is of use to nobody. Such fits
# come at so many times `refit_every`, and as often as that says again after any change.
_MOST_PATIENCE = 8
# A real site can drift in every frame. So after a fit that drift caused, the schedule rests, and then fits once for
# all that has happened. A daemon that has caught up has time to spare, and does not wait for that.
_REST = 12 * HOUR
_BUSY_FRAMES_APART = 3  # that are tried for the slower signs of drift, which are costly to look for
_OVERDUE = 1.2  # times `refit_every`; until then a periodic fit may still come


class Occasion(Enum):
    """Why answers are being brought up to date."""

    READING_ONLY = auto()  # the state will not be saved, so a new model would be lost
    PASSING = auto()  # reading goes on
    IDLE = auto()  # the daemon has time to spare
    NEW_LINES = auto()  # a replay has ended, or the daemon has first caught up, and there were new lines
    ASKED = auto()  # for a fit
    ASKED_AFRESH = auto()  # for one that starts from nothing


def _wants_every_model(settings: Settings) -> bool:
    """Sessions are written with the model of the moment, and a short half-life forgets what no fit has seen."""
    return bool(settings.sessions) or "refit_every" in settings.chosen or settings.half_life not in ("auto", "none")


class RefitPolicy(msgspec.Struct):
    """The schedule ignores the fits that answers cause, so that stopping and carrying on does not shift it."""

    is_due: bool = False
    due_from: int = NO_TIME  # the frame of the last scheduled fit
    due_after: int = 0  # and the sessions that had taught by then
    follow_ups: int = 0  # fits that drift still calls for
    patience: int = _MOST_PATIENCE
    fitted_after: int = 0  # the sessions that had taught by the last fit of any kind
    settings_changed: bool = False  # since then
    starts_afresh: bool = False  # the next fit, as the old profiles were drawn by other rules
    watch: DriftWatch = msgspec.field(default_factory=DriftWatch)

    def see_frame(
        self, frame: FrameSummary, sample: RecentSample, profiles: Profiles, names: NameLookup, settings: Settings
    ) -> None:
        """The sample must have taken the frame."""
        new = sample.taught - self.due_after
        if _wants_every_model(settings):
            patience = 1
            has_doubled = new >= max(self.due_after, FEWEST_SESSIONS)
            warming = self.due_after < settings.sample_size and has_doubled
        else:
            patience = self.patience if profiles.model else 1  # without a model, no drift can be seen
            warming = self.due_after < settings.sample_size <= sample.taught
        self.due_from = frame.end if self.due_from == NO_TIME else self.due_from
        enough = new >= max(FEWEST_SESSIONS, min(sample.taught, settings.sample_size) * min(patience, 2) // _NEW_PART)
        periodic = enough and abs(frame.end - self.due_from) >= patience * seconds(settings.refit_every)
        is_backfill = frame.end < sample.now
        drifted = not is_backfill and self._has_drifted(frame, profiles, names, settings)
        is_following = self.follow_ups > 0
        may_rest = self.patience == 1 and not _wants_every_model(settings)
        if may_rest and abs(frame.end - self.due_from) < _REST and not (warming or periodic):
            self.follow_ups = max(self.follow_ups, drifted)
            return
        if is_following:
            self.follow_ups = 0 if may_rest else self.follow_ups - 1  # after a rest, all the evidence is in
        elif drifted and not warming:
            self.follow_ups = _FOLLOW_UPS
        if drifted or periodic:
            self.patience = 1 if drifted else min(2 * self.patience, _MOST_PATIENCE)
        if warming or periodic or drifted or is_following:
            self.is_due, self.due_from, self.due_after = True, frame.end, sample.taught

    def _has_drifted(self, frame: FrameSummary, profiles: Profiles, names: NameLookup, settings: Settings) -> bool:
        if not profiles.model or not frame.teaching.seen:
            return False
        is_busy = frame.teaching.seen >= SESSIONS_A_FRAME // 2
        only_surges = is_busy and frame.end // seconds(settings.frame) % _BUSY_FRAMES_APART != 0
        # Most pages are viewed once or twice in a frame. That is no surge, so their names need not be looked up.
        least_views = FEWEST_IN_A_FRAME if only_surges else 1
        visits = Visits.of_sessions(frame.some(SESSIONS_A_FRAME), names, least_views=least_views)
        classifier = Classifier.of_names(profiles)
        visits = classifier.for_the_model(classifier.spelled(visits))
        if not only_surges and not (lengths := lengths_of(visits.offsets)).all():
            visits = visits.take(np.flatnonzero(lengths))
        return self.watch.drifted(visits, profiles.model, only_surges=only_surges)

    def wants_fit_for(self, occasion: Occasion, taught: int, profiles: Profiles, now: int, settings: Settings) -> bool:
        """`taught` includes the sessions that are still open."""
        if occasion is Occasion.READING_ONLY:
            return False
        if self.settings_changed or occasion not in (Occasion.PASSING, Occasion.IDLE):
            return True
        has_doubled = taught >= max(2 * self.fitted_after, FEWEST_SESSIONS)
        if has_doubled and profiles.fitted_on < settings.sample_size:
            return True
        oldest = seconds(settings.frame) if self.follow_ups else _OVERDUE * seconds(settings.refit_every)
        is_old = bool(profiles.model) and now - profiles.fitted_at >= oldest
        return occasion is Occasion.IDLE and is_old and taught > self.fitted_after
