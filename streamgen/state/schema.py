"""What a checkpoint of format 2 holds, as plain data.

These classes are the format, and nothing else uses them. Every field but one is required and no other is allowed, so a
part cannot get lost unnoticed. Changing one after a release makes a new format: raise `checkpoint.FORMAT`, and migrate.
An `Array` is saved as its dtype, shape and bytes, and a time is in seconds since 1970.
"""

from typing import Any

from msgspec import Struct

from streamgen.arrays import Array
from streamgen.store.block_schema import PackedSessions


class Record(Struct, forbid_unknown_fields=True):
    pass


class Settings(Record):
    chosen: dict[str, Any]  # by the user; never the defaults
    categories: list[tuple[str, str]]
    home: str


class Position(Record):
    """Of a source or an output, which alone knows what the data means."""

    format: int
    data: Any


# Reading: everything up to the frames.


class Tally(Record):
    lines: dict[str, int]
    formats: list[str]
    first_unread: str
    proxied: float
    looked_at: float
    has_named_visitors: bool


class Hits(Record):
    visitor: Array
    time: Array
    due: Array
    flags: Array  # the bits of `records.flags`
    families: Array
    traits: Array
    name: Array
    leads_to: Array
    referrer: Array
    source: Array
    host: Array
    tag: Array


class Trails(Record):
    offsets: Array
    hits: Hits
    due: Array
    several: Array
    site: Array


class Counts(Record):
    keys: Array
    counts: Array


class Crowds(Record):
    key: Array
    first: Array
    last: Array


class Scores(Record):
    key: Array
    score: Array
    since: Array


class Cohorts(Record):
    scores: Scores
    crowds: Crowds
    first: int
    last: int


class Habits(Record):
    hosts: Counts
    urls: Counts
    calls: Counts
    visitors: Array
    cohorts: Cohorts
    folders: Counts | None = None  # the one field that a state may lack: it is then learned from the next sessions


class Clock(Record):
    now: int
    latest: int
    reached: int
    read_to: int
    read_at: int
    leapt_from: int
    leapt_to: int


class Reading(Record):
    secret: int
    tally: Tally
    missing_pages: Array
    missing_times: Array
    served_spellings: Array
    clock: Clock
    open_hits: Hits
    open_trails: int
    closed_early: int
    waiting: Trails
    sites_with_frames: list[int]
    site_names: dict[int, str]
    entry_pages: dict[int, Counts]
    habits: dict[str, Habits]  # by site
    titles: dict[str, str]
    names: dict[int, str]


class CrawlCounts(Record):
    day: Array
    requests: Array
    site: Array
    agent: Array
    pages: Array


class CrawledPages(Record):
    day: Array
    hash: Array
    site: Array
    agent: Array
    page: Array


class Crawls(Record):
    counts: CrawlCounts
    pages: CrawledPages
    names: dict[int, str]


# A site's model.


class Sparse(Record):
    shape: tuple[int, int]
    data: Array
    indices: Array
    indptr: Array


class Covisit(Record, tag="covisit"):
    paths: Sparse
    node_vectors: Array
    centres: Array


class Classic(Record, tag="classic"):
    counts: Sparse
    gamma: float


class Birch(Record, tag="birch"):
    nodes: Array
    centroids: Array
    lineages: list[list[int]]
    nontrivial_leaves: float


class Model(Record):
    categories: list[tuple[str, str]]
    nodes: list[str]
    parents: Array
    folds: bool
    centres: Covisit | Classic | Birch
    compression: float
    mu: float | None


class Identity(Record):
    signature: dict[str, float]
    found_at: int
    seen_at: int
    label: str
    is_confirmed: bool
    own_nodes: list[str]
    is_anchored: bool
    former_nodes: list[str]
    peak: float
    keeps_until: int


class Profiles(Record):
    model: Model | None
    ids: list[str]
    identities: dict[str, Identity]
    issued: int
    claims: dict[str, str]
    spellings: dict[str, str]
    translations: dict[str, str]
    checkout: list[str]
    fitted_at: int
    fitted_on: int
    started_on: int
    fits: int


class Event(Record):
    kind: str
    profile: str
    since: int
    noticed: int
    before: float
    after: float
    sampled: int
    related: str
    label: str
    number: int
    is_final: bool


class Events(Record):
    events: list[Event]
    raised: int
    reviewed_to: int
    closed_before: int


# A site's sessions.


class Block(Record):
    """Its file holds a `PackedSessions`."""

    first: int
    last: int
    days: int
    sessions: int
    people: int
    teaching: float
    size: int
    checksum: int


class Calendar(Record):
    today: int
    in_doubt: tuple[int, ...]


class Sample(Record):
    sessions: PackedSessions
    priorities: Array
    epochs: Array
    bar: float


class Frame(Record):
    end: int
    teaching: PackedSessions
    teaching_seen: int
    single: PackedSessions
    single_seen: int


class Pairs(Record):
    pages: list[str]
    usual: Array
    lately: Array


class Watch(Record):
    fits: Array
    recent: list[tuple[int, dict[str, int]]]
    expected: dict[str, float]
    unseen: float
    pairs: Pairs


class Policy(Record):
    is_due: bool
    due_from: int
    due_after: int
    follow_ups: int
    patience: int
    fitted_after: int
    settings_changed: bool
    starts_afresh: bool
    watch: Watch


class Totals(Record):
    sessions: int
    automated: int
    teaching: int
    views: int


class Choices(Record):
    names: dict[str, str]
    ignored: frozenset[str]
    merged: dict[str, str]


class Site(Record):
    """A checkpoint has one in a part of its own for each key in its part `sites`."""

    key: str
    host: str
    crowds: Crowds
    totals: Totals
    blocks: list[Block]
    recent: PackedSessions
    day: int
    calendar: Calendar
    teaching: Sample
    single: Sample
    now: int
    epoch: float
    taught: int
    backlog: list[Frame]
    policy: Policy
    profiles: Profiles
    failure: str
    ignores_case: bool
    choices: Choices
    events: Events
    goals_since: dict[str, int]
    old_history: dict[int, dict[str, int]]
