"""The file that `-o` names. It takes its name only once it is whole."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from streamgen.errors import StreamgenError, UsageError
from streamgen.paths import FOR_ANYONE, PRIVATE, is_stream


def check_target(target: str, types: Sequence[str]) -> None:
    """Before the work, so that a mistake does not waste it."""
    if Path(target).suffix.lower() not in types:
        raise UsageError(f"-o picks the format by extension, so {target} must end in {' or '.join(types)}.")
    folder = os.path.dirname(os.path.realpath(target))
    can_write = is_stream(target) or (os.access(folder, os.W_OK) and not os.path.isdir(target))
    if "://" not in target and not can_write:
        raise StreamgenError(f"Cannot write {target}: its folder is missing or closed to you, or it is a folder.")


@contextmanager
def created(target: str) -> Iterator[IO[bytes]]:
    try:
        with _opened(target) as file:
            yield file
    except OSError as error:
        raise StreamgenError(f"Cannot write {target}: {error.strerror or error}.") from None


def _opened(target: str) -> AbstractContextManager[IO[bytes]]:
    if "://" in target:
        return _uploaded(target)
    return open(target, "wb") if is_stream(target) else _replacing(target)


@contextmanager
def _uploaded(url: str) -> Iterator[IO[bytes]]:
    """Not through `fsspec.open`, which would create a bucket whose name is mistyped."""
    import fsspec  # slow to import

    try:
        storage, path = fsspec.core.url_to_fs(url)
        with storage.transaction, storage.open(path, "wb") as file:
            yield file
    except (StreamgenError, MemoryError):
        raise
    except Exception as error:  # each kind of storage has its own
        raise OSError(str(error).rstrip(".") or type(error).__name__) from None


@contextmanager
def _replacing(target: str) -> Iterator[IO[bytes]]:
    """As a shell's `>` does, it follows a link, and leaves an earlier file's readers as they were."""
    try:
        earlier = os.stat(target)  # before the link is resolved, since the system may forbid following it
    except FileNotFoundError:
        earlier = None
    path = os.path.realpath(target)
    unfinished = Path(f"{path}.{os.getpid()}.partial")
    unfinished.unlink(missing_ok=True)  # of a run that was killed
    try:
        with open(unfinished, "xb", opener=partial(os.open, mode=PRIVATE if earlier else FOR_ANYONE)) as file:
            if earlier:
                _give_access_as_in(earlier, file.fileno())
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _give_access_as_in(earlier: os.stat_result, descriptor: int) -> None:
    """As far as this user and this file system can."""
    mode = stat.S_IMODE(earlier.st_mode) & 0o777
    try:
        os.fchown(descriptor, -1, earlier.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets no more than anyone
    with suppress(OSError):
        os.fchmod(descriptor, mode)
        os.fchown(descriptor, earlier.st_uid, -1)
