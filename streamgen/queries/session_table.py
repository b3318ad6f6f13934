"""Sessions with what is derived from them: their pages by name, their profiles, their segments and their steps."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from streamgen.arrays import Array, factorized, owners_of
from streamgen.model.visits import Visits
from streamgen.pages.steps import Matcher, Step, is_kept_for_a_goal
from streamgen.profiles.classifier import Classifier
from streamgen.queries.segments import Segment, segments_of
from streamgen.records.flags import HAS_REFERRER
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions
from streamgen.settings import Settings


class SessionTable:
    def __init__(
        self,
        sessions: Sessions,
        names: NameLookup,
        settings: Settings,
        classifier: Classifier,
        *,
        has_seen_referrers: bool = False,
    ) -> None:
        self.sessions, self.names, self.settings, self.classifier = sessions, names, settings, classifier
        self.written = classifier.spelled(Visits.of_sessions(sessions, names))  # in the visitors' own languages
        self.any_referrer = has_seen_referrers or bool(sessions.having(HAS_REFERRER).any())  # a part inherits it

    def __len__(self) -> int:
        return len(self.sessions)

    def take(self, rows: Array) -> Self:
        part = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(part, name)
        part.sessions, part.written = self.sessions.take(rows), self.written.take(rows)
        return part

    @cached_property
    def starts(self) -> Array:
        return self.sessions.starts

    @cached_property
    def segments(self) -> dict[str, Segment]:
        translations = self.classifier.translations
        return segments_of(self.sessions, self.written, self.names, translations, any_referrer=self.any_referrer)

    def matcher(self, pattern: str) -> Matcher:
        return self.classifier.matcher([pattern], self.settings)

    def views_matching(self, matches: Matcher) -> Array:
        chosen: Array = np.array([bool(matches(url)) for url in self.written.urls], np.bool_)[self.written.pages]
        return chosen

    @cached_property
    def _actions(self) -> tuple[list[str], Array]:
        ids, codes = factorized(self.sessions.actions.names)
        return self.names(ids.tolist()), codes

    @cached_property
    def is_kept_for_a_goal(self) -> Array:
        """By action: whether it was stored only because a goal named it."""
        actions, codes = self._actions
        is_kept: Array = np.array(list(map(is_kept_for_a_goal, actions)), np.bool_)[codes]
        return is_kept

    def steps_taking(self, step: Step) -> tuple[Array, Array]:
        """The positions of the views, and of the actions, that are this step."""
        matches, (actions, codes) = self.matcher(step.pattern), self._actions
        is_taken = np.array([step.takes_action(action, matches) for action in actions], np.bool_)
        views = np.flatnonzero(self.views_matching(matches)) if step.takes_stored_views else np.empty(0, np.int64)
        return views, np.flatnonzero(is_taken[codes])

    def reaching(self, step: Step, *, without_goals: bool = False) -> Array:
        """Which sessions took the step. With `without_goals`, only what is stored in any case counts."""
        reached, (viewed, done) = np.zeros(len(self), np.bool_), self.steps_taking(step)
        done = done[~self.is_kept_for_a_goal[done]] if without_goals else done
        for steps, taken in (self.sessions.views, viewed), (self.sessions.actions, done):
            reached[owners_of(steps.offsets)[taken]] = True
        return reached
