"""A byte for the way that a page's URL was written, which its name leaves out."""

import re
import zlib
from collections.abc import Collection
from urllib.parse import unquote

from streamgen.records.flags import SPELLINGS

_ENCODED_LETTER = re.compile(r"%(?:3\d|[46][1-9a-f]|[57][\da])", re.IGNORECASE)  # or digit, which no browser sends


def spelling_of(path: str, keys: Collection[str] = ()) -> int:
    """From 1 to `SPELLINGS`. `keys` are those of the name's query, in their own letter case."""
    if "%" in path and not _ENCODED_LETTER.search(path):
        path = unquote(path)
    written = "&".join([path, *sorted(keys)]) if keys else path
    return 1 + zlib.crc32(written.encode(errors="replace")) % SPELLINGS
