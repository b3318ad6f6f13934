"""One page: who reads it, and what comes before and after."""

import numpy as np

from streamgen.arrays import Array, largest, owners_of
from streamgen.pages.languages import translated
from streamgen.pages.masking import with_id_patterns
from streamgen.pages.naming import Namer, on_its_host, with_home
from streamgen.pages.spelling import spelled
from streamgen.profiles.labelled import hosts_of
from streamgen.queries.goals import Goal
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.text import SHARE_DIGITS, printable

_NEIGHBOURS = 10
_ANY_ID = "123456"


def _name_of(url: str, selected: Selected) -> str:
    """Where the site has no such host, or the log names none, the path alone decides."""
    if "{id}" in url:
        return with_id_patterns(_name_of(url.replace("{id}", _ANY_ID), selected))
    known = set(selected.whole.written.urls)
    if url in known:  # as an answer has shown it, which need not be a URL's spelling
        return url
    name = Namer(selected.settings).asked(url)
    if url.startswith("/"):
        name = on_its_host(name, hosts_of(selected.whole.written), known)
    names = [spelled(own, selected.classifier.spellings) for own in (name, name[name.find("/") :])]
    return next((own for own in names if own in known), names[-1])


def _host_warnings(url: str, name: str, selected: Selected) -> list[str]:
    """If the answer is not about the URL's host. That may be another site, or a name that the log does not show."""
    host = Namer(selected.settings).asked(url).partition("/")[0]
    if not host or not name.startswith("/"):
        return []
    return [f"No such page of {printable(host)} is known, so this is about the same path on {selected.snapshot.site}."]


def _versions(selected: Selected, is_it: Array) -> list[Json]:
    """The sessions of each language's own page, if the chosen views are of several."""
    written = selected.written
    pages = np.unique(written.pages[is_it])
    sessions = (selected.weights @ written.seen)[pages]
    return [
        {"url": selected.sample.shown(written.urls[pages[n]]), "sessions": round(sessions[n])}
        for n in (largest(sessions, len(pages)).tolist() if len(pages) > 1 else ())
    ]


def page(selected: Selected, url: str, goals: list[Goal]) -> Json:
    """A page in the main language includes its translations."""
    name, translations = _name_of(url, selected), selected.classifier.translations

    def is_named(own: str) -> bool:
        own = with_id_patterns(own) if "{id}" in name else own
        return name in (own, translations and translated(own, translations))

    is_it = selected.views_matching(is_named)
    offsets = selected.written.offsets
    owners, is_reader = owners_of(offsets), np.zeros(len(selected), np.bool_)
    is_reader[owners[is_it]] = True
    shown = with_home(name, selected.sample.read.shown_home) if len(selected) else name
    answer: Json = {"url": shown, **selected.counted(is_reader), "views": round(selected.weights[owners[is_it]].sum())}
    readers = max(float(selected.weights @ is_reader), 1e-9)

    def of_readers(chosen: Array) -> float:
        return round(float(selected.weights @ chosen) / readers, SHARE_DIGITS)

    def neighbours(own: Array, other: Array) -> list[Json]:
        """The pages at the views `other`, where those at `own` are this page. Each counts once a session."""
        moves = np.flatnonzero((owners[own] == owners[other]) & is_it[own] & ~is_it[other])
        if not len(moves):
            return []
        visits = selected.sample.visits
        sessions, pages = np.unique(np.array([owners[own[moves]], visits.pages[other[moves]]]), axis=1)
        shares = np.bincount(pages, selected.weights[sessions]) / readers
        return [
            {"url": selected.sample.shown(visits.urls[n]), "share": round(float(shares[n]), SHARE_DIGITS)}
            for n in largest(shares, _NEIGHBOURS).tolist()
        ]

    shares, keys = selected.by_profile(is_reader) / readers, selected.keys
    profiles = {keys[label]: round(float(shares[label]), SHARE_DIGITS) for label in largest(shares, len(keys)).tolist()}
    earlier = np.arange(len(owners) - 1)
    return answer | {
        "share": selected.share(is_reader) if len(selected) else 0.0,
        "entries": of_readers(is_it[offsets[:-1]]),
        "exits": of_readers(is_it[offsets[1:] - 1]),
        "translations": _versions(selected, is_it) if translations and "{id}" not in name else [],
        "one_page": of_readers(is_reader & selected.sessions.bounced),
        "profiles": profiles,
        "labels": selected.snapshot.labels(profiles),
        "before": neighbours(earlier + 1, earlier),
        "after": neighbours(earlier, earlier + 1),
        "segments": selected.segment_shares(is_reader),
        "goals": [goal.conversion(is_reader) for goal in goals],
        "losses": _host_warnings(url, name, selected),
    }
