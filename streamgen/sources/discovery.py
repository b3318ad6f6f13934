"""Which files a name on the command line stands for."""

import glob
import os
import re
from collections.abc import Iterable

from streamgen.errors import StreamgenError

_OF_A_STATE = re.compile(r"state\.(?:(?:\w+\.)?msgpack|new|link|receipt(?:\.new)?)|lock|streamgen\.sock")


def expand(name: str) -> list[str]:
    """The files at a path, in a folder at any depth, or matching a glob. Hidden ones, and a state's, are left out."""
    if "://" in name:
        import fsspec  # slow to import

        storage, path = fsspec.core.url_to_fs(name)
        found = storage.glob(path) if glob.has_magic(path) else storage.find(path)
        return [storage.unstrip_protocol(path) for path in found if not storage.isdir(path)]
    files = []
    for path in [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True)):
        if os.path.isdir(path):
            files += sorted(filter(os.path.isfile, glob.glob(glob.escape(path) + "/**", recursive=True)))
        elif os.path.exists(path):
            files.append(path)
    return [path for path in files if path == name or not _OF_A_STATE.fullmatch(os.path.basename(path))]


def anchored(name: str) -> str:
    """The same path or glob, in a form that still holds after a change of the working folder."""
    if name == "-" or "://" in name or os.path.isabs(name):
        return name
    return os.path.join(os.getcwd() if os.path.exists(name) else glob.escape(os.getcwd()), name)


def logs_named(names: Iterable[str]) -> list[str]:
    files: list[str] = []
    for name in names:
        try:
            found = [name] if name == "-" else expand(name)
        except Exception as error:  # each kind of storage has its own
            raise StreamgenError(f"Cannot list {name}: {error}") from None
        if not found:
            raise StreamgenError(f"There is no log at {name}. Give a file, a folder, a glob, or - for standard input.")
        files += found
    return list(dict.fromkeys(files))
