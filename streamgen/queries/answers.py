"""Every question that can be asked without changing anything."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from streamgen.errors import StreamgenError
from streamgen.text import printable

if TYPE_CHECKING:
    from streamgen.profiles.guide import Guide

Json = dict[str, Any]
Request = TypeVar("Request")

_WITH_PROFILES = ("span", "compression", "unassigned", "unassigned_pages", "one_page", "profiles", "history")


class UnanswerableError(StreamgenError):
    status = 400


class NotFoundError(UnanswerableError):
    status = 404


class NoModelError(UnanswerableError):
    status = 409


class Visit(msgspec.Struct, forbid_unknown_fields=True):
    """A visit that is asked about: its pages, or a live visitor."""

    pages: Annotated[list[str], Meta(max_length=1000)] | None = None
    client: str | None = None
    agent: str | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 5


class Naming(msgspec.Struct, forbid_unknown_fields=True):
    profile: str
    name: str


def checked(body: object, kind: type[Request]) -> Request:
    try:
        return msgspec.convert(body, kind)
    except msgspec.ValidationError as error:
        raise UnanswerableError(f"The request is wrong: {printable(str(error))}.") from None


def why_no_profiles(result: Json) -> str:
    lines, sessions = result["lines"], result["sessions"]
    if not lines["read"]:
        return "No profiles: there are no lines to read; the log is empty."
    if not lines["pages"] and "filter" in lines["skipped"]:
        return "No profiles: --host, --include, --exclude, --since or --until filters out every page view."
    if not lines["pages"]:
        return "No profiles: no line is a page view. `streamgen parse` shows why each is skipped."
    return (
        f"No profiles yet: too little data. Of {sessions['closed'] + sessions['open']:,} sessions, "
        f"{result['teaching']:,} are people who saw two pages or more, "
        "and it takes at least 15. "
        "Goal pages, and what --subtree, --drop-root, --min-pages and --min-time leave out, do not count."
    )


class Answers:
    """`part` gives the status, summary, urls or guide; `live_pages`, an open session's pages."""

    def __init__(self, part: Callable[[str], Any], live_pages: Callable[[str, str | None], list[str]]) -> None:
        self._part, self._live_pages = part, live_pages

    @property
    def guide(self) -> "Guide":
        guide: Guide | None = self._part("guide")
        if not guide:
            raise NoModelError(why_no_profiles(self.result()))
        return guide

    def status(self) -> Json:
        return dict(self._part("status"))

    def result(self) -> Json:
        """What `replay --json` prints."""
        return self.status() | {key: value for key, value in self._part("summary").items() if key != "automated"}

    def get(self, name: str) -> Json:
        """The answer to `GET /v1/<name>`."""
        if name == "status":
            return self.status()
        if name == "report":
            return self.result() | {"urls": self._part("urls")}
        summary = self._part("summary")
        if name == "urls":
            return {"compression": summary["compression"], "urls": self._part("urls")}
        if name == "events":
            return {"events": summary["events"]}
        if name == "profiles":
            return {key: summary[key] for key in _WITH_PROFILES}
        for profile in summary["profiles"]:
            if name == f"profiles/{profile['id']}":
                return dict(profile)
        raise NotFoundError(f"There is nothing at /v1/{printable(name)}.")

    def post(self, name: str, body: object) -> Json:
        """The answer to `POST /v1/classify` or `/v1/recommend`."""
        visit = checked(body, Visit)
        if (visit.pages is None) == (visit.client is None):
            raise UnanswerableError('Give either {"pages": [...]}, or {"client": "...", "agent": "..."}.')
        guide: Guide | None = self._part("guide")
        if not guide:  # a site that asks on every request must work from the first
            nobody: Json = {"profile": None, "membership": 0.0, "memberships": {}, "label": None}
            return nobody if name == "classify" else {"pages": []}
        pages = guide.names(visit.pages or []) if visit.client is None else self._live_pages(visit.client, visit.agent)
        return guide.classify(pages) if name == "classify" else guide.recommend(pages, visit.limit)
