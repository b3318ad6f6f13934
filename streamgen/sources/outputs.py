"""Keeps what streamgen writes apart from what it reads, where both lie in one folder."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from streamgen.errors import UsageError
from streamgen.sources.discovery import expand

_ROTATED = re.compile(r"[.-][\d-]+")  # after a file's name
# How sessions begin as JSON and as CSV, and a result as JSON, CSV and HTML.
_OWN_STARTS = (b'{"start":', b'"start","end","pages"', b'{"lines":', b'"id","label","share"', b"<!doctype html")


def _is_ours(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(max(map(len, _OWN_STARTS))).lower().startswith(_OWN_STARTS)
    return False


def is_session_file(path: str, sessions: str) -> bool:
    """Whether a file is the one that `sessions` names, or a rotated one such as `sessions.jsonl.1`."""
    if not sessions:
        return False
    rest = os.path.abspath(path).removeprefix(os.path.abspath(sessions))
    return not rest or bool(_ROTATED.fullmatch(rest) and _is_ours(path))


def refuse_to_overwrite(names: Iterable[str], target: object, flag: str) -> None:
    """A folder or a shell's glob may take in an earlier output, and that does no harm. But it must not be a log."""
    if not target or not os.path.isfile(path := str(target)) or _is_ours(path):
        return
    files = (file for name in names if "://" not in name for file in expand(name))
    is_target = [os.path.samefile(file, path) for file in files]
    # An empty one is an output that has had no row yet, unless there is nothing else to read.
    if any(is_target) and (os.path.getsize(path) or all(is_target)):
        raise UsageError(f"{path} is among the files to read, and {flag} would write to it. Name another file.")
