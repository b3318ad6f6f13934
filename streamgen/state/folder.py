"""A state folder is private, and has one writer at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamgen.errors import StreamgenError, UsageError
from streamgen.state.checkpoint import STORE, privately

SOCKET = "streamgen.sock"
_MAX_ADDRESS = 100  # bytes; systems allow a few more
_LOCK = "lock"  # it also holds the socket's path, while a daemon has moved that


def state_folder(given: str | os.PathLike[str]) -> Path:
    """A path that a user gave. No shell has expanded a `~` in Python, or after `--state=`."""
    folder = Path(given)
    if os.path.exists(folder):
        return folder
    if "://" in os.fspath(given):
        raise UsageError(f"A state is kept in a local folder, so it cannot be at {os.fspath(given)}.")
    return Path(os.path.expanduser(folder))


class Lock:
    """Held until closed, or until the process dies."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            # A folder that holds other things is left as it is. Its state's files are private anyway.
            if all(path.name.startswith("state.") or path.name in (_LOCK, SOCKET, STORE) for path in folder.iterdir()):
                folder.chmod(0o700)
            self._file = open(folder / _LOCK, "ab+", opener=privately)  # noqa: SIM115
        except OSError as error:
            raise StreamgenError(
                f"Cannot keep a state in {folder}: {error.strerror}. Name a folder that you may write."
            ) from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise StreamgenError(
                f"Another streamgen is already using the state in {folder}. Stop it, or name another folder."
            ) from None
        self._file.truncate(0)

    def advertise(self, socket: Path) -> None:
        """With the lock's own identity, so that a copy of the folder does not lead to this daemon."""
        self._file.write(os.fsencode(f"{_identity(os.fstat(self._file.fileno()))}\n{socket.absolute()}"))
        self._file.flush()

    def check(self) -> None:
        """Another process may have begun a new state where this one was, and that must not be overwritten."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.samestat(os.fstat(self._file.fileno()), (self._folder / _LOCK).stat()):
                return
        raise StreamgenError(
            f"The state in {self._folder} was deleted, moved or replaced while in use, so nothing more is saved there. "
            "Start again to carry on with what is there now."
        )

    def close(self) -> None:
        self._file.close()


def _identity(lock: os.stat_result) -> str:
    return f"{lock.st_dev} {lock.st_ino}"


def socket_of(folder: Path) -> Path:
    """Where the folder's daemon listens, if one runs."""
    with suppress(OSError):
        identity, _, path = os.fsdecode((folder / _LOCK).read_bytes()).partition("\n")
        if identity == _identity((folder / _LOCK).stat()):
            return Path(path)
    return folder / SOCKET


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """A path that is too long for an address is reached through its folder's descriptor."""
    if len(bytes(path)) < _MAX_ADDRESS:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
