"""Finds out which format a file has, from its lines, and reads them in it.

A chunk is read in the forms that its file has had. Lines that are left are tried in the known formats, and then a
format is worked out for them. After that a few lines are reviewed: if a form drops something that they hold, or their
forwarded addresses show a proxy, the chunk is read again with what was learnt.
"""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from streamgen.arrays import Array
from streamgen.parsing import fields
from streamgen.parsing.dialect import MAX_WORKED_OUT, Dialect
from streamgen.parsing.doubles import check_for_doubles
from streamgen.parsing.formats import ENVELOPES, PLAIN_COMBINED, PREFIXES, Form, Format, formats_for
from streamgen.parsing.forms import Directives, FormReader, name_of, opened
from streamgen.parsing.hops import believed_chains
from streamgen.parsing.likeness import is_header_row
from streamgen.parsing.line_ends import drop_marks
from streamgen.parsing.lines import Lines
from streamgen.parsing.review import Reviewer
from streamgen.parsing.working_out import FormatFinder, Result
from streamgen.records.hits import HEADER, MALFORMED, VIEW
from streamgen.settings import Settings

__all__ = ["Dialect", "Recognizer"]

_SNIFFED_LINES = 256  # on which the known formats are tried
_OPENING_LINES, _DIRECTIVES = 32, 64  # that are always among those
_NEARLY_AS_MANY = 0.9
_CHAINS_SEEN = 128  # lines of a chunk in which forwarded addresses are looked at
_STUDIED_LINES = 96  # to work a format out
_FIRST_REVIEW, _LATER_REVIEWS = 48, 4  # lines of a chunk
_LONGEST_STUDIED = 16_384  # bytes of a line
_TITLE_ROWS = 8  # within which a header row stands
_LONGEST_HEADER = 4096  # bytes
_MOST_READINGS = 3  # of one chunk
_MARKS = b"\x1b[", b"\xef\xbb\xbf"


@dataclass
class _Section:
    """Lines of a chunk, up to a header row that names other columns than the one before."""

    stop: int
    read: dict[Form, Array] = field(default_factory=dict)  # the rows that each form read
    w3c_fields: Directives = field(default_factory=list)


class Recognizer:
    """Lines that a file's known formats cannot read are tried in the others, so a format may change."""

    def __init__(self, settings: Settings, secret: int) -> None:
        self._formats = formats_for(settings)
        self._is_given = bool(settings.log_format)
        self._secret = secret
        self._reader = FormReader(settings, secret)
        self._finder = FormatFinder(settings, Reviewer(self._reader))

    @property
    def occasions(self) -> int:
        return self._finder.occasions

    def read(self, lines: Lines, dialect: Dialect) -> Directives:
        """Fills the lines' columns. Returns each new value of the dialect's directive, with its row."""
        dialect.restore()
        if dialect.has_marks:
            drop_marks(lines.writable_text(), lines.bounds)
        directives: Directives = []
        start = 0
        while start < len(lines):
            section = self._read_section(lines, start, dialect)
            changes = [(start, dialect.w3c_fields), *section.w3c_fields]
            directives += [(row, dialect.directive_with(text)) for row, text in changes]
            start = section.stop
            if start < len(lines):
                dialect.forget_columns()
        if not dialect.is_checked_for_doubles:
            check_for_doubles(lines, dialect)
        return directives[1:] if directives and directives[0][1] == dialect.directive else directives

    def _read_section(self, lines: Lines, start: int, dialect: Dialect) -> _Section:
        for readings_left in reversed(range(_MOST_READINGS)):
            section = self._read_once(lines, start, dialect)
            read = section.read
            if not readings_left:
                break
            has_learnt = self._improve(lines, read, dialect) or self._learn_hops(lines, read, dialect)
            if not has_learnt:
                break
            lines.outcomes[start:] = MALFORMED
        for form, rows in read.items():
            if not dialect.forms.get(form):
                dialect.forms[form] = name_of(form, lines, rows)
                if form[1].quirks & fields.NO_STATUS:
                    dialect.note("The log has no status, so every request counts as answered.")
        return section

    def _read_once(self, lines: Lines, start: int, dialect: Dialect) -> _Section:
        section = _Section(len(lines))
        unread, untried = np.arange(start, len(lines)), list(dialect.forms)
        while len(unread):
            if not untried:
                unread = _take_header_rows(lines, unread, section, dialect)
                form = self._new_form(lines, unread, dialect) if len(unread) else None
                if not form:
                    break
                dialect.forms[form] = ""
                untried.append(form)
            form = untried.pop(0)
            read, headers = self._reader.read(lines, unread, form, dialect, section.w3c_fields)
            if len(read):
                section.read[form] = read
            if len(read) == len(lines):
                lines.outcomes[:] = VIEW
                break
            lines.outcomes[headers] = HEADER
            lines.outcomes[read] = VIEW
            unread = np.compress(lines.outcomes[unread] == MALFORMED, unread)
        return section

    def _new_form(self, lines: Lines, unread: Array, dialect: Dialect) -> Form | None:
        if self._drop_marks(lines, _sampled(lines, unread, _FIRST_REVIEW), dialect):
            unread = unread[lines.bounds[unread, 1] > lines.bounds[unread, 0]]
            dialect.forms.clear()  # they may read these lines now
        form = self._sniff(lines, unread, dialect) if len(unread) else None
        if form or self._is_given or len(dialect.worked_out) >= MAX_WORKED_OUT:
            return form
        studied = unread[:_SNIFFED_LINES] if dialect.header_row else unread  # further on, another header row may stand
        result = self._finder.for_unread(_sampled(lines, studied, _STUDIED_LINES), len(unread), len(lines), dialect)
        if not result or result.form in dialect.forms:
            return None
        dialect.fruitless = 0
        _adopt(result, dialect, len(dialect.worked_out))
        return result.form

    def _sniff(self, lines: Lines, unread: Array, dialect: Dialect) -> Form | None:
        """The first form that reads nearly as many of the lines as any."""
        first = lines.text[lines.bounds[unread, 0]]
        starts = np.concatenate([unread[:_OPENING_LINES], unread[first == fields.HASH][:_DIRECTIVES]])
        sample = np.union1d(starts, _spread(unread, _SNIFFED_LINES))
        texts = _raw(lines, sample)
        has_json = any(b'{"' in text or b'{ "' in text for text in texts)
        earlier = [] if self._is_given else [self._finder.format_for(saved) for saved in dialect.worked_out]
        formats = [
            inner
            for inner in (*earlier, *self._formats)
            if (has_json or not inner.keys) and (not inner.sign or any(map(inner.sign.search, texts[:_OPENING_LINES])))
        ]
        counts: dict[Form, int] = {}
        for envelope in (*_prefix(texts), None, *ENVELOPES):
            if envelope and ((envelope.keys and not has_json) or not len(opened(lines, sample, envelope)[1])):
                continue
            for inner in formats:
                if (envelope, inner) not in dialect.forms:
                    results = self._reader.read(lines, sample, (envelope, inner), dialect, [])
                    counts[envelope, inner] = count = sum(map(len, results))
                    if count == len(sample):
                        break
            if len(sample) in counts.values():
                break
        best = max(counts.values(), default=0)
        return next((form for form, count in counts.items() if count and count >= _NEARLY_AS_MANY * best), None)

    def _drop_marks(self, lines: Lines, texts: list[bytes], dialect: Dialect) -> bool:
        """True if these lines are the file's first to show colour codes or byte-order marks."""
        joined = b"\n".join(texts)
        if dialect.has_marks or not any(mark in joined for mark in _MARKS):
            return False
        dialect.has_marks = True
        drop_marks(lines.writable_text(), lines.bounds)
        return True

    def _improve(self, lines: Lines, read: dict[Form, Array], dialect: Dialect) -> bool:
        """Puts a better form before one that drops something. True if the lines are to be read again."""
        for form, rows in read.items():
            is_routine = bool(dialect.forms.get(form)) and len(rows) > _FIRST_REVIEW
            texts = _sampled(lines, rows, _LATER_REVIEWS if is_routine else _FIRST_REVIEW)
            if self._drop_marks(lines, texts, dialect):
                return True
            if self._is_given or form[1].describes_itself:
                continue
            if form[1].name == "combined" and all(map(PLAIN_COMBINED.fullmatch, texts)):
                dialect.recent += texts
                continue
            more = partial(_more_lines, lines, rows, dialect)
            result = self._finder.better_than(form, texts, more, dialect)
            if result and result.form != form:
                dialect.forms = {result.form: ""} | dialect.forms
                _adopt(result, dialect, 0)
                return True
            dialect.recent += texts
        return False

    def _learn_hops(self, lines: Lines, read: dict[Form, Array], dialect: Dialect) -> bool:
        """True if the lines are to be read again."""
        if dialect.hops.has_seen_enough:
            return False
        samples = [_spread(rows, _CHAINS_SEEN) for rows in read.values()]
        if not any(lines.has_field(rows, fields.FORWARDED) for rows in samples):
            return False
        rows = np.concatenate(samples)
        has_changed = dialect.hops.learn(believed_chains(lines, rows), self._reader.is_trusted, self._secret)
        if dialect.hops.proxies:
            dialect.note("A forwarded hop is the same for every visitor, so it was taken for a proxy.")
        return has_changed


def _prefix(texts: list[bytes]) -> list[Format]:
    """The one that most lines have, if any. It is tried first, or a format would take it for a host or a client."""
    for prefix in PREFIXES:
        if prefix.sign and 2 * sum(bool(prefix.sign.match(text)) for text in texts) > len(texts):
            return [prefix]
    return []


def _take_header_rows(lines: Lines, unread: Array, section: _Section, dialect: Dialect) -> Array:
    """Marks header rows, and ends the section at one that differs. Returns the section's rows that are still unread."""
    for index, row in enumerate(unread[:_SNIFFED_LINES].tolist()):
        if index >= _TITLE_ROWS and not dialect.header_row:
            break
        text = lines.raw(row)[:_LONGEST_HEADER].decode(errors="replace")
        if not is_header_row(text):
            continue
        if dialect.header_row not in ("", text):
            section.stop = row
            section.read = {form: rows[rows < row] for form, rows in section.read.items() if rows[0] < row}
            lines.outcomes[row:] = MALFORMED
            break
        lines.outcomes[row], dialect.header_row = HEADER, text
    return np.compress((lines.outcomes[unread] == MALFORMED) & (unread < section.stop), unread)


def _more_lines(lines: Lines, rows: Array, dialect: Dialect) -> list[bytes]:
    """To study beside those that were reviewed."""
    if len(rows) > _FIRST_REVIEW:
        return _sampled(lines, rows, _STUDIED_LINES)
    return list(dialect.recent)


def _adopt(result: Result, dialect: Dialect, place: int) -> None:
    log_format = result.form[1].log_format
    others = [other for other in dialect.worked_out if other != log_format]
    dialect.worked_out = [*others[:place], log_format, *others[place:]][:MAX_WORKED_OUT]
    dialect.note(*result.notes)


def _spread(rows: Array, count: int) -> Array:
    """At most so many of the rows, evenly spaced, with the last."""
    step = max(math.ceil(len(rows) / count), 1)
    return rows[::-step][::-1]


def _sampled(lines: Lines, rows: Array, count: int) -> list[bytes]:
    texts = (text.strip() for text in _raw(lines, _spread(rows, count)))
    return [text for text in texts if 0 < len(text) <= _LONGEST_STUDIED]


def _raw(lines: Lines, rows: Array) -> list[bytes]:
    view = lines.text.data
    return [bytes(view[start:end]) for start, end, _ in lines.bounds[rows].tolist()]
