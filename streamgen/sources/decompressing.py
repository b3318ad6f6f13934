"""The bytes inside a compressed file, whose kind is known by its first bytes."""

import bz2
import gzip
import lzma
from collections.abc import Iterator
from typing import IO, Any, cast

from streamgen.sources.blocks import BLOCK, UNPACK_IT, Blocks, blocks_of, raise_unless_damage
from streamgen.sources.spool import zstd

_CAREFUL_BLOCK = 1 << 10  # near a damaged end, where a failing read loses what it had decoded
_GZIP, _BZIP2, _XZ, _ZSTD = b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"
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
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long` writes


def is_compressed(opening: bytes) -> bool:
    return opening.startswith((_GZIP, _BZIP2, _XZ, _ZSTD, _PARALLEL_ZSTD, *_OTHER_PACKERS))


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
            raise_unless_damage(error)
        file.seek(0)
    with gzip.GzipFile(fileobj=file, mode="rb") as plain:
        while given and (passed := len(plain.read1(min(given, BLOCK)))):
            given -= passed
        yield from blocks_of(plain, _CAREFUL_BLOCK if file.seekable() else BLOCK)


def decompressed(file: IO[bytes], opening: bytes) -> Iterator[bytes]:
    if opening.startswith(_GZIP):
        return _gunzipped(file)
    if packer := next((name for mark, name in _OTHER_PACKERS.items() if opening.startswith(mark)), None):
        raise ValueError(f"it is packed with {packer}. {UNPACK_IT}")
    if opening.startswith((_ZSTD, _PARALLEL_ZSTD)):
        return blocks_of(zstd.ZstdFile(file, options=_LONG_WINDOW))
    return blocks_of(bz2.BZ2File(file) if opening.startswith(_BZIP2) else lzma.LZMAFile(file))
