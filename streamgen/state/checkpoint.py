"""The checkpoint file: one msgpack map of `format`, `checksum` and `body`.

The body's parts are decoded only when asked for, so a query loads neither numba nor the open sessions.

A save goes in this order, so that a crash at any point leaves a whole state:
1. Write the store's new files, and sync them.
2. Write the new checkpoint to a temporary file, and sync it.
3. Link the current one as the previous.
4. Rename the new one over the current, and sync the folder.
5. Delete the store's files that neither names any more.
"""

import logging
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from streamgen.errors import StreamgenError
from streamgen.paths import PRIVATE

FORMAT = 2
CURRENT, PREVIOUS, DAMAGED = "state.msgpack", "state.previous.msgpack", "state.damaged.msgpack"
STORE = "store"


class _Version(msgspec.Struct):
    format: int


class _Envelope(msgspec.Struct):
    format: int
    checksum: int
    body: msgspec.Raw


def _encode(value: Any) -> Any:
    if hasattr(value, "indptr"):
        return {"shape": value.shape, "data": value.data, "indices": value.indices, "indptr": value.indptr}
    if hasattr(value, "ndim"):
        return (
            {"dtype": value.dtype.str, "shape": value.shape, "bytes": value.ravel().data}
            if value.ndim
            else value.item()
        )
    raise TypeError(f"cannot save a {type(value).__name__}")


def decoded_array(value: dict[str, Any]) -> Any:
    import numpy as np  # the parts that `status` reads hold no array

    return np.frombuffer(value["bytes"], value["dtype"]).reshape(value["shape"]).copy()


def _decode(_kind: Any, value: dict[str, Any]) -> Any:
    if "indptr" not in value:
        return decoded_array(value)
    from scipy.sparse import csr_array

    return csr_array(tuple(decoded_array(value[name]) for name in ("data", "indices", "indptr")), tuple(value["shape"]))


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode)


def part_name(kind: str, site: str) -> str:
    """Of a part that each site has. `site` is its key."""
    return f"{kind}:{site}"


class Checkpoint:
    def __init__(self, body: bytes | msgspec.Raw, version: int = FORMAT) -> None:
        self._parts = msgspec.msgpack.decode(body, type=dict[str, msgspec.Raw])
        self.format = version
        self.warning = ""

    def __contains__(self, name: str) -> bool:
        return name in self._parts

    def part(self, name: str, kind: Any) -> Any:
        return msgspec.msgpack.decode(self._parts[name], type=kind, dec_hook=_decode)

    def lost_files(self, folder: Path) -> list[str]:
        """The store's files that it needs, and that are missing or have the wrong size. None of them is read."""
        if self.format == 1:
            return []
        sizes, carried = self.part("files", dict[str, int]), self.part("carried", dict[str, memoryview])
        return [name for name, size in sizes.items() if name not in carried and _size_of(folder / STORE / name) != size]


def _size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _checksum(body: bytes | msgspec.Raw, version: int) -> int:
    """It starts from the version, so that a damaged version is not taken for a newer one."""
    return zlib.crc32(memoryview(body), version - 1)


def _verified(path: Path) -> Checkpoint:
    data = path.read_bytes()
    version = msgspec.msgpack.decode(data, type=_Version).format
    with suppress(msgspec.ValidationError):
        envelope = msgspec.msgpack.decode(data, type=_Envelope)
        for known in range(FORMAT, 0, -1):
            if _checksum(envelope.body, known) == envelope.checksum:
                if known != version:
                    raise ValueError("its format number is wrong")
                return Checkpoint(envelope.body, version)
    if version > FORMAT:
        raise StreamgenError(
            f"{path} has format version {version}, from a newer streamgen; this one reads up to {FORMAT}. "
            "It has not been touched. Upgrade streamgen, or use another folder."
        )
    raise ValueError("its checksum is wrong")


def load(folder: Path) -> Checkpoint | None:
    """The current checkpoint, or the previous if only that is whole. None if there has never been one."""
    if not (folder / CURRENT).exists() and not (folder / PREVIOUS).exists():
        return None
    current = previous = None
    try:
        current, trouble = _verified(folder / CURRENT), "names files that its store lacks"
        if not current.lost_files(folder):
            return current
    except (FileNotFoundError, ValueError) as damage:
        trouble = f"is corrupt ({damage})"
    with suppress(FileNotFoundError, ValueError):
        previous = _verified(folder / PREVIOUS)
    if current and (not previous or previous.lost_files(folder)):
        return current  # its reader warns of what is lost
    if not previous:
        raise StreamgenError(
            f"{folder / CURRENT} {trouble}, and there is no sound earlier checkpoint. "
            "Restore it from a backup, or move the folder away and replay the logs."
        )
    previous.warning = f"{folder / CURRENT} {trouble}, so the previous checkpoint is used."
    logging.getLogger("streamgen").warning(previous.warning)
    return previous


def set_aside_damaged(folder: Path) -> None:
    """Keeps a damaged checkpoint from becoming the previous one at the next save."""
    if (folder / CURRENT).exists():
        (folder / CURRENT).replace(folder / DAMAGED)


def privately(path: str, flags: int) -> int:
    """An opener for files that only their folder's owner, or this user, may read."""
    descriptor = os.open(path, flags | os.O_NOFOLLOW, PRIVATE)
    _give_to_owner_of(os.path.dirname(path) or ".", descriptor)
    return descriptor


def make_private_folder(folder: Path) -> None:
    """Inside a state."""
    with suppress(FileExistsError):
        folder.mkdir(0o700)
        _give_to_owner_of(folder.parent, descriptor := os.open(folder, os.O_RDONLY | os.O_NOFOLLOW))
        os.close(descriptor)


def _give_to_owner_of(folder: Path | str, descriptor: int) -> None:
    """Otherwise one command under sudo would lock a service out of its state."""
    if os.geteuid() == 0:
        with suppress(OSError):  # in a container or on a share, root may lack the right
            os.fchown(descriptor, (owner := os.stat(folder)).st_uid, owner.st_gid)


def write_whole(path: Path, pieces: Iterable[bytes]) -> Path:
    """A private file that is on the disk when this returns, or else is not there."""
    try:
        with open(path, "wb", opener=privately) as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _map_of(size: int) -> bytes:
    """How a msgpack map begins. Its keys and values follow in turn."""
    return b"\xdf" + size.to_bytes(4)


def _pieces(parts: dict[str, object]) -> Iterator[bytes]:
    """The file, a part at a time, since that of many sites is too large to hold beside them."""
    yield _map_of(3) + encode("format") + encode(FORMAT) + encode("body")
    yield (opening := _map_of(len(parts)))
    checksum = _checksum(opening, FORMAT)
    for name, part in parts.items():
        yield (piece := encode(name) + encode(part() if callable(part) else part))
        checksum = zlib.crc32(piece, checksum)
    yield encode("checksum") + encode(checksum)


def save(folder: Path, parts: dict[str, object]) -> None:
    """A part may be a function that makes it."""
    new, link = write_whole(folder / "state.new", _pieces(parts)), folder / "state.link"
    if (folder / CURRENT).exists():
        link.unlink(missing_ok=True)
        link.hardlink_to(folder / CURRENT)
        link.replace(folder / PREVIOUS)
    new.replace(folder / CURRENT)
    sync_folder(folder)
