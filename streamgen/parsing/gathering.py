"""The kernels that apply the judgements to every line, and write the hits."""

from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.machine import assume, prefetch, unsigned
from streamgen.parsing import fields, values
from streamgen.parsing.clients import client_traits
from streamgen.parsing.fields import SPANS_BYTES
from streamgen.prefetching import AHEAD, coming
from streamgen.records import flags, hits
from streamgen.records.crawls import CHANCES, Requests
from streamgen.records.hits import HIT_BYTES, HIT_WIDTH, Hits
from streamgen.searching import hash_bytes, mix
from streamgen.sessions.cutting import absorb_signal
from streamgen.sessions.introducing import with_address
from streamgen.text import DAY

# The columns of the judgements of a target, a referrer and an agent. Those of the others have one.
TARGET_OUTCOME, TARGET_SIGNALS, TARGET_PAGE, TARGET_LEADS_TO, TARGET_HOST, TARGET_SITE, TARGET_FAMILIES = range(7)
REFERRER_SOURCE, REFERRER_PAGE, REFERRER_SIGNALS, REFERRER_TRAITS = range(4)
AGENT_ROBOT, AGENT_ID, AGENT_TRAITS, AGENT_IS_IGNORED = range(4)  # a declared robot's agent has a name
TARGET_COLUMNS, REFERRER_COLUMNS, AGENT_COLUMNS = 7, 4, 4

_RECENT_VISITORS = 1024
_OF_ACTIONS = flags.REACHES_GOAL | flags.REDIRECTS
_TARGET_BYTES, _ADDRESS_BYTES = 8 * TARGET_COLUMNS, 32
_NO_CONTENT, _PARTIAL, _NOT_MODIFIED = 204, 206, 304
_VISITOR, _TIME, _DUE, _FLAGS = (column.index for column in (Hits.visitor, Hits.time, Hits.due, Hits.flags))
_FAMILIES, _NAME, _LEADS_TO = (column.index for column in (Hits.families, Hits.name, Hits.leads_to))
_REFERRER, _SOURCE, _HOST, _CLIENT = (column.index for column in (Hits.referrer, Hits.source, Hits.host, Hits.client))
_TRAITS, _TAG = Hits.traits.index, Hits.tag.index
_CRAWL_WIDTH = Requests.WIDTH
_CRAWL_DAY, _CRAWL_HASH, _CRAWL_SITE, _CRAWL_AGENT, _CRAWL_PAGE = (
    column.index for column in (Requests.day, Requests.hash, Requests.site, Requests.agent, Requests.page)
)


class Judged(NamedTuple):
    """A table of judgements, and each line's entry in it."""

    table: Array
    entries: Array


@inlined
def _visitor(who: int, agent: int, site: int) -> int:
    return mix(who, agent ^ site) | 1


@inlined
def _browser(quirks: int, agent: Array) -> int:
    """What tells the visitors of one address apart. A visitor with a name needs nothing."""
    return 0 if quirks & values.NAMED_VISITOR else int(agent[AGENT_ID])


@kernel
def visitor_key(who: int, agent: int, site: int) -> int:
    return _visitor(who, agent, site)


@inlined
def _is_answered(code: int) -> bool:
    return (200 <= code < 300 and code != _NO_CONTENT) or code == _NOT_MODIFIED


@inlined
def _may_be_named(code: int, traits: int) -> bool:
    """Whether a URL that was not served may yet be a referrer. Scripts that follow redirects name each one."""
    return code >= 400 or (code >= 300 and traits & flags.FOLLOWS_LINKS != 0)


@inlined
def _hash_field(text: Array, spans: Array, row: int, role: int, seed: int) -> int:
    return hash_bytes(text, max(int(spans[row, role, 0]), 0), max(int(spans[row, role, 1]), 0), seed)


@kernel
def decide(
    columns: Array, outcomes: Array, targets: Array, target_of: Array, agents: Array, agent_of: Array, period: Array
) -> None:
    """Gives each line that was read its outcome, and takes away the referrer of one that is of no further use."""
    assume(targets.shape[1] == TARGET_COLUMNS and agents.shape[1] == AGENT_COLUMNS)
    since, until = period[0], period[1]
    for row in range(len(outcomes)):
        prefetch(targets, coming(target_of, row, AHEAD), 1)
        if outcomes[row] != hits.VIEW:
            continue
        kind, agent = targets[unsigned(target_of[row]), TARGET_OUTCOME], unsigned(agent_of[row])
        is_in_period, is_robot = since <= columns[values.TIME, row] < until, agents[agent, AGENT_ROBOT] != 0
        if kind == hits.FILTER or not is_in_period or agents[agent, AGENT_IS_IGNORED]:
            # The request for a page that is left out still shows where its visitor is, or has come from.
            is_left_out = targets[unsigned(target_of[row]), TARGET_SIGNALS] & flags.IS_LEFT_OUT != 0
            outcomes[row] = hits.FILTER
            columns[values.REFERRER_KEY, row] *= is_left_out and is_in_period and not is_robot
            continue
        if columns[values.VERB, row] != values.GET:
            kind = hits.METHOD
        elif not _is_answered(columns[values.CODE, row]):
            kind = hits.STATUS
        # Robots' lines lie among people's at random, so they get arithmetic and no branch.
        outcomes[row] = kind + is_robot * (hits.BOT - kind)
        columns[values.REFERRER_KEY, row] &= is_robot - 1


@kernel
def find_headers(text: Array, spans: Array, columns: Array, outcomes: Array, rows: Array, keys: Array) -> int:
    """Lists the rows whose logged headers may matter, each with a key for those. Returns their count."""
    assume(spans.shape[1] == fields.FIELDS and spans.shape[2] == 2)
    count = 0
    for row in range(len(outcomes)):
        if columns[values.QUIRKS, row] & values.HAS_HEADERS and outcomes[row] in (hits.VIEW, hits.SERVICE):
            key = 0
            for role in (fields.DESTINATION, fields.PURPOSE, fields.CONTENT_TYPE):
                key = _hash_field(text, spans, row, role, key ^ role)
            rows[count], keys[count] = row, key | 1
            count += 1
    return count


@kernel
def find_actions(
    text: Array,
    spans: Array,
    columns: Array,
    outcomes: Array,
    targets: Array,
    target_of: Array,
    rows: Array,
    keys: Array,
) -> int:
    """Lists the rows that may be actions, each with a key for its method, target and status. Returns their count."""
    count = 0
    for row in range(len(outcomes)):
        outcome = outcomes[row]
        if outcome == hits.VIEW or outcome == hits.BOT or outcome >= hits.CLOCK:
            continue
        code, is_get = columns[values.CODE, row], columns[values.VERB, row] == values.GET
        if is_get and not (targets[target_of[row], TARGET_SIGNALS] & flags.REACHES_GOAL and 200 <= code < 400):
            continue
        rows[count] = row
        keys[count] = _hash_field(text, spans, row, fields.METHOD, mix(columns[values.TARGET_KEY, row], code)) | 1
        count += 1
    return count


@inlined
def _signals(target_signals: int, outcome: int, code: int, verb: int) -> int:
    """What a target shows of its visitor, given how it was asked for and answered."""
    signals = target_signals if outcome == hits.VIEW else target_signals & ~(flags.READS_CONTENT | flags.IS_NAVIGATION)
    if code != 404:
        signals &= ~flags.PROBES
    if not 200 <= code < 400 or verb == values.OTHER:
        signals &= ~flags.REACHES_GOAL
    let_in = outcome == hits.VIEW and signals & (flags.AT_DOOR | flags.AT_FORM) == flags.AT_DOOR
    if verb == values.SUBMIT or let_in:
        signals |= flags.SUBMITS
    if code == _NOT_MODIFIED and outcome == hits.VIEW:
        signals |= flags.REVALIDATES
    return signals | (flags.IS_PARTIAL if code == _PARTIAL and outcome == hits.VIEW else 0)


@kernel
def set_aside(
    start: int,
    stop: int,
    columns: Array,
    outcomes: Array,
    targets: Array,
    target_of: Array,
    agents: Array,
    agent_of: Array,
    counts: Array,
    missing: Array,
    crawled: Array,
    others: Array,
) -> tuple[int, int]:
    """Counts outcomes, writes the missing pages and the robots' requests, and lists the rows of `others`.

    Returns how many are missing, and how many others there are.
    """
    assume(targets.shape[1] == TARGET_COLUMNS and agents.shape[1] == AGENT_COLUMNS and start >= 0)
    assume(crawled.shape[1] == _CRAWL_WIDTH)
    lost = robots = listed = 0
    for row in range(start, stop):
        outcome = outcomes[row]
        counts[outcome] += 1
        if outcome >= hits.CLOCK:
            continue
        code, target, agent = columns[values.CODE, row], unsigned(target_of[row]), unsigned(agent_of[row])
        if code == 404 or code == 410:
            # `/?author=9` can be missing while `/`, its name, is not.
            is_page = targets[target, TARGET_PAGE] and not columns[values.QUIRKS, row] & values.DROPPED_QUERY
            if is_page and columns[values.VERB, row] == values.GET:
                missing[lost, _TIME], missing[lost, _NAME] = columns[values.TIME, row], targets[target, TARGET_PAGE]
                missing[lost, _FLAGS] = targets[target, TARGET_SIGNALS]
                lost += 1
        crawled[unsigned(robots), _CRAWL_PAGE] = others[unsigned(listed)] = row
        robots += outcome == hits.BOT
        listed += agents[agent, AGENT_ROBOT] | agents[agent, AGENT_IS_IGNORED] == 0
    for index in range(robots):
        request = crawled[index]
        row = unsigned(request[_CRAWL_PAGE])
        time, target, name = columns[values.TIME, row], targets[target_of[row]], agents[agent_of[row], AGENT_ROBOT]
        is_served = columns[values.VERB, row] == values.GET and _is_answered(columns[values.CODE, row])
        page = target[TARGET_PAGE] if is_served else 0
        request[_CRAWL_DAY], request[_CRAWL_HASH] = time // DAY, mix(time, page ^ name) & (CHANCES - 1)
        request[_CRAWL_SITE], request[_CRAWL_AGENT], request[_CRAWL_PAGE] = target[TARGET_SITE], name, page
    return lost, listed


@kernel
def gather(
    listed: Array,
    text: Array,
    spans: Array,
    columns: Array,
    outcomes: Array,
    due: Array,
    targets: Array,
    target_of: Array,
    agents: Array,
    agent_of: Array,
    referrers: Array,
    referrer_of: Array,
    clients: Array,
    countries: Array,
    actions: Array,
    tags: Array,
    secret: int,
    recent: Array,
    rows: Array,
) -> int:
    """Writes the hits of the listed lines, and returns their count. It uses the list up."""
    assume(targets.shape[1] == TARGET_COLUMNS and agents.shape[1] == AGENT_COLUMNS and rows.shape[1] == HIT_WIDTH)
    assume(referrers.shape[1] == REFERRER_COLUMNS and spans.shape[1] == fields.FIELDS and spans.shape[2] == 2)
    written = 0
    for index in range(len(listed)):
        row = unsigned(listed[index])
        later = unsigned(coming(listed, index, AHEAD))
        prefetch(targets, target_of[later], _TARGET_BYTES)
        prefetch(referrers, referrer_of[later], 1)
        prefetch(rows, written + AHEAD, HIT_BYTES)
        target, referrer = targets[unsigned(target_of[row])], referrers[unsigned(referrer_of[row])]
        outcome, time, code = outcomes[row], columns[values.TIME, row], columns[values.CODE, row]
        traits, page = columns[values.TRAITS, row] | referrer[REFERRER_TRAITS], target[TARGET_PAGE]
        signals, name, leads_to = _signals(target[TARGET_SIGNALS], outcome, code, columns[values.VERB, row]), 0, 0
        if outcome == hits.VIEW or outcome == hits.SERVICE:
            name, leads_to = page, target[TARGET_LEADS_TO]
            if traits & flags.IS_GUESS and not page:
                traits &= ~(flags.IS_GUESS | flags.IS_EMBEDDED)  # its URL has said that it is data, and whose
            elif traits & flags.IS_GUESS and not leads_to:
                leads_to = page
            if leads_to and not referrer[REFERRER_PAGE]:
                leads_to = 0
            if signals & flags.IS_DOCUMENT and leads_to != referrer[REFERRER_PAGE]:
                leads_to = 0  # a document is a page's source only if that page asks for it
            signals |= traits if name or leads_to else 0
        elif outcome == hits.STATUS and page and traits & flags.HAS_AGENT and _may_be_named(code, traits):
            leads_to, signals = page, signals | flags.HAS_FAILED  # its error page will be a referrer, but is no view
            signals |= flags.REDIRECTS if code < 400 else 0
        if len(actions) and actions[row] and not columns[values.TRAITS, row] & flags.IS_PREFETCH:
            name, leads_to, signals = actions[row], 0, signals | flags.IS_ACTION | traits & _OF_ACTIONS
            signals |= flags.POSTS_BACK if outcome == hits.METHOD and 0 != page == referrer[REFERRER_PAGE] else 0
        is_signal = not name and not leads_to
        if is_signal:
            signals &= flags.OF_SESSIONS
            if not signals and not referrer[REFERRER_PAGE] and not target[TARGET_SIGNALS] & flags.IS_LEFT_OUT:
                continue
        signals |= referrer[REFERRER_SIGNALS] & ~(flags.STYLED_FROM_SEARCH * (signals & flags.LOADS_STYLE == 0))

        browser = _browser(columns[values.QUIRKS, row], agents[unsigned(agent_of[row])])
        visitor = _visitor(columns[values.WHO, row], browser, target[TARGET_SITE])
        if due[row] != time:
            visitor ^= hits.LATE_SALT
        source, referring_page = referrer[REFERRER_SOURCE], referrer[REFERRER_PAGE]
        if outcome == hits.STATUS and referring_page == page:
            referring_page = 0  # some robots give each URL as its own referrer
        if 0 != name == referring_page and not columns[values.QUIRKS, row] & values.HAS_QUERY:
            signals |= flags.IS_OWN_REFERRER
        # A page's assets come in the same second, and mostly say no more as rows of their own.
        slot = unsigned((visitor >> 8) & (_RECENT_VISITORS - 1))
        last = recent[slot]
        if is_signal and last >= 0:
            is_same_moment = rows[last, _VISITOR] == visitor and rows[last, _TIME] == time
            if is_same_moment and absorb_signal(rows, last, time, signals, referring_page, source):
                continue
        recent[slot], listed[unsigned(written)], hit = written, row, rows[unsigned(written)]
        hit[_VISITOR], hit[_TIME], hit[_DUE], hit[_FLAGS] = visitor, time, due[row], signals
        hit[_FAMILIES], hit[_NAME], hit[_LEADS_TO] = target[TARGET_FAMILIES], name, leads_to
        hit[_REFERRER], hit[_SOURCE], hit[_HOST] = referring_page, source, target[TARGET_HOST]
        written += 1
    # This needs the lines' text, which has left the cache. A loop of its own knows which lines to fetch.
    for index in range(written):
        prefetch(spans, coming(listed, index, 2 * AHEAD), SPANS_BYTES)
        prefetch(text, spans[unsigned(coming(listed, index, AHEAD)), fields.CLIENT, 0], _ADDRESS_BYTES)
        row, hit = unsigned(listed[index]), rows[index]
        hit[_TAG], hit[_CLIENT], hit[_TRAITS] = tags[row] if len(tags) else 0, clients[row] if len(clients) else 0, 0
        quirks = columns[values.QUIRKS, row]
        is_named = quirks & values.NAMED_VISITOR != 0
        if hit[_NAME] or hit[_LEADS_TO] or is_named:
            agent, country = agents[unsigned(agent_of[row])], countries[row] if len(countries) else 0
            own_traits = client_traits(text, spans, row, is_named, _browser(quirks, agent), country)
            hit[_TRAITS] = agent[AGENT_TRAITS] | own_traits
            if is_named:
                address, site = (
                    _hash_field(text, spans, row, fields.CLIENT, secret),
                    targets[target_of[row], TARGET_SITE],
                )
                hit[_TRAITS] = with_address(hit[_TRAITS], _visitor(address, agent[AGENT_ID], site))
                hit[_FLAGS] |= flags.IS_NAMED
    return written


def no_recent_visitors() -> Array:
    return np.full(_RECENT_VISITORS, -1, np.int64)
