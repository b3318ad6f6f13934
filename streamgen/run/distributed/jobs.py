"""The driver. It works through an archive in rounds, so that no machine's memory grows with the archive.

1. Workers parse the earliest pieces, and shuffle the hits to shards by visitor.
2. Each shard closes the sessions that no unread piece can reach, and counts them by the minute.
3. The driver adds up the counts, and plans the frames.
4. For each stage of `sessions.habits`, the shards give their evidence, the driver learns, and the shards apply it.
5. For `replay`, the driver's site takes the frames' merged samples. For `assign`, the shards label the sessions.
"""

import logging
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, starmap
from typing import Any, NamedTuple, TypeVar

from distributed import Client, Future, KilledWorker, LocalCluster

from streamgen.errors import StreamgenError, UsageError
from streamgen.pages.sites import HOME_SITE
from streamgen.parsing.parser import new_secret
from streamgen.queries.answers import Answers
from streamgen.queries.requests import Json
from streamgen.records.crowds import Crowds
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.records.names import Names
from streamgen.records.times import Correction
from streamgen.run.assign import Assigner
from streamgen.run.distributed import shards
from streamgen.run.distributed.archive import Archive
from streamgen.run.distributed.dealing import ShardHits
from streamgen.run.distributed.pieces import Outcome, Reading
from streamgen.run.replay import finish
from streamgen.run.run import Run
from streamgen.sessions.frames import MinuteCounts
from streamgen.sessions.habits import STAGES
from streamgen.sessions.stream import SessionStream
from streamgen.settings import Settings
from streamgen.site.site import Site
from streamgen.sources.identity import Marks
from streamgen.sources.progress import Progress

Encoded = TypeVar("Encoded")

_MAX_SHARDS = 32  # each piece is a task for each shard, and the scheduler has only so much time
_CONNECTING, _FIRST_WORKER = 15, 120  # seconds


class Frames(NamedTuple):
    sites: list[str]
    ends: list[int]
    crowds: list[Crowds]
    parts: list[Future[Any]]  # each shard's judged sessions


@contextmanager
def _connected(settings: Settings) -> Iterator[Client]:
    if settings.workers and settings.scheduler:
        raise UsageError("Give --workers for a local cluster or --scheduler for an existing one, not both.")
    with ExitStack() as stack:
        address: Any = settings.scheduler or stack.enter_context(
            # Everything is pinned to loopback; otherwise Dask probes an outside address to find its own.
            LocalCluster(
                n_workers=settings.workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                protocol="tcp://",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECTING, set_as_default=False))
            client.wait_for_workers(1, timeout=_FIRST_WORKER)
        except (OSError, ValueError) as error:
            raise StreamgenError(f"Cannot use the Dask scheduler at {settings.scheduler}: {error}") from None
        try:
            yield client
        except (KilledWorker, ImportError) as error:
            raise StreamgenError(
                f"A task failed. Each worker needs this version of streamgen, and 1 GB. {error}"
            ) from None


def _outcome(parsed: tuple[Outcome, list[ShardHits]]) -> Outcome:
    return parsed[0]


def _ignore(_news: object) -> None:
    pass


def _hits_of_shard(parsed: tuple[Outcome, list[ShardHits]], shard: int) -> ShardHits:
    return parsed[1][shard]


class _Rounds:
    """Steps 1 to 4. `stream` keeps the clock and the site's habits; the shards have its hits and trails."""

    def __init__(self, client: Client, archive: Archive, stream: SessionStream, names: Names) -> None:
        self._client, self._archive, self._stream = client, archive, stream
        self._settings = shards.with_limit_shared(archive.reading.settings, archive.reading.shards)
        self._corrections: list[Correction] = []
        self.shards = list(map(self.broadcast, shards.dealt(stream, names, archive.reading.shards)))

    def submit(self, task: Callable[..., object], *arguments: object) -> Future[Any]:
        future: Future[Any] = self._client.submit(task, *arguments, pure=False, priority=1)
        return future

    def gather(self, task: Callable[..., object], holders: list[Future[Any]], *arguments: object) -> list[Any]:
        results: list[Any] = self._client.gather([self.submit(task, holder, *arguments) for holder in holders])
        return results

    def broadcast(self, value: object) -> Future[Any]:
        """As a task, whose result can be made again when its worker dies. Scattered data cannot."""
        return self.submit(pickle.loads, pickle.dumps(value))

    def run(self, told: Callable[[Outcome], None], redate: Callable[[Correction], None]) -> Iterator[Frames]:
        archive, clock, settings = self._archive, self._stream.clock, self._settings
        following = archive.submit_round(self._threads())
        while current := following or archive.submit_round(self._threads()):
            following = archive.submit_round(self._threads())  # to keep the workers busy meanwhile
            parts = [parsed for _, parsed in current]
            outcomes: list[Outcome] = self.gather(_outcome, parts)
            dates = [run for outcome in outcomes for run in outcome.digest.dates if run[0] != NO_TIME]
            for correction in filter(None, starmap(clock.read, dates)):
                self._corrections.append(correction)
                redate(correction)
                self._stream.redate_habits(correction)
            begins = min((self._corrected(run[0]) for run in dates), default=END_OF_TIME)
            if clock.is_behind(begins, settings):
                clock.advance(clock.latest)
                yield from self._close([], NO_TIME, clock.watermark(settings), END_OF_TIME)
                clock.rewind(begins)
            for (piece, parsed), outcome in zip(current, outcomes, strict=True):
                archive.finish(piece, parsed, outcome)
                told(outcome)
            clock.reached = max([clock.reached, *(self._corrected(run[1]) for run in dates)])
            arrival = clock.watermark(settings)
            clock.advance(min(self._corrected(archive.earliest_unread()), clock.reached))
            yield from self._close(parts, arrival, clock.watermark(settings), clock.complete(settings))

    def close_all(self) -> Iterator[Frames]:
        return self._close([], NO_TIME, END_OF_TIME, END_OF_TIME)

    def _corrected(self, time: int) -> int:
        for correction in self._corrections:
            time = correction.applied(time)
        return time

    def _threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def _close(self, parsed: list[Future[Any]], arrival: int, watermark: int, complete: int) -> Iterator[Frames]:
        settings, step = self._settings, shards.Round(list(self._corrections), arrival, watermark)
        self.shards = [
            self.submit(
                shards.sessionize, shard, settings, step, *(self.submit(_hits_of_shard, piece, n) for piece in parsed)
            )
            for n, shard in enumerate(self.shards)
        ]
        stream, (counts, names) = self._stream, zip(*self.gather(shards.minutes, self.shards), strict=True)
        plan = stream.framer.plan(MinuteCounts.merged(counts), settings, complete)
        stream.router.names.update((site, own[site]) for own in names for site in plan.ends if site in own)
        frames = [self.submit(shards.released, shard, plan) for shard in self.shards] if plan.ends else []
        self.shards = [self.submit(shards.remainder, shard, plan) for shard in self.shards]
        if not frames:
            return
        sites = [stream.router.names[site] for site, _ in plan.frames]
        for number, stage in enumerate(STAGES):
            rules, crowds = [], []
            for site, *parts in zip(sites, *self.gather(shards.evidence, frames, number, settings), strict=True):
                rules.append(stage.learn(habits := stream.habits_of(site), parts))
                crowds.append(habits.cohorts.crowds)
            sent = self.broadcast(rules)
            frames = [self.submit(shards.applied, part, number, sent, settings) for part in frames]
        yield Frames(sites, [end for _, end in plan.frames], crowds, frames)


def _reading(client: Client, settings: Settings, secret: int, *, keep_clients: bool = False) -> Reading:
    count = min(max(sum(client.nthreads().values()), 2), _MAX_SHARDS)
    return Reading(settings, secret, keep_clients, count, settings.piece_size << 20)


def replay_on_cluster(run: Run, logs: list[str], progress: Progress | None) -> Answers:
    engine, settings = run.engine, run.settings
    if settings.sessions:
        raise UsageError(
            "--sessions needs a single process. Give --sessions '' here, and label the sessions with assign."
        )

    def told(outcome: Outcome) -> None:
        engine.names.follow(outcome.digest.names, engine.name_ids)
        engine.note(outcome.digest)
        if progress:
            progress(total - sum(piece.size for piece in archive.waiting), total)

    with _connected(settings) as client:
        reading = _reading(client, settings, engine.secret)
        archive = Archive(client, logs, run.marks, reading, resumable=run.folder is not None)
        engine.settings, total = archive.reading.settings, sum(piece.size for piece in archive.waiting)
        if archive.waiting:
            engine.stream.clock.resume(min(archive.waiting, key=lambda piece: piece.begins).clock)
        rounds = _Rounds(client, archive, engine.stream, engine.names)
        for sites, ends, crowds, frames in rounds.run(told, engine.redate):
            counts = map(sum, zip(*rounds.gather(shards.sizes, frames), strict=True))
            sizes = [
                engine.sites.get(site, Site()).reservoir_size(end, count, settings)
                for site, end, count in zip(sites, ends, counts, strict=True)
            ]
            parts = [rounds.submit(shards.summarize, part, ends, sizes) for part in frames]
            intakes, names = rounds.submit(shards.merge, sizes, *parts).result()
            calls = [identity for site in set(sites) for identity in engine.stream.habits[site].name_ids().tolist()]
            for table in rounds.gather(shards.names_among, frames, calls):
                names.update(table)
            engine.names.follow(names, engine.name_ids)
            for site, intake, known in zip(sites, intakes, crowds, strict=True):
                engine.site_for(site, intake.stored.sessions, engine.names)
                engine.take(site, intake.knowing(known))
            engine.learn()
        held = client.gather(rounds.shards)
    engine.names.follow(shards.reunite(engine.stream, held), engine.name_ids)
    return finish(run, archive.lines, archive.end_job())


def assign_on_cluster(
    logs: list[str], assigner: Assigner, encode: Callable[[list[Json]], Encoded]
) -> Iterator[Encoded]:
    with _connected(assigner.settings) as client:
        keep_clients = assigner.labellers[HOME_SITE].with_client
        reading = _reading(client, assigner.settings, new_secret(), keep_clients=keep_clients)
        archive = Archive(client, logs, Marks(), reading, resumable=False)
        rounds = _Rounds(client, archive, assigner.stream, Names())
        sent = rounds.broadcast(assigner._replace(stream=SessionStream()))
        for sites, _, _, frames in chain(rounds.run(_ignore, _ignore), rounds.close_all()):
            for labelled in [rounds.submit(shards.label, part, sites, sent, encode) for part in frames]:
                yield from labelled.result()
        for warning in archive.end_job():
            logging.getLogger("streamgen").warning(warning)
