"""The text inside a file that is compressed, or a zip or tar archive, or an export. Each is known by its content."""

import io
import shutil
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from streamgen.parsing.fields import MAX_LINE
from streamgen.sources import reshaping
from streamgen.sources.ahead import ahead
from streamgen.sources.blocks import BLOCK, UNPACK_IT, Blocks, blocks_of
from streamgen.sources.decompressing import decompressed, is_compressed

_BLOCKS_AHEAD = 16
_SPARE_THREADS = threading.Semaphore(2)  # so that memory does not grow with the number of logs that are merged
_DEEPEST = 4  # layers, as in a zip of a .tar.gz of .gz files
_ZIP, PARQUET_MARK = b"PK\x03\x04", b"PAR1"
_ENCRYPTED, _DEFLATE64 = 1, 9  # a flag and a method in zip files


def _is_tar(opening: bytes) -> bool:
    """Its mark follows a member's name, which is padded with NULs."""
    return opening[257:263] in (b"ustar\0", b"ustar ") and b"\0" in opening[:257]


def is_packed(opening: bytes) -> bool:
    """False for plain lines."""
    is_archive = is_compressed(opening) or opening.startswith((_ZIP, PARQUET_MARK)) or _is_tar(opening)
    is_export = reshaping.is_json_document(opening) or reshaping.message_column(opening) is not None
    return is_archive or is_export or reshaping.is_drawn_table(opening) or reshaping.ends_lines_with_return(opening)


@contextmanager
def _seekable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """For a kind of file that lists its content at its end."""
    if file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        yield copy


def _parquet_lines(file: IO[bytes]) -> Iterator[bytes]:
    from streamgen.sources.parquet import lines_of_parquet  # loads pyarrow

    with _seekable(file) as whole:
        yield from lines_of_parquet(whole)


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
    with _seekable(file) as whole, zipfile.ZipFile(whole) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, _zip_content(archive, member)


def _zip_content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.flag_bits & _ENCRYPTED or member.compress_type == _DEFLATE64:
        raise ValueError(f"it has a password, or is packed with Deflate64. {UNPACK_IT}")
    with archive.open(member) as content:
        yield from blocks_of(content)


def _tar_members(file: IO[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
    def content(stream: Any, left: int) -> Iterator[bytes]:
        while left:  # not through `extractfile`, which drops the last read of a member that is cut short
            if not (block := stream.read(min(left, BLOCK))):
                raise EOFError("the archive ends in the middle of this file")
            left -= len(block)
            yield block

    with tarfile.open(fileobj=file, mode="r|", bufsize=BLOCK) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, content(archive.fileobj, member.size)


def _on_a_spare_thread(blocks: Iterator[bytes]) -> Generator[bytes, None, None]:
    if not _SPARE_THREADS.acquire(blocking=False):
        yield from blocks
        return
    try:
        yield from ahead(blocks, _BLOCKS_AHEAD)
    finally:
        _SPARE_THREADS.release()


class Unpacked(Blocks):
    """A packed file's lines. The files in an archive follow one another, and `members` says where each began."""

    def __init__(self, file: IO[bytes], opening: bytes) -> None:
        self.members: list[tuple[int, str]] = []
        self.is_archive = False
        self._given = 0
        self._ahead: Generator[bytes, None, None] | None = None
        super().__init__(self._counted(self._text(file, opening, 0)))

    def unpack_ahead(self) -> None:
        """From now on a thread does the unpacking, if one is to spare, until this is closed."""
        if not self._ahead:
            self._blocks = self._ahead = _on_a_spare_thread(self._blocks)

    def close(self) -> None:
        if self._ahead:
            self._ahead.close()
        super().close()

    def _counted(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self._given += len(block)
            yield block

    def _text(self, file: IO[bytes], opening: bytes, depth: int) -> Iterator[bytes]:
        if depth > _DEEPEST:
            raise ValueError("its archives are nested too deeply")
        if is_compressed(opening):
            yield from self._inside(decompressed(file, opening), depth + 1)
        elif opening.startswith(_ZIP):
            yield from self._joined(_zip_members(file), depth + 1)
        elif _is_tar(opening):
            yield from self._joined(_tar_members(file), depth + 1)
        elif opening.startswith(PARQUET_MARK):
            yield from _parquet_lines(file)
        elif reshaping.is_json_document(opening):
            yield from reshaping.entries_of_document(blocks_of(file), opening)
        elif (column := reshaping.message_column(opening)) is not None:
            yield from reshaping.cells_of_column(_lines_of(file), column)
        elif reshaping.is_drawn_table(opening):
            yield from reshaping.rows_of_drawn_table(_lines_of(file))
        elif reshaping.ends_lines_with_return(opening):
            yield from (block.replace(b"\r", b"\n") for block in blocks_of(file))
        else:
            yield from blocks_of(file)

    def _inside(self, blocks: Iterator[bytes], depth: int) -> Iterator[bytes]:
        inner = Blocks(blocks)
        opening = inner.opening()
        yield from self._text(cast(IO[bytes], inner), opening, depth) if is_packed(opening) else inner.rest()
        if inner.damage:
            raise EOFError(inner.damage)

    def _joined(self, members: Iterator[tuple[str, Iterator[bytes]]], depth: int) -> Iterator[bytes]:
        self.is_archive, damage = True, ""
        for name, content in members:
            if name.rpartition("/")[2].startswith("."):  # hidden, as the notes are that macOS adds
                continue
            self.members.append((self._given, name))
            text = Blocks(self._inside(content, depth))
            yield from _whole_lines(text)
            damage = damage or (text.damage and f"{name}: {text.damage}")
        if damage:
            raise EOFError(damage)


def _lines_of(file: IO[bytes]) -> Iterable[bytes]:
    return io.BufferedReader(file) if isinstance(file, Blocks) else file


def _whole_lines(text: Blocks) -> Iterator[bytes]:
    """The last line gets an end, unless it was cut short."""
    unfinished = b""
    for block in text.rest():
        lines, newline, unfinished = (unfinished + block).rpartition(b"\n")
        unfinished = unfinished[-2 * MAX_LINE :]  # enough to see that it is too long
        yield lines + newline
    if unfinished and not text.damage:
        yield unfinished + b"\n"
