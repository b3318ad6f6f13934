"""Where reading stands, as a checkpoint holds it. To the rest of the state this is an opaque position.

These classes are the saved formats, and never change: a new format gets new ones, and a migration. Every field is
required. A state can remember 500,000 logs, so each is a row without field names.
"""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from streamgen.sources.identity import Mark, Marks, Place, TableHour, packed_digest
from streamgen.sources.traces import Traces
from streamgen.text import RAW_BYTE, valid_text

# A path may have bytes that are no UTF-8, and a saved text may not. No path has a NUL, so that marks such a byte.
_MARKED_BYTE = re.compile("\0([0-9A-F]{2})")


class _Log1(msgspec.Struct):
    head: list[int]
    offset: int
    seam: int
    clock: int
    directive: str
    understood: bool
    archive_size: int
    passed_over: bool
    following: str


class _Position1(msgspec.Struct):
    by_first_line: dict[int, list[_Log1]]
    watched: list[str]
    targets: dict[str, list[str]]
    losses: list[tuple[float, str]]


class _Log2(msgspec.Struct, array_like=True, gc=False):
    head: bytes  # a big-endian digest of 8 bytes for each line
    offset: int
    seam: int
    clock: int
    directive: int  # its place in `directives`, as thousands of logs have the same
    understood: bool
    archive_size: int
    passed_over: bool
    following: str
    traced_bytes: int
    traced_lines: int
    earliest: int
    latest: int
    last_line: int
    last_time: int
    opening: bytes  # this and the next two: little-endian traces of 8 bytes
    closing: bytes
    sample: bytes
    limit: int


class _Position2(msgspec.Struct):
    logs: list[_Log2]
    directives: list[str]
    watched: list[str]
    old_folders: dict[str, list[str]]
    targets: dict[str, list[str]]
    losses: list[tuple[float, str]]
    forgotten_until: int
    table_hours: list[tuple[int, int, int, bytes]]  # the first and the last time, the rows, and traces of 8 bytes


def _saved_path(path: str) -> str:
    return RAW_BYTE.sub(lambda byte: valid_text(byte[0]).replace("%", "\0"), path)


def _real_path(saved: str) -> str:
    return _MARKED_BYTE.sub(lambda byte: bytes.fromhex(byte[1]).decode(errors="surrogateescape"), saved)


def _with_paths(table: dict[str, list[str]], change: Callable[[str], str]) -> dict[str, list[str]]:
    return {change(path): list(map(change, others)) for path, others in table.items()}


def position_of(marks: Marks) -> Any:
    """Plain data for a checkpoint."""
    directives: dict[str, int] = {}
    logs = [_row(mark, directives.setdefault(mark.place.directive, len(directives))) for mark in marks.all()]
    return _Position2(
        logs,
        list(directives),
        sorted(map(_saved_path, marks.watched)),
        _with_paths(marks.old_folders, _saved_path),
        _with_paths(marks.targets, _saved_path),
        [(noticed, valid_text(loss)) for noticed, loss in marks.losses],
        marks.forgotten_until,
        list(marks.table_hours),
    )


def marks_at(position: Any, state_format: int) -> Marks:
    """The marks that a checkpoint of this format holds."""
    if state_format == 1:
        return _marks_of_format_1(msgspec.convert(position, _Position1))
    saved, marks = msgspec.convert(position, _Position2), Marks()
    for row in saved.logs:
        marks.add(_mark(row, saved.directives[row.directive]))
    marks.watched = set(map(_real_path, saved.watched))
    marks.old_folders = _with_paths(saved.old_folders, _real_path)
    marks.targets = _with_paths(saved.targets, _real_path)
    marks.losses, marks.forgotten_until = saved.losses, saved.forgotten_until
    marks.table_hours = [TableHour(*hour) for hour in saved.table_hours]
    return marks


def _marks_of_format_1(saved: _Position1) -> Marks:
    """It kept no traces, so its logs are known by their heads and places, and by the traces of later lines."""
    marks = Marks()
    for log in (log for logs in saved.by_first_line.values() for log in logs):
        head, place = b"".join(map(packed_digest, log.head)), Place(log.offset, log.seam, log.clock, log.directive)
        marks.add(Mark(head, place, Traces(), log.understood, log.archive_size, log.passed_over, log.following))
    marks.watched, marks.targets, marks.losses = set(saved.watched), saved.targets, saved.losses
    return marks


def _row(mark: Mark, directive: int) -> _Log2:
    place, traces = mark.place, mark.traces
    return _Log2(
        mark.head,
        place.offset,
        place.seam,
        place.clock,
        directive,
        mark.understood,
        mark.archive_size,
        mark.passed_over,
        mark.following and _saved_path(mark.following),
        traces.size,
        traces.lines,
        traces.earliest,
        traces.latest,
        traces.last_line,
        traces.last_time,
        traces.opening,
        traces.closing,
        traces.sample,
        traces.limit,
    )


def _mark(row: _Log2, directive: str) -> Mark:
    traces = Traces(
        row.traced_bytes,
        row.traced_lines,
        row.earliest,
        row.latest,
        row.last_line,
        row.last_time,
        row.opening,
        row.closing,
        row.sample,
        row.limit,
    )
    place = Place(row.offset, row.seam, row.clock, directive)
    following = row.following and _real_path(row.following)
    return Mark(row.head, place, traces, row.understood, row.archive_size, row.passed_over, following)
