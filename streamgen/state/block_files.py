"""The store's files. Each is written once, before any checkpoint names it, and is checked whenever it is read.

A backup copies a folder's files in any order while the daemon goes on. So that the copy is whole, a checkpoint
carries the newest blocks itself for a while, and a file that is no longer needed stays for a while.
"""

import os
import time
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from streamgen.state.checkpoint import STORE, make_private_folder, sync_folder, write_whole
from streamgen.store.blocks import Block, Contents, LostBlockError
from streamgen.text import MINUTE, iso

_LONGEST_BACKUP = 10 * MINUTE
_MOST_CARRIED = 2_000_000  # bytes


def file_name(contents: Contents) -> str:
    return f"state.{iso(contents.first)[:10].replace('-', '')}_{contents.checksum:08x}.msgpack"


@dataclass(frozen=True)
class _OnDisk:
    path: Path
    contents: Contents

    def __call__(self) -> bytes:
        try:
            data = self.path.read_bytes()
            if zlib.crc32(data) == self.contents.checksum:
                return data
            trouble = "is damaged"
        except OSError as error:
            trouble = f"cannot be read ({error.strerror})"
        days = f"{iso(self.contents.first)[:10]} to {iso(self.contents.last)[:10]}"
        raise LostBlockError(
            f"{self.path} {trouble}, so the sessions of {days} are left out. Restore it from a backup."
        )


class BlockFiles:
    def __init__(self, state: Path, carried: dict[str, bytes]) -> None:
        self._folder, self._carried = (state / STORE).absolute(), carried

    def block(self, contents: Contents) -> Block:
        name = file_name(contents)
        if name in self._carried:
            return Block.in_memory(contents, self._carried[name])
        return Block(contents, _OnDisk(self._folder / name, contents))

    def write(self, blocks: Sequence[Block]) -> dict[str, bytes]:
        """Writes those that have no sound file yet. Returns the ones for the checkpoint to carry."""
        carried, room, has_written = {}, _MOST_CARRIED, False
        for block in (block for block in reversed(blocks) if not isinstance(block.read, _OnDisk)):
            make_private_folder(self._folder)
            path, data = self._folder / file_name(block.contents), block.read()
            if not path.exists() or path.read_bytes() != data:  # a backup may have cut it short
                write_whole(self._folder / "state.new", [data]).replace(path)
                has_written = True
            if time.time() - path.stat().st_mtime < _LONGEST_BACKUP and (room := room - len(data)) >= 0:
                carried[path.name] = data
            else:
                block.read = _OnDisk(path, block.contents)  # which frees its memory
        if has_written:
            sync_folder(self._folder)
        return carried

    def delete_others(self, current: Collection[str], previous: Collection[str]) -> None:
        """After a checkpoint. `previous` has the files that the one before it names."""
        for name in set(os.listdir(self._folder) if self._folder.exists() else ()) - set(current):
            path = self._folder / name
            with suppress(OSError):
                if name in previous:
                    path.touch()
                elif name.startswith("state.") and time.time() - path.stat().st_mtime > _LONGEST_BACKUP:
                    path.unlink()
