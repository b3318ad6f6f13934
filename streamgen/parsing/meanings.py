"""What the fields of a chunk's lines mean. Each distinct text is judged once, and the kernels look it up."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.pages.channels import is_a_detour, origin_of
from streamgen.pages.kinds import families
from streamgen.pages.naming import name_id, noted_id
from streamgen.pages.sites import site_key
from streamgen.pages.tags import Tag
from streamgen.parsing import clients, fields, gathering, values
from streamgen.parsing.addresses import network_table
from streamgen.parsing.agents import agent_id, agent_traits, is_declared_robot, is_ignored_agent, robot_agent
from streamgen.parsing.gathering import Judged
from streamgen.parsing.hosts import HomeFinder, addresses_in
from streamgen.parsing.judgements import Judgements
from streamgen.parsing.judging import TargetJudge, header_signals, referrer_traits
from streamgen.parsing.lines import Lines
from streamgen.parsing.tagging import find_tags, tag_keys
from streamgen.records import flags, hits
from streamgen.records.times import Period
from streamgen.settings import Settings

_IGNORED = 1  # the first entry among the agents stands for one that is ignored

Row = tuple[int, ...]


class Meanings(NamedTuple):
    """Of one chunk, in the order in which `gather` takes them."""

    targets: Judged
    agents: Judged
    referrers: Judged
    # These have a value for each line, or are empty where no line has one.
    clients: Array
    countries: Array
    actions: Array
    tags: Array


def _judged(judgements: Judgements, keys: Array, judge: Callable[[Array], Iterable[Row]]) -> Judged:
    """`judge` is given the positions of the keys that are new."""
    entries, new = judgements.look_up(keys)
    if len(new):
        judgements.add(list(judge(new)))
    return Judged(judgements.table, entries)


def _by_visitor(judgements: Judgements, lines: Lines, judge: Callable[[Array], Iterable[int]]) -> Array:
    is_wanted = (lines.outcomes < hits.CLOCK) & (lines.outcomes != hits.BOT)
    keys = (lines.values[values.WHO, : len(lines)] | 1) * is_wanted
    table, entries = _judged(judgements, keys, lambda rows: zip(judge(rows)))
    return table[:, 0].take(entries)


class Interpreter:
    def __init__(self, settings: Settings, *, keep_clients: bool) -> None:
        self.settings, self._keep_clients = settings, keep_clients
        self._judge, self._home_finder = TargetJudge(settings), HomeFinder(settings.pages_at_home)
        self._period = np.array(Period.of(settings))
        self._ignored_clients = network_table(settings.ignore_client)
        self._geoip = None
        if settings.geoip:
            from streamgen.parsing.countries import Countries  # loads maxminddb

            self._geoip = Countries(settings.geoip)
        self._forget()

    def _forget(self) -> None:
        self._targets, self._agents = Judgements(gathering.TARGET_COLUMNS), Judgements(gathering.AGENT_COLUMNS)
        _judged(self._agents, np.array([name_id("ignored")]), lambda _: [(0, 0, 0, True)])
        self._referrers = Judgements(gathering.REFERRER_COLUMNS)
        self._clients, self._countries, self._headers, self._tags = (Judgements(1) for _ in range(4))
        self._actions = Judgements(2)
        self.names: dict[int, str] = {}

    def interpret(self, lines: Lines) -> Meanings:
        """Also gives each line that was read its outcome."""
        has_new_home = not self.settings.home and self._choose_home(lines)
        with_names = self._targets, self._agents, self._referrers, self._actions, self._clients, self._tags
        if has_new_home or any(table.full for table in with_names):
            self._forget()
        without_names = self._countries, self._headers
        self._countries, self._headers = (Judgements(1) if table.full else table for table in without_names)
        keys = lines.values[:, : len(lines)]
        if len(unread := (lines.outcomes != hits.VIEW).nonzero()[0]):
            keys[values.TARGET_KEY : values.REFERRER_KEY + 1, unread] = 0
        if lines.host:  # the same URL in another file is another site's page
            for column in (values.TARGET_KEY, values.REFERRER_KEY):
                keys[column] ^= (keys[column] != 0) * (name_id(lines.host) & ~1)

        def judged(judgements: Judgements, column: int, judge: Callable[[Lines, Array], Iterable[Row]]) -> Judged:
            return _judged(judgements, keys[column], lambda rows: judge(lines, rows))

        targets = judged(self._targets, values.TARGET_KEY, self._judge_targets)
        agents = judged(self._agents, values.AGENT_KEY, self._judge_agents)
        if len(self._ignored_clients):
            clients.leave_out(lines.text, lines.spans, lines.outcomes, self._ignored_clients, agents.entries, _IGNORED)
        gathering.decide(lines.values, lines.outcomes, *targets, *agents, self._period)
        self._read_headers(lines)
        referrers = judged(self._referrers, values.REFERRER_KEY, self._judge_referrers)
        by_line = self._clients_of(lines), self._countries_of(lines), self._actions_of(lines, targets)
        return Meanings(targets, agents, referrers, *by_line, self._tags_of(lines))

    def _named(self, name: str) -> int:
        return noted_id(name, self.names)

    def _choose_home(self, lines: Lines) -> bool:
        self.settings = self.settings.at_home(self._home_finder.in_lines(lines, self._judge, self.names.values()))
        self._judge = TargetJudge(self.settings)
        return bool(self.settings.home)

    def _judge_targets(self, lines: Lines, rows: Array) -> Iterable[Row]:
        named, hosts = self._named, dict[str, tuple[int, int]]()
        for target in map(self._judge.judge, addresses_in(lines, rows)):
            host, page = target.host, target.page
            if host not in hosts:
                hosts[host] = named(host), named(site_key(host, self.settings))
            signals = target.signals | flags.HOST_IS_LOGGED if host else target.signals
            host_id, site_id = hosts[host]
            yield target.outcome, signals, named(page), named(target.leads_to), host_id, site_id, families(page)

    def _judge_agents(self, lines: Lines, rows: Array) -> Iterable[Row]:
        for agent in lines.texts(rows, fields.AGENT):
            robot = self._named(robot_agent(agent)) if agent and is_declared_robot(agent) else 0
            is_ignored = is_ignored_agent(agent or "", self.settings)
            yield robot, (identity := agent_id(agent)), agent_traits(agent, identity), is_ignored

    def _judge_referrers(self, lines: Lines, rows: Array) -> Iterable[Row]:
        source_id = cache(self._named)  # most are the site itself
        for url, asked in zip(lines.texts(rows, fields.REFERRER), addresses_in(lines, rows), strict=True):
            source, target = self._judge.referrer(url or "", asked.host)
            signals = target.signals & flags.REACHES_GOAL | flags.COMES_BACK * is_a_detour(source)
            if "?" in (url or "") and origin_of(source, "").channel == "search":
                signals |= flags.STYLED_FROM_SEARCH  # which only a line for a style sheet or a script keeps
            yield source_id(source), self._named(target.page), signals, referrer_traits(url or "")

    def _read_headers(self, lines: Lines) -> None:
        rows, keys = np.empty((2, len(lines)), np.int64)
        count = gathering.find_headers(lines.text, lines.spans, lines.values, lines.outcomes, rows, keys)
        if not count:
            return

        def judge(new: Array) -> Iterable[Row]:
            roles = fields.DESTINATION, fields.PURPOSE, fields.CONTENT_TYPE
            return zip(map(header_signals, *(lines.texts(rows[new], role) for role in roles)))

        table, entries = _judged(self._headers, keys[:count], judge)
        rows, signals = rows[:count], table[entries, 0]
        lines.values[values.TRAITS, rows] |= signals
        lines.outcomes[rows[signals & (flags.IS_PREFETCH | flags.IS_EMBEDDED) != 0]] = hits.SERVICE

    def _clients_of(self, lines: Lines) -> Array:
        if not self._keep_clients:
            return np.empty(0, np.int64)

        def judge(rows: Array) -> Iterable[int]:
            is_named = (lines.values[values.QUIRKS, rows] & values.NAMED_VISITOR != 0).tolist()
            texts = zip(lines.texts(rows, fields.CLIENT), lines.texts(rows, fields.USER), is_named, strict=True)
            return (self._named(f"{client or ''}\t{user if named else ''}") for client, user, named in texts)

        return _by_visitor(self._clients, lines, judge)

    def _countries_of(self, lines: Lines) -> Array:
        if not (geoip := self._geoip):
            return np.empty(0, np.int64)
        return _by_visitor(self._countries, lines, lambda rows: map(geoip.code_of, lines.texts(rows, fields.CLIENT)))

    def _tags_of(self, lines: Lines) -> Array:
        rows, keys = np.empty((2, len(lines)), np.int64)
        if not (count := find_tags(lines.text, lines.spans, lines.values, lines.outcomes, tag_keys(), rows, keys)):
            return np.empty(0, np.int64)

        def judge(new: Array) -> Iterable[Row]:
            return ((self._named(Tag.in_query(address.query).name),) for address in addresses_in(lines, rows[new]))

        tags, (table, entries) = np.zeros(len(lines), np.int64), _judged(self._tags, keys[:count], judge)
        tags[rows[:count]] = table[entries, 0]
        return tags

    def _actions_of(self, lines: Lines, targets: Judged) -> Array:
        """The id of each line's action, or 0."""
        rows, keys = np.empty((2, len(lines)), np.int64)
        count = gathering.find_actions(lines.text, lines.spans, lines.values, lines.outcomes, *targets, rows, keys)
        if not count:
            return np.empty(0, np.int64)

        def judge(new: Array) -> Iterable[Row]:
            methods = [method or "GET" for method in lines.texts(rows[new], fields.METHOD)]
            codes = lines.values[values.CODE, rows[new]].tolist()
            names = map(self._judge.action, methods, codes, addresses_in(lines, rows[new]))
            return ((self._named(name), self._judge.action_signals(name)) for name in names)

        actions, (table, entries) = np.zeros(len(lines), np.int64), _judged(self._actions, keys[:count], judge)
        actions[rows[:count]] = table[entries, 0]
        lines.values[values.TRAITS, rows[:count]] |= table[entries, 1]
        return actions
