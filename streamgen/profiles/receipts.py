"""The pages that answer a form, as a thank-you page does. Their traffic shows them in any language."""

import re

import numpy as np

from streamgen.arrays import Array, factorized, owners_of
from streamgen.model.visits import Visits
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions

_FORM_THAT_REDIRECTS = re.compile(r"POST .* 30[1-3]")
_REDIRECT_TAKES = 2  # seconds, at most
_MOSTLY, _FEWEST_ANSWERS = 0.8, 2
_TIME_BITS = 40  # a session's number goes above them, so that one search serves all sessions


def _moments(offsets: Array, times: Array) -> Array:
    moments: Array = (owners_of(offsets).astype(np.int64) << _TIME_BITS) + times
    return moments


def _is_new_to_its_session(visits: Visits) -> Array:
    """By view, but for the entry. A form may also lead back to where it was, as one that fills a cart does."""
    is_new = np.zeros(len(visits.pages), np.bool_)
    codes = owners_of(visits.offsets).astype(np.int64) * len(visits.urls) + visits.pages
    is_new[np.unique(codes, return_index=True)[1]] = True
    is_new[visits.offsets[:-1]] = False
    return is_new


def answers_to_forms(visits: Visits, sessions: Sessions, names: NameLookup) -> Array:
    """By page: whether a form mostly leads there, and little else does. `visits` are those of the `sessions`."""
    is_answer = np.zeros(len(visits.urls), np.bool_)
    ids, forms = factorized(sessions.actions.names)
    redirects = np.array([bool(_FORM_THAT_REDIRECTS.fullmatch(name)) for name in names(ids.tolist())], np.bool_)[forms]
    if not redirects.any():
        return is_answer
    forms, sent_at = forms[redirects], _moments(sessions.actions.offsets, sessions.actions.times)[redirects]
    seen_at = _moments(visits.offsets, visits.times)
    # The last view of that moment, since the form's own page may have been opened just before.
    views = (seen_at.searchsorted(sent_at + _REDIRECT_TAKES, "right") - 1).clip(min=0)
    follows = (seen_at[views] >= sent_at) & _is_new_to_its_session(visits)[views]
    forms, pages = forms[follows], visits.pages[views[follows]]
    # A call that every page makes as it opens seems to lead to each of them.
    _, pair_of, times_paired = np.unique(np.array([forms, pages]), axis=1, return_inverse=True, return_counts=True)
    is_its_own = times_paired[pair_of.ravel()] >= _MOSTLY * np.bincount(forms)[forms]
    answered = np.bincount(pages[is_its_own], minlength=len(visits.urls))
    is_answer |= answered >= np.maximum(_MOSTLY * visits.sessions_of_pages, _FEWEST_ANSWERS)
    return is_answer
