"""A goal, or a step of a funnel: a pattern, or an action such as `POST /order 303`, or a table's event."""

import re
from collections.abc import Callable
from typing import NamedTuple

from streamgen.errors import UsageError
from streamgen.pages.patterns import refuse_dropped_keys
from streamgen.settings import Settings

# A state of format 1 knew only that a session had reached a goal. Its sessions have an action such as `GOAL /cart`.
REACHED = "GOAL"
EVENT = "EVENT"  # a table's event is the action `EVENT purchase`
METHODS = ("POST", "PUT", "PATCH", "DELETE", "GET")  # a GET is kept only where it reaches a goal without being a view
# A table's own name for a view, which is kept as no event. Shorter names, such as `view`, could be a page's too.
PAGE_VIEW = re.compile(r"\$?page[ _-]?view(?:ed)?", re.IGNORECASE)
_ACTION = re.compile(r"([A-Za-z]+) +(\S.*?)(?: +([1-5][\dxX]{2}))?")
_NEARLY_A_STATUS = re.compile(r" (\d[\dxX*]{0,3})$")
_REACHING_A_PAGE = re.compile(r"(?:GET|POST|PUT) (.*) [23]\d\d")

Matcher = Callable[[str], object]


def is_kept_for_a_goal(action: str) -> bool:
    """A download, a redirect or a call. Forms and a table's events are always kept."""
    method = action.partition(" ")[0]
    return method == "GET" or "/" in method


class Step(NamedTuple):
    text: str
    pattern: str
    method: str = ""
    status: str = ""  # a regular expression

    @classmethod
    def of(cls, text: str) -> "Step":
        action = _ACTION.fullmatch(text.strip())
        if not action or not (action[1].upper() in METHODS or action[2].startswith("/")):
            return cls(text, "*" if PAGE_VIEW.fullmatch(text) else text)
        if action[1].upper() not in METHODS:
            raise UsageError(f"{text!r} is no action that is kept. Its method must be one of {', '.join(METHODS)}.")
        if not action[3] and (status := _NEARLY_A_STATUS.search(action[2])):
            raise UsageError(f"In {text!r}, {status[1]} is no status. Give three digits, as in 303, or 3xx.")
        return cls(text, action[2], action[1].upper(), (action[3] or "xxx").lower().replace("x", r"\d"))

    @classmethod
    def given(cls, text: str, settings: Settings) -> "Step":
        """One that the user has just written, and can still correct."""
        step = cls.of(text)
        refuse_dropped_keys(step.pattern, settings)
        return step

    @property
    def takes_views(self) -> bool:
        return self.method in ("", "GET")

    @property
    def takes_stored_views(self) -> bool:
        """A stored view has no status, and counts as 200."""
        return self.takes_views and (not self.status or bool(re.fullmatch(self.status, "200")))

    def takes_action(self, action: str, matches: Matcher) -> bool:
        """`matches` says whether a page's name matches the pattern."""
        method, _, rest = action.partition(" ")
        if PAGE_VIEW.fullmatch(self.text):
            return False
        if "/" in method:  # a call, such as a form's confirmation in a frame, is kept under its own name
            return self.takes_views and bool(matches(action))
        if method in (REACHED, EVENT):
            return self.text in (rest, action)
        if not self.method:
            reaching = _REACHING_A_PAGE.fullmatch(action)
            return bool(reaching and matches(reaching[1]))
        page, _, status = rest.rpartition(" ")
        return method == self.method and bool(re.fullmatch(self.status, status) and matches(page))
