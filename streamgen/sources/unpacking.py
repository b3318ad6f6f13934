"""The text inside a file that is compressed, or a zip or tar archive, or an export. Each is known by its content."""

import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Generator, Iterable, Iterator
from typing import IO, Any, cast

from streamgen.errors import StreamgenError
from streamgen.parsing.fields import MAX_LINE
from streamgen.sources import reshaping
from streamgen.sources.ahead import ahead
from streamgen.sources.spool import zstd

OPENING = 1 << 13  # bytes by which a file's kind is known
_BLOCK = 1 << 19
_BLOCKS_AHEAD = 16
_SPARE_THREADS = threading.Semaphore(2)  # so that memory does not grow with the number of logs that are merged
_CAREFUL_BLOCK = 1 << 10  # near a damaged end, where a failing read loses what it had decoded
_DEEPEST = 4  # layers, as in a zip of a .tar.gz of .gz files
_GZIP, _BZIP2, _XZ, _ZSTD, _ZIP = b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
_PARALLEL_ZSTD = b"P*M\x18"  # pzstd begins with a frame that is to be skipped
_OTHER_PACKERS = {
    b"\x04\x22\x4d\x18": "lz4",
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"\x1f\x9d": "compress",
    b"\x89LZO\0": "lzop",
    b"LZIP\x01": "lzip",
    b"Rar!\x1a\x07": "rar",
    b"]\0\0\x80\0": "lzma",
}
_ENCRYPTED, _DEFLATE64 = 1, 9  # a flag and a method in zip files. Windows packs large files so
_UNPACK_IT = "Unpack it first"
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long` writes


def _is_compressed(opening: bytes) -> bool:
    return opening.startswith((_GZIP, _BZIP2, _XZ, _ZSTD, _PARALLEL_ZSTD, *_OTHER_PACKERS))


def damage_warning(name: str, damage: str) -> str:
    """Of a file whose text has ended early, for this reason."""
    if damage.endswith(_UNPACK_IT):
        return f"{name} holds text that cannot be read: {damage}."
    return f"{name} is truncated or damaged, so it was read only up to the damage ({damage})."


def _is_tar(opening: bytes) -> bool:
    """Its mark follows a member's name, which is padded with NULs."""
    return opening[257:263] in (b"ustar\0", b"ustar ") and b"\0" in opening[:257]


def is_packed(opening: bytes) -> bool:
    """False for plain lines."""
    is_archive = _is_compressed(opening) or opening.startswith(_ZIP) or _is_tar(opening)
    is_export = reshaping.is_json_document(opening) or reshaping.message_column(opening) is not None
    return is_archive or is_export or reshaping.is_drawn_table(opening) or reshaping.ends_lines_with_return(opening)


class Blocks(io.RawIOBase):
    """Blocks of bytes as a file. If their source turns out to be damaged, the file ends there and `damage` says why."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.damage = ""
        self._blocks = iter(blocks)
        self._held = memoryview(b"")

    def _next(self) -> bytes:
        try:
            return next(filter(None, self._blocks), b"")
        except Exception as error:  # each decompressor has its own
            _raise_unless_damage(error)
            self.damage = str(error) or type(error).__name__
            return b""

    def opening(self) -> bytes:
        """The first bytes, which are still read afterwards."""
        while len(self._held) < OPENING and (block := self._next()):
            self._held = memoryview(bytes(self._held) + block)
        return bytes(self._held[:OPENING])

    def rest(self) -> Iterator[bytes]:
        held, self._held = bytes(self._held), memoryview(b"")
        yield held
        yield from iter(self._next, b"")

    def readinto(self, buffer: Any) -> int:
        held = self._held or memoryview(self._next())
        size = min(len(buffer), len(held))
        buffer[:size], self._held = held[:size], held[size:]
        return size

    def readable(self) -> bool:
        return True


def _raise_unless_damage(error: Exception) -> None:
    """A failure of the disk, the network or the machine says nothing about the file."""
    if isinstance(error, StreamgenError | MemoryError) or (isinstance(error, OSError) and error.errno):
        raise error


def blocks_of(file: Any, size: int = _BLOCK) -> Iterator[bytes]:
    """One step of a decompressor at a time, so that a failing step takes no earlier one with it."""
    read = file.read if isinstance(file, io.RawIOBase) else file.read1
    return iter(lambda: read(size), b"")


def _gunzipped(file: IO[bytes]) -> Iterator[bytes]:
    """The fast decompressor drops all that a failing read had decoded, so the plain one goes over a damaged end."""
    given = 0
    if file.seekable():
        from xopen import xopen  # slow to import

        try:  # in blocks, or it would wait for half a megabyte of a remote file before giving the first line
            with xopen(cast(Any, Blocks(blocks_of(file))), "rb", threads=0, format="gz") as fast:
                for block in blocks_of(fast):
                    given += len(block)
                    yield block
            return
        except Exception as error:
            _raise_unless_damage(error)
        file.seek(0)
    with gzip.GzipFile(fileobj=file, mode="rb") as plain:
        while given and (passed := len(plain.read1(min(given, _BLOCK)))):
            given -= passed
        yield from blocks_of(plain, _CAREFUL_BLOCK if file.seekable() else _BLOCK)


def _decompressed(file: IO[bytes], opening: bytes) -> Iterator[bytes]:
    if opening.startswith(_GZIP):
        return _gunzipped(file)
    if packer := next((name for mark, name in _OTHER_PACKERS.items() if opening.startswith(mark)), None):
        raise ValueError(f"it is packed with {packer}. {_UNPACK_IT}")
    if opening.startswith((_ZSTD, _PARALLEL_ZSTD)):
        return blocks_of(zstd.ZstdFile(file, options=_LONG_WINDOW))
    return blocks_of(bz2.BZ2File(file) if opening.startswith(_BZIP2) else lzma.LZMAFile(file))


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
    if not file.seekable():
        with tempfile.TemporaryFile() as copy:  # a zip archive lists its members at its end
            shutil.copyfileobj(file, copy)
            yield from _zip_members(copy)
        return
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, _zip_content(archive, member)


def _zip_content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.flag_bits & _ENCRYPTED or member.compress_type == _DEFLATE64:
        raise ValueError(f"it has a password, or is packed with Deflate64. {_UNPACK_IT}")
    with archive.open(member) as content:
        yield from blocks_of(content)


def _tar_members(file: IO[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
    def content(stream: Any, left: int) -> Iterator[bytes]:
        while left:  # not through `extractfile`, which drops the last read of a member that is cut short
            if not (block := stream.read(min(left, _BLOCK))):
                raise EOFError("the archive ends in the middle of this file")
            left -= len(block)
            yield block

    with tarfile.open(fileobj=file, mode="r|", bufsize=_BLOCK) as archive:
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
        if _is_compressed(opening):
            yield from self._inside(_decompressed(file, opening), depth + 1)
        elif opening.startswith(_ZIP):
            yield from self._joined(_zip_members(file), depth + 1)
        elif _is_tar(opening):
            yield from self._joined(_tar_members(file), depth + 1)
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
