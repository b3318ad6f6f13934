"""Which referring hosts are the site itself. Most logs do not say."""

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.machine import assume, unsigned
from streamgen.records.flags import IS_OWN_REFERRER
from streamgen.records.hits import HIT_WIDTH, Hits
from streamgen.records.trails import Trails
from streamgen.sessions.counts import Counts, row_for

# Requests that a host referred; those that were not the first of their trail; and those that prove it is this site,
# since they name the very page that the visitor had just asked for, or the host that the log says they went to.
EVERY, LATER, PROOFS = range(3)
COLUMNS = 3

_USUAL_HOSTS = 250  # in a frame
_LEAST_PROVEN = 0.1  # of a host's requests
_LEAST_OF_THE_LATER = 0.1  # of all hosts' later requests
_FLAGS, _NAME, _SOURCE, _HOST, _REFERRER = (
    column.index for column in (Hits.flags, Hits.name, Hits.source, Hits.host, Hits.referrer)
)


@inlined
def _count(index: Array, counts: Array, host: int, is_later: bool, is_proof: bool) -> None:
    assume(counts.shape[1] == COLUMNS)
    row = unsigned(row_for(index, host))
    counts[row, EVERY] += 1
    counts[row, LATER] += is_later
    counts[row, PROOFS] += is_proof


@kernel
def _count_hosts(offsets: Array, hits: Array, index: Array, counts: Array) -> None:
    assume(hits.shape[1] == HIT_WIDTH)
    for trail in range(len(offsets) - 1):
        first = offsets[trail]
        assume(first >= 0)
        for row in range(first, offsets[trail + 1]):
            source, host = hits[row, _SOURCE], hits[row, _HOST]
            if source != 0:
                # A search engine's bare referrer names `/` each time, so the host and the URL must be new.
                follows = row > first and hits[row, _REFERRER] == hits[row - 1, _NAME] != 0
                is_proof = follows and source != hits[row - 1, _SOURCE] and not hits[row, _FLAGS] & IS_OWN_REFERRER
                _count(index, counts, source, row > first, is_proof)
            if host != 0:
                _count(index, counts, host, True, True)


def evidence(trails: Trails) -> Counts:
    return Counts.counted(_USUAL_HOSTS, COLUMNS, _count_hosts, trails.offsets, trails.hits.rows)


def own_hosts(hosts: Counts) -> Counts:
    """Where referrers have no paths, it is a host that refers mostly later requests."""
    keys, counts = hosts.items()
    every, later, proofs = counts.T
    is_own = proofs >= _LEAST_PROVEN * every
    refers_later = (2 * later >= every) & (later >= _LEAST_OF_THE_LATER * later.sum())
    # An app makes many requests for each one that proves its host.
    is_own |= refers_later & (proofs >= _LEAST_PROVEN * proofs.sum()) if is_own.any() else refers_later
    return Counts.listed(keys[is_own], counts[is_own])
