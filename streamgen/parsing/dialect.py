"""What is known about how one file is written, and the part of it that is saved with the file's position."""

from collections import deque
from dataclasses import dataclass, field

from streamgen.parsing.formats import Form
from streamgen.parsing.hops import Hops

MAX_WORKED_OUT = 6  # formats in one file
_RECENT_LINES = 32

_FIELDS, _COLUMNS, _FORMAT, _PROXY, _NO_CLOUDFLARE = "#Fields:", "#Columns:", "#Format:", "#Proxy:", "#No-Cloudflare:"


@dataclass
class Dialect:
    """`directive` is all that a reader needs to carry on in mid-file. It holds nothing of any visitor's.

    It has a line each for the latest #Fields line, a header row, each format that was worked out, and the keyed
    hash of each proxy that was found.
    """

    directive: str = ""
    path: str = ""  # of the file, since a setting may give its lines a host
    forms: dict[Form, str] = field(default_factory=dict)  # in the order in which they are tried, with their names
    notes: list[str] = field(default_factory=list)  # for the user
    header_row: str = ""
    worked_out: list[str] = field(default_factory=list)  # strings for --log-format
    hops: Hops = field(default_factory=Hops)
    has_marks: bool = False  # colour codes or byte-order marks within its lines
    recent: deque[bytes] = field(default_factory=lambda: deque(maxlen=_RECENT_LINES))  # a live log comes line by line
    fruitless: int = 0  # tries to work out a format for its odd lines
    is_restored: bool = False
    is_checked_for_doubles: bool = False

    @property
    def w3c_fields(self) -> str:
        return next((_FIELDS + text for text in self._saved(_FIELDS)), "")

    def restore(self) -> None:
        """Takes up what an earlier reader of the file had found."""
        if self.directive and not self.is_restored:
            self.header_row = next(iter(self._saved(_COLUMNS)), "")
            self.worked_out = self._saved(_FORMAT)
            self.hops.proxy_keys = set(self._saved(_PROXY))
            self.hops.is_behind_cloudflare = not self._saved(_NO_CLOUDFLARE)
        self.is_restored = True

    def directive_with(self, w3c_fields: str) -> str:
        lines = [w3c_fields, self.header_row and _COLUMNS + self.header_row]
        lines += [_FORMAT + log_format for log_format in self.worked_out]
        lines += [_PROXY + key for key in sorted(self.hops.proxy_keys)]
        lines += [] if self.hops.is_behind_cloudflare else [_NO_CLOUDFLARE]
        return "\n".join(filter(None, lines))

    def forget_columns(self) -> None:
        """Another export begins. The formats of the last one could read its lines, but wrongly."""
        self.header_row = ""
        self.worked_out.clear()
        self.forms.clear()
        self.recent.clear()

    def note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def _saved(self, label: str) -> list[str]:
        return [line.removeprefix(label) for line in self.directive.split("\n") if line.startswith(label)]
