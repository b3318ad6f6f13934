"""Whose row it is, where a table has several ids, and some name nobody."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from streamgen.arrays import Array
from streamgen.sources.nesting import Arrow
from streamgen.tables.lookup import clear_any, hashes_of, mixed
from streamgen.tables.roles import NO_ID

_NO_NUMBER = re.compile(r"[^1-9]+")  # zeros, or a word
_ZEROS = re.compile(r"[0-]+")  # 0, or the nil UUID
_FEWEST_GUESTS = 20
_TIMES_THE_NEXT = 5


def id_of_guests(visitors: list[str], sessions: list[str] | None) -> str:
    """The value that a sample gives to all who have not logged in, if any: it has far more sessions than a person.

    Without session ids only zeros are suspected, since one person may well have most of the rows.
    """
    owners = [visitor for visitor, _ in set(zip(visitors, sessions, strict=True))] if sessions else visitors
    (commonest, count), (_, next_count), *_ = [*Counter(filter(None, owners)).most_common(2), ("", 0), ("", 0)]
    is_suspect = (_NO_NUMBER if sessions else _ZEROS).fullmatch(commonest)
    return commonest if is_suspect and count >= max(_FEWEST_GUESTS, _TIMES_THE_NEXT * next_count) else ""


def first_id(columns: list[Arrow], rows: int) -> Array:
    """A hash of the first id that each row has, or 0."""
    found = np.zeros(rows, np.int64)
    for place, column in enumerate(columns):
        hashes = hashes_of(column)
        clear_any(hashes, hashes_of(pa.array(NO_ID)))
        found = np.where(found, found, hashes) if place else hashes
        if found.all():
            break
    return found


def by_address(address: Arrow, agent: Arrow | None) -> Array:
    """A hash for each row, as in a log; or 0."""
    addresses = hashes_of(address)
    hashes: Array = mixed(addresses, 0 if agent is None else hashes_of(agent)) * (addresses != 0)
    return hashes


class Logins:
    """The visitor of each session, so that the rows from before a login stay with those after it.

    Each of the `parts` has columns of the sessions' hashes, the visitors' hashes and the clients' places.
    """

    def __init__(self, parts: list[Array]) -> None:
        logins = np.concatenate([np.empty((3, 0), np.int64), *parts], axis=1)
        logins = logins[:, logins[0].argsort(kind="stable")]
        sessions, visitors, _ = logins
        # An id that several visitors have is only a session's number, and tells nobody.
        shared = sessions[1:][(sessions[1:] == sessions[:-1]) & (visitors[1:] != visitors[:-1])]
        self._sessions, self._visitors, self._clients = logins[:, ~np.isin(sessions, shared)]

    @staticmethod
    def part(sessions: Array, visitors: Array, clients: Array) -> Array:
        """One column for each pair of a session and a visitor in these rows."""
        rows = np.flatnonzero((sessions != 0) & (visitors != 0))
        firsts = np.unique(mixed(sessions[rows], visitors[rows]), return_index=True)[1]
        return np.stack([sessions, visitors, clients])[:, rows[firsts]]

    def fill_in(self, sessions: Array, visitors: Array, clients: Array) -> None:
        """Gives the rows that have no visitor their session's, and its client."""
        if not len(self._sessions):
            return
        rows = np.flatnonzero(visitors == 0)
        places = self._sessions.searchsorted(sessions[rows]).clip(max=len(self._sessions) - 1)
        is_known = self._sessions[places] == sessions[rows]
        rows, places = rows[is_known], places[is_known]
        visitors[rows], clients[rows] = self._visitors[places], self._clients[places]
