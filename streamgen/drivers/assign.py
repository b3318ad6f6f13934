"""`assign`: cuts logs into sessions and labels them with a saved model. It learns nothing."""

import logging
import secrets
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from streamgen.core.labelling import Labeller
from streamgen.core.names import Names
from streamgen.drivers.logs import Logs, Progress
from streamgen.errors import UsageError
from streamgen.parsing.parser import Parser
from streamgen.profiles.guide import Guide
from streamgen.queries.saved import saved_answers
from streamgen.sessions.closed import Sessions
from streamgen.sessions.frames import Frame
from streamgen.sessions.sessionizer import Sessionizer
from streamgen.settings import Settings, flag
from streamgen.sources.identity import Marks


def saved_guide(folder: Path, changes: Mapping[str, object]) -> Guide:
    """The state's guide, with its settings changed for reading other logs."""
    guide = saved_answers(folder).guide
    settings = guide.settings.changed(changes)
    if refused := guide.settings.differences(settings, "refit"):
        raise UsageError(f"assign uses the saved model, so {flag(refused[0])} cannot change. Replay with it first.")
    return msgspec.structs.replace(guide, settings=settings)


def sessions_in(
    logs: Iterable[str],
    settings: Settings,
    home: str = "",
    *,
    with_client: bool = False,
    progress: Progress | None = None,
) -> Iterator[tuple[Sessions, Names]]:
    """Every session, with its verdict, in the order of their ends. The names hold until the next are given."""
    secret, sessionizer, names = secrets.randbits(63), Sessionizer(), Names()
    source = Logs(logs, Marks(), Parser(settings, secret, home, keep_clients=with_client), secret, resumable=False)

    def joined(frames: list[Frame]) -> tuple[Sessions, Names]:
        return Sessions.joined([frame.sessions for frame in frames]), names

    for batch, clock in source.batches(progress):
        names.follow(batch.names, sessionizer.name_ids)
        for swept in sessionizer.feed(batch, clock, settings):
            yield joined(swept.frames)
    yield joined(sessionizer.sweep(settings, everything=True).frames)
    for warning in source.warnings():
        logging.getLogger("streamgen").warning(warning)


def assign(
    logs: Iterable[str], guide: Guide, *, with_client: bool = False, progress: Progress | None = None
) -> Iterator[list[dict[str, Any]]]:
    labeller = Labeller.of(guide, with_client=with_client)
    for sessions, names in sessions_in(logs, guide.settings, guide.home, with_client=with_client, progress=progress):
        yield from labeller.rows(sessions, names)
