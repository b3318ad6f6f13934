"""Finds what rotation has made of a log: by the usual names, and by content when those find nothing."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache

from streamgen.records.hits import NO_TIME
from streamgen.sources.identity import Mark, Marks, head_of, stands_at
from streamgen.sources.reading import COMPRESSED_NAME, Reader, RewrittenError
from streamgen.sources.traces import PROOF, unpacked
from streamgen.text import iso

_MONTH_OR_DAY = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?|mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?"
    "|sat(?:urday)?|sun(?:day)?"
)
_DATE_TEXT = rf"(?:[\d._:-]|{_MONTH_OR_DAY}|(?<=\d)[thmsdz]|w(?=\d))"
# A number or a date at the end, perhaps before an extension of logrotate's `addextension`.
_LAST_STAMP = re.compile(
    rf"[._-](?=(?:(?=w?\d|{_MONTH_OR_DAY}){_DATE_TEXT}{{1,40}}(?:\.[a-z]{{1,10}})?|old|bak)$)", re.IGNORECASE
)
_INNER_STAMP = re.compile(
    rf"(?:[._-](?:\d{{4}}-?\d\d-?\d\d|\d{{0,4}}-?(?:{_MONTH_OR_DAY})-?\d){_DATE_TEXT}{{0,30}}(?:-size|-time)?|\.\d+)"
    r"(?=\.[a-z]+$)",
    re.IGNORECASE,
)
_OLD_FOLDER = re.compile(r"(?:old|archived?|archives|rotated|backups?)(?:[._-]?logs?)?", re.IGNORECASE)
_FOLDERS_KEPT = 4
_FILES_TRIED = 200


def rotated_siblings(paths: Iterable[str], marks: Marks) -> list[tuple[str, str]]:
    """The files that rotation has made of these, each with the path that it came from."""
    wanted: defaultdict[str, dict[str, str]] = defaultdict(dict)  # for each folder, the paths by their names
    for path in paths:
        folder, name = os.path.split(path)
        for place in (folder, *marks.old_folders.get(path, ())):
            wanted[place][name] = path
    siblings: list[tuple[str, str]] = []
    for folder, origins in sorted(wanted.items()):
        names = _names_in(folder)
        siblings += _rotated_among(folder, names, origins)
        for old in (os.path.join(folder, name) for name in names if _OLD_FOLDER.fullmatch(name)):
            siblings += _moved_into(old, origins)
    return list(dict.fromkeys(siblings))


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _rotated_among(folder: str, names: list[str], origins: dict[str, str]) -> Iterator[tuple[str, str]]:
    for name in names:
        if name not in origins and (origin := next(filter(origins.__contains__, names_before_rotation(name)), None)):
            yield os.path.join(folder, name), origins[origin]


def _moved_into(folder: str, origins: dict[str, str]) -> Iterator[tuple[str, str]]:
    """A folder with a live log of the same name is another site's."""
    names = _names_in(folder)
    return _rotated_among(folder, names, {name: origins[name] for name in origins.keys() - set(names)})


@lru_cache(maxsize=20_000)
def names_before_rotation(name: str) -> list[str]:
    """Undoes access.log.1, access.log-10Mar2025.gz, access.log.1.old, access.1.log and access-2025-03-10.log."""
    plain = COMPRESSED_NAME.sub("", name)
    stamps = [match.start() for match in _LAST_STAMP.finditer(plain)]
    origins = (plain, _INNER_STAMP.sub("", plain), *(plain[:stamp] for stamp in stamps))
    return [origin for origin in origins if origin != name]


def note_folder(marks: Marks, path: str, copy: str) -> None:
    """Remembers where a log of this path was moved to, as the next ones will go there too."""
    folder, known = os.path.dirname(copy), marks.old_folders.get(path, [])
    is_rotation = os.path.basename(path) in names_before_rotation(os.path.basename(copy))
    if is_rotation and folder not in (os.path.dirname(path), *known):
        marks.old_folders[path] = [*known[1 - _FOLDERS_KEPT :], folder]


def lost_copy(marks: Marks, mark: Mark, secret: int) -> str:
    """The file that a log became after it left its path: under any name beside it, or a rotated one's nearby."""
    folder, name = os.path.split(mark.following)
    nearby = [*_folders_in(folder), *_folders_in(os.path.dirname(folder)), os.path.dirname(folder)]
    paths = [path for place in nearby for path, _ in _moved_into(place, {name: mark.following})]
    if len(unpacked(mark.traces.opening)) >= PROOF:  # else it may be another server's, with the same health checks
        paths += [os.path.join(folder, other) for other in _names_in(folder)]
    changed = {}
    for path in filter(os.path.isfile, paths):
        with suppress(OSError):
            changed[path] = os.stat(path).st_ctime  # which a renaming changes too
    for path in sorted(changed, key=changed.__getitem__, reverse=True)[:_FILES_TRIED]:
        with suppress(OSError, RewrittenError), closing(Reader(path)) as reader:
            alike = marks.matching(head_of(reader, secret, growing=True))
            if mark in alike and stands_at(reader, mark.place, secret):
                note_folder(marks, mark.following, path)
                return path
    return ""


def _folders_in(folder: str) -> list[str]:
    return list(filter(os.path.isdir, (os.path.join(folder, name) for name in _names_in(folder))))


def loss_of(mark: Mark) -> str:
    when = f" ({iso(mark.place.clock)})" if mark.place.clock != NO_TIME else ""
    return (
        f"{mark.following} was truncated, replaced or removed, and no rotated copy was found. "
        f"Any lines after byte {mark.place.offset:,}{when} are lost."
    )
