"""Each session's channel, source, campaign, device, country and language."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array, factorized, largest, numbered
from streamgen.model.visits import Visits
from streamgen.pages.channels import Origin, origin_of
from streamgen.pages.languages import language_of
from streamgen.profiles.hiding import OTHER, are_several, lots_of
from streamgen.records.flags import EMPTY_AGENT, EMPTY_REFERRER, HAS_AGENT, HAS_REFERRER
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions
from streamgen.records.traits import DEVICES, country_name
from streamgen.text import SHARE_DIGITS

DEFAULT_LANGUAGE = "default"  # of pages with no prefix, on a site where others have one
_LISTED = 10


class Segment(NamedTuple):
    codes: Array  # of each session, as a position in `names`
    names: list[str]  # an empty one is unknown

    @classmethod
    def of(cls, codes: Array, names: list[str]) -> "Segment":
        """The names may repeat."""
        position = {name: code for code, name in enumerate(sorted(set(names)))}
        return cls(np.array([position[name] for name in names], np.int32)[codes], list(position))

    def matching(self, test: Callable[[str], object]) -> Array:
        matches: Array = np.array([bool(test(name)) for name in self.names], np.bool_)[self.codes]
        return matches

    def fit_to_show(self, lots: Array) -> "Segment":
        is_shown = are_several(lots_of(self.codes, lots, len(self.names))).tolist()
        names = [name if shown or not name else OTHER for name, shown in zip(self.names, is_shown, strict=True)]
        return Segment.of(self.codes, names)

    def shares(self, rows: Array, weights: Array) -> dict[str, float]:
        """Of the commonest known values among some sessions, which have these weights."""
        shares = np.bincount(self.codes.take(rows), weights, len(self.names)) / max(weights.sum(), 1e-9)
        is_known = np.array(list(map(bool, self.names)), np.bool_)
        return {
            self.names[code]: round(float(shares[code]), SHARE_DIGITS) for code in largest(shares * is_known, _LISTED)
        }


def _names_of(ids: Array, names: NameLookup) -> tuple[list[str], Array]:
    distinct, codes = factorized(ids)
    known = dict(zip(distinct[distinct != 0].tolist(), names(distinct[distinct != 0].tolist()), strict=True))
    return [known.get(identity, "") for identity in distinct.tolist()], codes


def has_blank_agent(sessions: Sessions) -> Array:
    """Every browser sends one. So of a person's session, this shows that the server did not log what was sent."""
    is_blank: Array = sessions.having(EMPTY_AGENT) & ~sessions.having(HAS_AGENT)
    return is_blank


def segments_of(
    sessions: Sessions, visits: Visits, names: NameLookup, translations: dict[str, str], *, any_referrer: bool
) -> dict[str, Segment]:
    """`visits` has the pages as they were asked for, with their languages.

    `any_referrer` says whether any has one, among all the sessions that these were taken from.
    """
    facts = sessions.facts
    (hosts, host_codes), (tags, tag_codes) = _names_of(facts.source, names), _names_of(facts.tag, names)
    # A format without referrers does not show that a session had none. Nor does a server that blanks the headers.
    sent_none = sessions.having(EMPTY_REFERRER) & (any_referrer | ~has_blank_agent(sessions))
    is_known = sent_none | sessions.having(HAS_REFERRER) | (facts.tag != 0) | (facts.source != 0)
    coded = np.where(is_known, 1 + host_codes.astype(np.int64) * len(tags) + tag_codes, 0)
    pairs, pair_codes = numbered(coded)
    origins = [
        origin_of(hosts[pair // len(tags)], tags[pair % len(tags)]) if pair >= 0 else Origin("")
        for pair in (pairs - 1).tolist()
    ]
    countries, country_codes = numbered(facts.country)
    entries, entry_codes = numbered(visits.entry_pages)
    languages = [language_of(visits.urls[page], translations) for page in entries.tolist()]
    if any(languages):
        languages = [language or DEFAULT_LANGUAGE for language in languages]
    return {
        **{key: Segment.of(pair_codes, [getattr(origin, key) for origin in origins]) for key in Origin._fields},
        "device": Segment.of(facts.device, list(DEVICES)),
        "country": Segment.of(country_codes, list(map(country_name, countries.tolist()))),
        "language": Segment.of(entry_codes, languages),
    }
