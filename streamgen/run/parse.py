"""`parse`: shows how each line is read, file by file."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing

from streamgen.pages.naming import with_home
from streamgen.parsing.parser import LineRead, Parser
from streamgen.run.logs import unreadable
from streamgen.settings import Settings
from streamgen.sources.blocks import damage_warning
from streamgen.sources.chunks import ChunkReader
from streamgen.sources.discovery import logs_named
from streamgen.sources.reading import Reader


def parse(names: Iterable[str], settings: Settings) -> Iterator[list[LineRead]]:
    parser, several_hosts = Parser(settings, 0), False
    for name in logs_named(names):
        try:
            for rows in _rows(name, parser):
                several_hosts = several_hosts or any(page and page[0] != "/" for page in {row.page for row in rows})
                if several_hosts:
                    for row in rows:
                        row.page = row.page and with_home(row.page, parser.settings.home)
                yield rows
        except OSError as error:
            raise unreadable(error) from None


def _rows(name: str, parser: Parser) -> Iterator[list[LineRead]]:
    with closing(Reader(name)) as reader:
        for parsed in ChunkReader(reader).chunks(parser):
            yield [row for run in parsed.runs for row in parser.described(parsed, run)]
        if reader.damage:
            logging.getLogger("streamgen").warning(damage_warning(name, reader.damage))
