"""What can be asked, as checked data. On the socket, a question's fields are its query parameters."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from streamgen.errors import StreamgenError
from streamgen.text import printable

Json = dict[str, Any]
Request = TypeVar("Request")
Texts = Annotated[tuple[Annotated[str, Meta(max_length=2000)], ...], Meta(max_length=32)]

SEGMENTS = ("channel", "source", "campaign", "device", "country", "language")
NO_PROFILE = "none"


class UnanswerableError(StreamgenError):
    status = 400


class NotFoundError(UnanswerableError):
    status = 404


def _url_in(step: str) -> str:
    """It may stand between a method and a status."""
    return next((word for word in step.split() if "/" in word), step)


class Scope(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Which sessions a question is about."""

    since: str = ""
    until: str = ""
    site: str = ""
    goal: Texts = ()  # for this question only, beside the state's own
    where: Texts = ()

    @property
    def is_usual(self) -> bool:
        return not (self.since or self.until or self.goal or self.where)

    @property
    def telling_url(self) -> str:
        """One whose host may say which site is meant."""
        return _url_in(self.goal[0]) if self.goal else ""


class ProfilesQuestion(Scope, frozen=True, kw_only=True):
    within: str = ""

    @property
    def is_usual(self) -> bool:
        return super().is_usual and not self.within


class ReportQuestion(Scope, frozen=True, kw_only=True):
    explore: bool = False  # with the tables that the page needs


class Exploring(Scope, frozen=True, kw_only=True):
    """For those tables alone."""

    brief: bool = False


class Comparison(Scope, frozen=True, kw_only=True):
    before: str  # FROM..TO
    after: str


class Funnel(Scope, frozen=True, kw_only=True):
    step: Annotated[Texts, Meta(min_length=1)]

    @property
    def telling_url(self) -> str:
        return _url_in(self.step[0])


class PageQuestion(Scope, frozen=True, kw_only=True):
    url: str

    @property
    def telling_url(self) -> str:
        return self.url


class VisitsQuestion(Scope, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=0)] = 20  # 0 for all
    automated: bool = False


QUESTIONS: dict[str, type[Scope]] = {
    **dict.fromkeys(("status", "urls", "events", "robots"), Scope),
    "report": ReportQuestion,
    "profiles": ProfilesQuestion,
    "compare": Comparison,
    "funnel": Funnel,
    "page": PageQuestion,
    "visits": VisitsQuestion,
}


class Visit(msgspec.Struct, forbid_unknown_fields=True):
    """A session that is asked about: its pages, or a live visitor, or both if the log does not have the last yet."""

    pages: Annotated[list[str], Meta(max_length=1000)] | None = None
    client: str | None = None
    agent: str | None = None
    site: str = ""
    limit: Annotated[int, Meta(ge=1, le=100)] = 5
    include: Texts = ()
    exclude: Texts = ()


class Change(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    site: str = ""


class Naming(Change, kw_only=True):
    profile: str
    name: str


class Ignoring(Change, kw_only=True):
    profiles: Annotated[list[str], Meta(min_length=1)]
    undo: bool = False


class Merging(Change, kw_only=True):
    profiles: Annotated[list[str], Meta(min_length=1)]
    undo: bool = False


class Refit(Change, kw_only=True):
    fresh: bool = False


CHANGES: dict[str, type[Change]] = {"name": Naming, "ignore": Ignoring, "merge": Merging, "refit": Refit}
_REPEATABLE = ("goal", "where", "step")
_CACHE_BUSTER = "_"  # which jQuery and others add by themselves


def checked(body: object, kind: type[Request], *, strict: bool = True) -> Request:
    try:
        return msgspec.convert(body, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise UnanswerableError(f"The request is wrong: {printable(str(error))}.") from None


def question_of(name: str, parameters: Mapping[str, list[str]]) -> Scope:
    if not (kind := Scope if name.startswith("profiles/") else QUESTIONS.get(name)):
        raise NotFoundError(f"There is nothing at /v1/{printable(name)}.")
    given = {key: values if key in _REPEATABLE else values[-1] for key, values in parameters.items() if values}
    given.pop(_CACHE_BUSTER, None)
    return checked(given, kind, strict=False)
