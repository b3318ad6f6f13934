"""Turns a checkpoint of format 1 into the parts of one of format 2.

Format 1 counted each session under the profile that it got at the time, and kept only a fading sample. That sample
starts the store. The counts stay as the history of the times of which the sample does not have every session.
"""

from collections import Counter
from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from streamgen.arrays import Array, lengths_of, offsets_of, owners_of
from streamgen.model.generalization import Generalization
from streamgen.pages.hierarchy import Hierarchy
from streamgen.pages.naming import name_id
from streamgen.pages.sites import HOME_SITE, OTHER_SITES, site_id, site_name
from streamgen.pages.steps import REACHED
from streamgen.profiles.identities import claims_of
from streamgen.profiles.pairs import PairWatch
from streamgen.records.crawls import Crawls
from streamgen.records.flags import (
    CHARTED_ALREADY,
    CLICKS_THROUGH,
    FOLLOWS_LINKS,
    HAS_NO_ACTIONS,
    IS_ACTION,
    REACHES_GOAL,
    SPELLING_SLOTS,
)
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.records.names import FrozenNames, Names
from streamgen.records.sessions import Facts, Sessions, Steps
from streamgen.records.traits import LOT
from streamgen.settings import Settings
from streamgen.site.sample import FORGOTTEN
from streamgen.state import schema
from streamgen.state.block_files import file_name
from streamgen.state.checkpoint import Checkpoint, decoded_array, part_name
from streamgen.state.converting import converted
from streamgen.state.models import restored_profiles
from streamgen.state.remasking import Old, masked_label, remask
from streamgen.state.sites import saved_crawls
from streamgen.store.ageing import Calendar
from streamgen.store.blocks import packed
from streamgen.store.store import Store
from streamgen.store.strata import DaySample
from streamgen.text import DAY, quoted_line

# Format 1 saved every setting. Those that differ from these, or are not empty, were the user's.
_DEFAULTS = {
    "timezone": "UTC",
    "timeout": "30m",
    "lateness": "30m",
    "max_open_sessions": 2_000_000,
    "frame": "1h",
    "sample_size": 5000,
    "sample_fraction": 1.0,
    "half_life": "auto",
    "refit_every": "1d",
    "method": "covisit",
    "mu": 0.02,
    "max_profiles": 50,
    "min_pages": 2,
    "min_time": -1.0,
    "branching": 3,
    "checkpoint_every": "30s",
    "piece_size": 128,
}
_TIME, _PAGE, _SOURCE = range(3)  # the columns of a view
_DUE, _FLAGS, _HASH, _DISTINCT = range(4)  # and of a session
_FIRST_GOAL, _FIRST_WATCHED_GOAL = 24, 40  # among the flags
_NO_STRAY = 0.01  # of the views; a domain with fewer may be a name that somebody invented
_SIGNALS = (1 << _FIRST_GOAL) - 1


def migrated(checkpoint: Checkpoint) -> dict[str, object]:
    return _Migration(checkpoint).parts()


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return decoded_array(value) if "dtype" in value else {key: _with_arrays(item) for key, item in value.items()}
    return [_with_arrays(item) for item in value] if isinstance(value, list) else value


def _no_counts(columns: int) -> schema.Counts:
    return schema.Counts(np.empty(0, np.int64), np.empty((0, columns), np.float32))


def _no_crowds() -> schema.Crowds:
    return schema.Crowds(*np.empty((3, 0), np.int64))


def _visitors(old: Array) -> Array:
    """What is usual among readers. Format 1 counted agents and style sheets among all plausible sessions."""
    _, plausible, several, assets, style, agent, browsing, browsing_referred = old.tolist()
    referred = several * browsing_referred / max(browsing, 1)
    with_agent, with_style = several * agent / max(plausible, 1), browsing * style / max(assets, 1)
    return np.array(
        [
            several,
            with_agent,
            referred,
            browsing_referred,
            browsing,
            with_style,
            max(referred, browsing),
            plausible,
            style,
        ]
    )


def _joined(parts: list[Old]) -> tuple[Array, Array, Array]:
    """The offsets, views and facts of some lots of sessions."""
    lengths = np.concatenate([np.empty(0, np.int64), *(lengths_of(part["offsets"]) for part in parts)])
    views = np.concatenate([np.empty((0, 3), np.int64), *(part["views"] for part in parts)])
    return offsets_of(lengths), views, np.concatenate([np.empty((0, 4), np.int64), *(part["facts"] for part in parts)])


class _Migration:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self._old = checkpoint, _with_arrays(checkpoint.part("engine", Any))
        remask(self._old)
        self._goals: list[str] = self._old["settings"]["goal"]
        self._goal_ids = np.array([name_id(f"{REACHED} {goal}") for goal in self._goals], np.int64)
        self._names: dict[int, str] = self._old["names"]["kept"]
        self._names.update(zip(self._goal_ids.tolist(), (f"{REACHED} {goal}" for goal in self._goals), strict=True))
        self._lookup = FrozenNames(self._names, {})
        learner = self._old["learner"]
        self._sampled = {
            kind: _joined([p["sessions"] for p in learner[kind]["parts"]]) for kind in ("teaching", "single")
        }
        self._hosts = self._host_counts()

    def parts(self) -> dict[str, object]:
        settings = dict(self._old["settings"])
        categories, home = settings.pop("categories"), settings.pop("home")
        chosen = {key: value for key, value in settings.items() if value != _DEFAULTS.get(key, type(value)())}
        if joined := self._joined_domains(home):
            chosen["site_of"] = joined
        store = Store()
        site = self._site(store)
        return {
            "settings": schema.Settings(chosen, categories, home),
            "reading": self._reading(),
            "crawls": saved_crawls(Crawls(), Names()),
            "sites": [HOME_SITE],
            part_name("site", HOME_SITE): site,
            "position": schema.Position(1, self._checkpoint.part("marks", Any)),
            "session_file": schema.Position(1, self._checkpoint.part("session_file", Any)),
            "saved_at": self._checkpoint.part("status", Any)["checkpoint"],
            "files": {},
            "carried": {file_name(block.contents): block.read() for block in store.blocks},
        }

    def _joined_domains(self, home: str) -> list[str]:
        """Format 1 had one site, whose past cannot be taken apart. These rules keep its domains together."""
        pages = self._lookup(self._sampled["teaching"][1][:, _PAGE].tolist())
        ungrouped = Settings()
        views = Counter(site_name(page.partition("/")[0] or home, ungrouped) for page in pages)
        main = site_name(home, ungrouped)
        others = sorted(name for name, count in views.items() if name != main and count >= _NO_STRAY * len(pages))
        return [f"{main}={hosts}" for name in others for hosts in (name, f"*.{name}")]

    def _reached(self, flags: Array) -> tuple[Array, Array]:
        """The row and the action of each goal that the flags say was reached."""
        rows, goals = np.nonzero(flags[:, None] >> (_FIRST_GOAL + np.arange(len(self._goals))) & 1)
        return rows, self._goal_ids[goals]

    def _host_counts(self) -> schema.Counts:
        """How often each host referred a view, and a view that was not the first of its session."""
        offsets, views, _ = self._sampled["teaching"]
        keys, index = np.unique(views[:, _SOURCE], return_inverse=True)
        is_later = np.arange(len(views)) != offsets[owners_of(offsets)]
        counts = np.column_stack([np.bincount(index), np.bincount(index, is_later), 0 * keys]).astype(np.float32)
        return schema.Counts(keys[keys != 0], counts[keys != 0])

    def _sessions(self, offsets: Array, views: Array, old_facts: Array) -> Sessions:
        facts, (reached, actions) = Facts.zeros(len(old_facts)), self._reached(old_facts[:, _FLAGS])
        facts.flags, facts.hash, facts.distinct = old_facts[:, _FLAGS] & _SIGNALS, *old_facts[:, [_HASH, _DISTINCT]].T
        facts.flags[reached] |= REACHES_GOAL
        facts.flags |= HAS_NO_ACTIONS
        facts.lot = LOT.of(facts.hash)  # its visitor is not known, so each session counts as another's
        every, later, _ = self._hosts.counts.T
        own_hosts = self._hosts.keys[(2 * later >= every) & (later >= 0.1 * later.sum())]
        sources = views[offsets[:-1], _SOURCE]
        facts.source = np.where(np.isin(sources, own_hosts), 0, sources)
        ends = views[offsets[1:] - 1, _TIME]
        done = Steps(offsets_of(np.bincount(reached, minlength=len(facts))), ends[reached], actions)
        return Sessions(Steps(offsets, views[:, _TIME], views[:, _PAGE]), done, facts)

    def _hits(self, old: Array) -> tuple[schema.Hits, Array]:
        """With an action after each hit that reached a goal; and the old row of each."""
        visitor, time, page, source, flags, due = old.T
        reached, actions = self._reached(flags)
        rows = np.append(np.arange(len(old)), reached)
        order = np.argsort(rows, kind="stable")
        signals = flags & _SIGNALS | (flags & FOLLOWS_LINKS != 0) * CLICKS_THROUGH  # it kept no referrer's page
        new_flags = np.append(signals, np.full(len(reached), IS_ACTION | REACHES_GOAL))
        rows = rows[order]
        unknown = {"traits": (time[rows] & LOT.mask) << LOT.shift}  # any lot will do
        unknown |= dict.fromkeys(("families", "leads_to", "referrer", "host", "tag"), 0 * rows)
        names = {"name": np.append(page, actions)[order], "source": np.append(source, 0 * actions)[order]}
        return schema.Hits(visitor[rows], time[rows], due[rows], new_flags[order], **names, **unknown), rows

    def _waiting(self) -> schema.Trails:
        """Closed sessions that had no frame yet become trails of their views."""
        offsets, views, facts = _joined([self._old["sessionizer"]["framer"]["waiting"]])
        owners, flags = owners_of(offsets), np.zeros(len(views), np.int64)
        flags[offsets[1:] - 1] = facts[:, _FLAGS]
        hits, rows = self._hits(np.column_stack([0 * owners, views, flags, facts[owners, _DUE]]))
        lengths = np.bincount(owners[rows], minlength=len(facts))
        return schema.Trails(offsets_of(lengths), hits, facts[:, _DUE].copy(), facts[:, _DISTINCT] > 1, 0 * lengths)

    def _reading(self) -> schema.Reading:
        old, sessionizer = self._old, self._old["sessionizer"]
        first_unread = quoted_line(old["tally"]["first_unread"].encode())  # format 1 kept more than its shape
        old_habits = sessionizer["framer"]["habits"]
        cohorts = schema.Cohorts(schema.Scores(*np.empty((3, 0), np.int64)), _no_crowds(), END_OF_TIME, NO_TIME)
        return schema.Reading(
            secret=old["secret"],
            tally=msgspec.convert(old["tally"] | {"first_unread": first_unread}, schema.Tally),
            missing_pages=old["missing"]["pages"],
            missing_times=old["missing"]["times"],
            served_spellings=np.zeros(SPELLING_SLOTS, np.uint8),
            clock=schema.Clock(
                now=sessionizer["clock"],
                latest=sessionizer["latest"],
                reached=sessionizer["reached"],
                read_to=sessionizer["reached"],
                read_at=END_OF_TIME,
                leapt_from=NO_TIME,
                leapt_to=NO_TIME,
            ),
            open_hits=self._hits(np.concatenate(sessionizer["piles"]))[0],
            open_trails=sessionizer["open"],
            closed_early=sessionizer["closed_early"],
            waiting=self._waiting(),
            sites_with_frames=[site_id(HOME_SITE)] if old_habits[0] else [],
            site_names={site_id(key): key for key in (HOME_SITE, OTHER_SITES)},
            entry_pages={},
            habits={
                HOME_SITE: schema.Habits(self._hosts, _no_counts(9), _no_counts(4), _visitors(old_habits), cohorts)
            },
            titles={},
            names=self._names,
        )

    def _fill(self, store: Store) -> tuple[dict[str, schema.Sample], dict[int, dict[str, int]]]:
        """Returns the sample of each kind, and the history of the times of which the store lacks sessions."""
        learner = self._old["learner"]
        history = {
            time: people
            for time, counts in sorted(self._old["ledger"]["history"].items())
            if (people := {key: count for key, count in counts.items() if key != "automated"})
        }
        samples, kept = {}, []
        for kind, lot in self._sampled.items():
            priorities, epochs = (
                np.concatenate([np.empty(0), *(part[name] for part in learner[kind]["parts"])])
                for name in ("priorities", "epochs")
            )
            sessions, bar = self._sessions(*lot), learner[kind]["bar"]
            saved = packed(DaySample.of(sessions), self._lookup, whole_hashes=True)
            samples[kind] = schema.Sample(saved, priorities, epochs, bar)
            stands_for = 0.5 ** np.minimum(bar + epochs, 0)
            # A session that stands for more than its share of a faded frame would be a figure out of thin air.
            rows = np.flatnonzero((priorities < bar) & ((stands_for == 1) | (epochs > learner["epoch"] - FORGOTTEN)))
            buckets = np.array(list(history), np.int64).searchsorted(lot[2][rows, _DUE], "right") - 1
            kept.append((sessions.take(rows), stands_for[rows], buckets.clip(0)))
        sampled = np.bincount(np.concatenate([buckets for *_, buckets in kept]), minlength=len(history))
        is_partial = sampled != [sum(counts.values()) for counts in history.values()]
        days: set[int] = set()
        for sessions, stands_for, buckets in kept:
            sample = DaySample.of(sessions.flagged(CHARTED_ALREADY, is_partial[buckets]), stands_for)
            store.pack(sample.thinned(len(sample) * 4), self._lookup)
            days |= sample.days()
        saved_at = self._checkpoint.part("status", Any)["checkpoint"]
        store.calendar = Calendar().after(days, _seconds(saved_at) if saved_at else END_OF_TIME)
        return samples, {time: history[time] for time, partial in zip(history, is_partial, strict=True) if partial}

    def _site(self, store: Store) -> schema.Site:
        learner, sessionizer = self._old["learner"], self._old["sessionizer"]
        findings = learner["findings"]
        samples, old_history = self._fill(store)
        open_hits, waiting = np.concatenate(sessionizer["piles"]), sessionizer["framer"]["waiting"]
        views = self._old["tally"]["lines"].get("page", 0) - np.count_nonzero(open_hits[:, 2]) - len(waiting["views"])
        automated = self._old["ledger"]["totals"].get("automated", 0)
        return schema.Site(
            key=HOME_SITE,
            host="",
            crowds=_no_crowds(),
            totals=schema.Totals(
                sessionizer["closed"] - len(waiting["facts"]), automated, learner["taught"], int(views)
            ),
            blocks=[converted(block.contents, schema.Block) for block in store.blocks],
            recent=packed(DaySample.joined(), self._lookup, whole_hashes=True),
            day=max(learner["now"], 0) // DAY,
            calendar=converted(store.calendar, schema.Calendar),
            teaching=samples["teaching"],
            single=samples["single"],
            **{key: learner[key] for key in ("now", "epoch", "taught")},
            backlog=[],
            policy=schema.Policy(
                is_due=False,
                patience=1,
                **{key: learner[key] for key in ("due_from", "due_after", "follow_ups")},
                fitted_after=findings["fitted_after"],
                settings_changed=self._old["needs_fit"],
                starts_afresh=self._old["needs_fit"],
                watch=schema.Watch(**findings["watch"], pairs=converted(PairWatch(), schema.Pairs)),
            ),
            profiles=self._profiles(findings),
            failure=findings["failure"],
            ignores_case=False,
            choices=schema.Choices(findings["tracker"]["names"], frozenset(), {}),
            events=_events(findings["tracker"], sessionizer["latest"]),
            goals_since={goal: self._watched_since(number) for number, goal in enumerate(self._goals)},
            old_history=old_history,
        )

    def _watched_since(self, goal: int) -> int:
        facts = np.concatenate([facts for *_, facts in self._sampled.values()])
        return int(facts[facts[:, _FLAGS] >> (_FIRST_WATCHED_GOAL + goal) & 1 == 0, _DUE].max(initial=NO_TIME))

    def _profiles(self, findings: Old) -> schema.Profiles:
        listed = self._checkpoint.part("summary", Any)["profiles"]
        shown = {profile["id"]: masked_label(profile["label"]) for profile in listed if not profile["name"]}
        identities = {
            key: schema.Identity(
                **{name: old[name] for name in ("signature", "seen_at", "own_nodes", "peak")},
                found_at=NO_TIME,
                label=shown.get(key, old["label"]),
                is_confirmed=old["stage"] != "tentative",
                is_anchored=False,
                former_nodes=[],
                keeps_until=END_OF_TIME if old["stage"] == "gone" and key not in findings["ids"] else NO_TIME,
            )
            for key, old in findings["tracker"]["identities"].items()
        }
        profiles = schema.Profiles(
            model=findings["model"] and _model(findings["model"]),
            identities=identities,
            issued=findings["tracker"]["issued"],
            claims={},
            spellings={},
            translations={},
            checkout=[],
            started_on=findings["fitted_on"],
            **{key: findings[key] for key in ("ids", "fitted_at", "fitted_on", "fits")},
        )
        if profiles.model:
            pages = self._lookup(np.unique(self._sampled["teaching"][1][:, _PAGE]).tolist())
            known = Generalization.keeping(pages, Hierarchy(tuple(profiles.model.categories))).nodes
            profiles.claims = claims_of(restored_profiles(profiles).identities, profiles.ids, set(known))
        return profiles


def _model(old: Old) -> schema.Model:
    tree, centres = old["generalization"], dict(old["centres"])
    kind = {"covisit": schema.Covisit, "classic": schema.Classic, "birch": schema.Birch}[centres.pop("type")]
    fields = {name: schema.Sparse(**value) if isinstance(value, dict) else value for name, value in centres.items()}
    categories = list(map(tuple, tree["hierarchy"]["categories"]))
    return schema.Model(
        categories, tree["nodes"], tree["parents"], tree["folds"], kind(**fields), old["compression"], old["mu"]
    )


def _seconds(time: str) -> int:
    return int(datetime.fromisoformat(time).timestamp())


def _events(tracker: Old, latest: int) -> schema.Events:
    events = [
        schema.Event(
            **{key: old[key] for key in ("kind", "profile", "label", "number")},
            **{key: old["evidence"][key] for key in ("before", "after", "sampled")},
            since=_seconds(old["evidence"]["since"]),
            noticed=_seconds(old["time"]),
            related=old.get("from") or old.get("into", ""),
            is_final=True,
        )
        for old in tracker["events"]
    ]
    return schema.Events(events, tracker["raised"], reviewed_to=latest, closed_before=latest)
