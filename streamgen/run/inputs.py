"""What a command was given to read: logs, or tables of clicks. Only tables load pyarrow."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

from streamgen.errors import StreamgenError, UsageError
from streamgen.parsing.parser import Parser, new_secret
from streamgen.paths import is_stream
from streamgen.records.hits import NO_TIME
from streamgen.run.forked_logs import ForkedLogs, can_fork
from streamgen.run.logs import Logs, Timed, batches_ahead, told_once, unreadable
from streamgen.settings import Settings
from streamgen.sources.discovery import anchored, logs_named
from streamgen.sources.feed import Feed
from streamgen.sources.identity import Marks
from streamgen.sources.outputs import is_session_file
from streamgen.sources.progress import Progress
from streamgen.sources.reading import open_raw
from streamgen.tables.layout import Layout, layout_of
from streamgen.tables.roles import chosen_columns

if TYPE_CHECKING:
    from streamgen.tables.reading import Table
    from streamgen.tables.source import Tables

# A path or a list of paths; or a DataFrame, or anything else that Arrow can read.
Given = Any

_LOOKED_AT = 3  # files; an export's folder may begin with a note or a marker
_TABLE_NAME = re.compile(r"\.(?:csv|tsv|parquet|pq|(?:nd)?jsonl?)\b", re.IGNORECASE)
_OTHER_TABLE_NAME = re.compile(r"\.(?:feather|arrow|orc|avro|sqlite3?|db|duckdb|pkl|pickle)$", re.IGNORECASE)
_WORKBOOK_NAME = re.compile(r"\.(?:xlsx?|ods)$", re.IGNORECASE)


class Source(Protocol):
    @property
    def read(self) -> int:
        """New lines or rows so far."""

    @property
    def left_at(self) -> int:
        """Once there is a batch: the time up to which its log had been read before, or NO_TIME."""

    def batches(self, progress: Progress | None = None) -> Iterator[Timed]: ...

    def warnings(self) -> list[str]: ...


class CommandLine(tuple[str, ...]):
    """Names that a command was given. Only those are read by a forked process: a library should not fork its host."""


class HeadStart(NamedTuple):
    source: Source
    secret: int


def _is_frame(given: Given) -> bool:
    return any(hasattr(type(given), name) for name in ("__arrow_c_stream__", "iloc", "collect_schema"))


def _is_stream(name: str) -> bool:
    return name == "-" or is_stream(name)


class Inputs:
    """The first few files decide whether all are logs or all are tables."""

    def __init__(self, given: Given, settings: Settings) -> None:
        self.names: list[str] = []
        self.tables: list[Table] = []
        self.head_start: HeadStart | None = None
        self._may_fork = isinstance(given, CommandLine)
        self._passed_over: list[str] = []
        self._copies: list[IO[bytes]] = []
        self._sessions = settings.sessions
        self._chosen = [name for names in chosen_columns(settings.column).values() for name in names]
        if isinstance(given, io.IOBase):  # its lines would be taken for paths
            raise UsageError("Give the path of the log, not an open file.")
        is_one = isinstance(given, str | os.PathLike | dict) or _is_frame(given) or not isinstance(given, Iterable)
        items = [given] if is_one else list(given)
        if all(isinstance(item, str | os.PathLike) for item in items):
            self.names = list(map(os.fspath, items))
            if self._chosen or not (settings.log_format or settings.json_field):
                self._find_tables()
        elif all(_is_frame(item) or (is_one and isinstance(item, dict)) for item in items):
            self._take_frames(items)
        else:
            raise UsageError("Give paths, or tables such as DataFrames of pandas or Polars, but not a mix or others.")

    def _take_frames(self, frames: list[Given]) -> None:
        from streamgen.tables.reading import InMemory

        tables = list(map(InMemory, frames))
        filled = [table for table in tables if not table.is_empty]
        if filled and not self._chosen and all(table.is_a_log() for table in filled):
            self.names = [self._copied(table.write_as_a_log) for table in filled]
        else:
            self.tables = list(tables)

    def _copied(self, write: Callable[[IO[bytes]], None]) -> str:
        """The name of a private file that lasts as long as these inputs."""
        self._copies.append(copy := tempfile.NamedTemporaryFile())  # noqa: SIM115
        write(copy.file)
        copy.flush()
        return copy.name

    def _layout(self, name: str) -> Layout | None:
        """Looking into a stream would use it up, and a log behind a URL is fetched only once."""
        if _is_stream(name) or ("://" in name and not self._chosen and not _TABLE_NAME.search(name)):
            return None
        return layout_of(name, self._chosen)

    def _find_tables(self) -> None:
        try:
            if self._chosen and len(self.names) == 1 and _is_stream(self.names[0]):
                self._copy_stream(self.names[0])
            elif any(islice(self._which_are_tables(), _LOOKED_AT)):
                self._open_files()
        except OSError as error:
            raise unreadable(error) from None

    def _which_are_tables(self) -> Iterator[bool]:
        """For each file that can tell."""
        names = self.names[:_LOOKED_AT]
        if name := next(filter(_WORKBOOK_NAME.search, names), None):
            raise StreamgenError(f"{name} is a workbook. Save its sheet of clicks as CSV UTF-8, and give that.")
        if name := next(filter(_OTHER_TABLE_NAME.search, names), None):
            raise StreamgenError(f"{name} is in a form that streamgen does not read. Save its table as Parquet or CSV.")
        for name in (file for given in self.names for file in logs_named([given])):
            layout = None
            with suppress(OSError):  # whoever reads it next will say so
                layout = self._layout(name)
            if not (layout and layout.is_empty):
                yield layout is not None

    def _open_files(self) -> None:
        from streamgen.tables.reading import File

        for name in logs_named(self.names):
            if is_session_file(name, self._sessions):
                continue
            if layout := None if _is_stream(name) else layout_of(name, self._chosen):
                self.tables.append(File(name, layout))
            elif os.path.isfile(name) and not os.path.getsize(name):
                continue
            elif name in self.names:
                raise UsageError(f"{name} is no table of clicks, and other files are. Give logs and tables apart.")
            else:
                self._passed_over.append(f"{name} was passed over, as it is no table of clicks and other files are.")

    def _copy_stream(self, name: str) -> None:
        from streamgen.tables.reading import File

        with open_raw(name) as stream:
            copy = self._copied(lambda file: shutil.copyfileobj(stream, file))
        label = "standard input" if name == "-" else name
        if not (layout := layout_of(copy, self._chosen)):
            raise UsageError(f"{label} has no column {self._chosen[0]}. If it is a log, give --column ''.")
        self.tables = [File(copy, layout, label)]

    @classmethod
    def begun(cls, names: CommandLine, settings: Settings) -> "Inputs":
        """For a replay without a state, which has nothing to load first. Where it can, reading begins now."""
        inputs = cls(names, settings)
        if inputs.forks and not settings.workers and not settings.scheduler:
            secret = new_secret()
            inputs.head_start = HeadStart(inputs.source(settings, secret, None), secret)
        return inputs

    @property
    def forks(self) -> bool:
        return self._may_fork and not self.tables and can_fork(self.names)

    def anchor(self) -> None:
        """Lets them be read again from another working folder."""
        self.names = list(map(anchored, self.names))

    @property
    def can_be_read_again(self) -> bool:
        return bool(self.tables) or not any(map(_is_stream, self.names))

    def visitor_type(self, settings: Settings) -> Any:
        """The Arrow type of the ids."""
        import pyarrow as pa

        from streamgen.tables.plan import Plan

        plan = Plan.of(self.tables[0], settings) if self.tables else None
        return plan.visitor_type if plan else pa.string()

    def only_logs(self, refuser: str) -> list[str]:
        if self.tables:
            raise UsageError(
                f"{refuser} reads logs, and {self.tables[0].label} is a table of clicks. "
                "`streamgen replay` reads it, in one process."
            )
        return self.names

    def source(self, settings: Settings, secret: int, marks: Marks | None, *, keep_clients: bool = False) -> Source:
        """With `marks`, it gives only what is new to them, and adds that."""
        if self.tables:
            from streamgen.tables.source import Tables

            tables = Tables(self.tables, settings, secret, marks, keep_clients=keep_clients)
            return _TablesAhead(tables, self._passed_over)

        def open_logs(make_feed: Callable[..., Feed]) -> Logs:
            parser = Parser(settings, secret, keep_clients=keep_clients)
            return Logs(self.names, marks or Marks(), parser, secret, resumable=marks is not None, make_feed=make_feed)

        return ForkedLogs(self.names, open_logs, marks) if self.forks else open_logs(Feed)


def paths_in(given: Given) -> list[str]:
    """As far as can be told without using an iterator up."""
    if isinstance(given, Inputs):
        return given.names
    items = given if isinstance(given, list | tuple | set) else [given]
    return [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]


class _TablesAhead:
    """Tables, read on a thread of their own."""

    left_at = NO_TIME  # a table's rows have no order to carry on in

    def __init__(self, source: "Tables", warnings: list[str]) -> None:
        self._source, self._warnings = source, warnings

    @property
    def read(self) -> int:
        return self._source.read

    def batches(self, progress: Progress | None = None) -> Iterator[Timed]:
        return batches_ahead(self._source.batches(progress))

    def warnings(self) -> list[str]:
        return told_once([*self._source.warnings(), *self._warnings])
