"""The checkpoint file: one msgpack map of `format`, `checksum` and `body`.

The body's parts are decoded only when asked for, so a query loads neither numba nor the open sessions.

A save goes in this order, so that a crash at any point leaves a whole checkpoint:
1. Write the new one to a temporary file, and sync it.
2. Link the current one as the previous.
3. Rename the new one over the current, and sync the folder.
"""

import logging
import os
import zlib
from pathlib import Path
from typing import Any

import msgspec

from streamgen.errors import StreamgenError

FORMAT = 1
CURRENT, PREVIOUS, DAMAGED = "state.msgpack", "state.previous.msgpack", "state.damaged.msgpack"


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


def _decode(_kind: Any, value: dict[str, Any]) -> Any:
    import numpy as np  # the parts that `status` reads hold no array

    if "indptr" in value:
        from scipy.sparse import csr_array

        return csr_array(
            tuple(_decode(None, value[name]) for name in ("data", "indices", "indptr")), tuple(value["shape"])
        )
    return np.frombuffer(value["bytes"], value["dtype"]).reshape(value["shape"]).copy()


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode)


class Checkpoint:
    def __init__(self, body: msgspec.Raw, warning: str = "") -> None:
        self._parts = msgspec.msgpack.decode(body, type=dict[str, msgspec.Raw])
        self.warning = warning

    def part(self, name: str, kind: Any) -> Any:
        return msgspec.msgpack.decode(self._parts[name], type=kind, dec_hook=_decode)


def _verified(path: Path) -> msgspec.Raw:
    data = path.read_bytes()
    if (version := msgspec.msgpack.decode(data, type=_Version).format) > FORMAT:
        raise StreamgenError(
            f"{path} has format version {version}, from a newer streamgen; this one reads up to {FORMAT}. "
            "It has not been touched. Upgrade streamgen, or use another folder."
        )
    envelope = msgspec.msgpack.decode(data, type=_Envelope)
    if zlib.crc32(memoryview(envelope.body)) != envelope.checksum or version < 1:
        raise ValueError("its checksum is wrong")
    return envelope.body


def load(folder: Path) -> Checkpoint | None:
    """The current checkpoint, or the previous if that is damaged. None if there has never been one."""
    if not (folder / CURRENT).exists() and not (folder / PREVIOUS).exists():
        return None
    try:
        return Checkpoint(_verified(folder / CURRENT))
    except (FileNotFoundError, ValueError) as damage:
        try:
            body = _verified(folder / PREVIOUS)
        except (FileNotFoundError, ValueError):
            raise StreamgenError(
                f"{folder / CURRENT} is corrupt ({damage}), and there is no sound earlier checkpoint. "
                "Restore it from a backup, or move the folder away and replay the logs."
            ) from None
        warning = f"{folder / CURRENT} was corrupt ({damage}), so the previous checkpoint is used."
        logging.getLogger("streamgen").warning(warning)
        return Checkpoint(body, warning)


def set_aside_damaged(folder: Path) -> None:
    """Keeps a damaged checkpoint from becoming the previous one at the next save."""
    if (folder / CURRENT).exists():
        (folder / CURRENT).replace(folder / DAMAGED)


def save(folder: Path, parts: dict[str, object]) -> None:
    body = encode(parts)
    # The body comes last, so the envelope is written around it without another copy.
    opening = encode(_Envelope(FORMAT, zlib.crc32(body), msgspec.Raw(b"\xc0")))[:-1]
    new, link = folder / "state.new", folder / "state.link"
    try:
        with open(new, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.writelines([opening, body])
            file.flush()
            os.fsync(file.fileno())
        if (folder / CURRENT).exists():
            link.unlink(missing_ok=True)
            link.hardlink_to(folder / CURRENT)
            link.replace(folder / PREVIOUS)
        new.replace(folder / CURRENT)
    finally:
        new.unlink(missing_ok=True)
    directory = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
