"""Decides when a format is worked out from lines, and which of those that seem possible is taken.

Each is tried on the lines by the real scanner. The one that finds the most likely values wins.
"""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from streamgen.errors import UsageError
from streamgen.parsing.dialect import Dialect
from streamgen.parsing.formats import ENVELOPES, PREFIXES, Form, Format, format_from
from streamgen.parsing.likeness import could_be_a_request
from streamgen.parsing.review import Reading, Reviewer, missed, moves_a_header, moves_the_url, worth
from streamgen.settings import Settings

_FEWEST_AMONG_OTHERS = 3  # lines of a new format, where most lines are not in it
_FEWEST_TO_MOVE_THE_URL = 8  # lines
_REMEMBERED = 8  # results, for the next files
_LONGEST_WAIT = 64  # occasions between tries that have so far been in vain
_MAX_DOUBTS = 4096


class Result(NamedTuple):
    form: Form
    notes: list[str]
    header_row: str
    missed: frozenset[str]  # what its lines seemed to hold besides


def _is_due(fruitless: int) -> bool:
    """Whether to try again what was in vain so often: ever more rarely."""
    is_power_of_two = fruitless & (fruitless - 1) == 0
    return is_power_of_two or fruitless % _LONGEST_WAIT == 0


class FormatFinder:
    def __init__(self, settings: Settings, reviewer: Reviewer) -> None:
        self._settings, self._reviewer = settings, reviewer
        self._results: list[Result] = []
        self._doubts: Counter[object] = Counter()
        self.occasions = 0  # to work a format out, taken or not; each has a say in when the next is taken
        self.format_for = lru_cache(maxsize=256)(self._format_for)

    def _format_for(self, log_format: str) -> Format:
        shown = shlex.quote(log_format.replace("\t", "\\t"))
        return format_from(log_format, f"worked out as {shown}", self._settings)

    def for_unread(self, texts: list[bytes], unread_lines: int, all_lines: int, dialect: Dialect) -> Result | None:
        """A form for lines that no known one reads. `texts` is a sample of those in a chunk."""
        texts = [text for text in texts if could_be_a_request(text.decode(errors="replace"), bool(dialect.header_row))]
        fewest = min(_FEWEST_AMONG_OTHERS, (all_lines + 1) // 2)
        if len(texts) < fewest:
            return None
        self.occasions += 1
        dialect.fruitless += 1
        if 2 * unread_lines < all_lines and not _is_due(dialect.fruitless - 1):
            return None
        result, readings = self._best(texts, dialect)
        whole = sum(bool(reading and "url" in reading.found) for reading in readings)
        return result if whole >= max(fewest, len(texts) // 4) else None

    def better_than(
        self, form: Form, texts: list[bytes], more: Callable[[], list[bytes]], dialect: Dialect
    ) -> Result | None:
        """A form that finds more, if this one seems to drop something from the lines. `more` gives lines to add."""
        doubted = [reading for reading in self._reviewer.readings(texts, form, dialect) if reading and reading.missed]
        if not doubted:
            return None
        if len(self._doubts) > _MAX_DOUBTS:
            self._doubts.clear()
        doubt = form, missed(doubted), min(reading.pieces for reading in doubted)
        self.occasions += 1
        self._doubts[doubt] += 1
        if not _is_due(self._doubts[doubt] - 1):
            return None
        texts = more() + texts
        before = self._reviewer.readings(texts, form, dialect)
        result, after = self._best(list(compress(texts, before)), dialect)
        pairs = [(old, new) for old, new in zip(filter(None, before), after, strict=True) if old and new]
        gain = worth(new for _, new in pairs) - worth(old for old, _ in pairs)
        # A visitor can send anything as a referrer or an agent, so it takes many lines to overrule a known format.
        is_overruled = not form[1].log_format and any(moves_a_header(old, new) for old, new in pairs)
        least_gain = max(2, len(after) / 4) if is_overruled else 1
        # In a line or two, a referrer looks much like a URL.
        is_rash = len(after) < _FEWEST_TO_MOVE_THE_URL and any(moves_the_url(old, new) for old, new in pairs)
        if gain < least_gain or is_rash:
            return None
        del self._doubts[doubt]
        return result

    def _best(self, texts: list[bytes], dialect: Dialect) -> tuple[Result | None, list[Reading | None]]:
        for result in self._results:  # a folder's files are mostly alike
            if result.header_row == dialect.header_row:
                readings = self._reviewer.readings(texts, result.form, dialect)
                if all(readings) and missed(readings) <= result.missed:
                    return result, readings
        best, best_readings = None, list[Reading | None]([None] * len(texts))
        for form, notes in self._candidates(texts, dialect):
            if best and best.form[0] and not form[0]:
                break  # what an envelope says is about the machine, not about the request
            readings = self._reviewer.readings(texts, form, dialect)
            if worth(readings) > worth(best_readings):
                best, best_readings = Result(form, notes, dialect.header_row, missed(readings)), readings
        if best:
            self._results = [best, *(other for other in self._results if other.form != best.form)][:_REMEMBERED]
        return best, best_readings

    def _candidates(self, texts: list[bytes], dialect: Dialect) -> Iterator[tuple[Form, list[str]]]:
        from streamgen.parsing.inference import guesses  # most runs need none

        for envelope in (*PREFIXES, *ENVELOPES, None):
            signed = [text for text in texts if not (envelope and envelope.sign) or envelope.sign.match(text)]
            bodies = self._reviewer.bodies(signed, envelope) if signed else []
            if 2 * len(bodies) > len(texts):
                for guess in guesses(bodies, dialect.header_row, self._settings.visitor_field):
                    with suppress(UsageError):  # the scanner could not tell two of its fields apart
                        yield (envelope, self.format_for(guess.log_format)), guess.notes
