"""Every question that can be asked without changing anything. Nothing here loads numpy until it must."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from streamgen.errors import UsageError
from streamgen.pages.naming import host_name, split_target
from streamgen.pages.sites import site_name
from streamgen.queries.requests import (
    Exploring,
    Json,
    NotFoundError,
    ReportQuestion,
    Scope,
    UnanswerableError,
    Visit,
    checked,
    question_of,
)
from streamgen.settings import FEWEST_SESSIONS, Settings
from streamgen.text import counted, printable

if TYPE_CHECKING:
    from streamgen.profiles.predictor import Predictor

Parameters = Mapping[str, list[str]]

_NOT_WITH_PROFILES = ("events", "sections", "timezone", "losses")
_SITES_NAMED = 10  # in a message
_OTHER_SITES = 7  # in a report
_LINE_FLAGS = ("--host", "--include", "--exclude", "--since", "--until")
_SESSION_FLAGS = ("--subtree", "--drop-root", "--min-pages", "--min-time")


def narrowing_flags(settings: Settings) -> list[str]:
    """Those that were given, and leave lines or sessions out."""
    defaults = Settings()
    names = {flag: flag.removeprefix("--").replace("-", "_") for flag in (*_LINE_FLAGS, *_SESSION_FLAGS)}
    return [flag for flag, name in names.items() if getattr(settings, name) != getattr(defaults, name)]


_ENOUGH_TO_TELL = 100  # people's sessions; if so many view the same page again, pages may have been merged


def _any_of(flags: Sequence[str], given: Sequence[str]) -> str:
    """Those of the flags that were given, as `a, b or c`."""
    return " or ".join(", ".join(flag for flag in flags if flag in given).rsplit(", ", 1))


def why_no_profiles(result: Json) -> str:
    lines, flags = result["lines"], result["narrowed_by"]
    if result["model"] and result.get("span"):
        return "No finer profiles: these sessions read alike, or too few of them saw several pages."
    if result["model"]:
        ignored = " The ignored profiles are left out." if result.get("ignored") else ""
        return f"No profiles: no stored session by a person is in that period and meets the conditions.{ignored}"
    if not lines["read"]:
        return "No profiles: there are no lines to read; the log is empty."
    if not lines["pages"] and "filter" in lines["skipped"]:
        hint = " If the log names no host, choose a site with --site instead." * ("--host" in flags)
        return f"No profiles: {_any_of(_LINE_FLAGS, flags) or 'a setting'} filters out every page view.{hint}"
    if not lines["pages"]:
        return "No profiles: no line is a page view. `streamgen parse` shows why each is skipped."
    hint, sessions = "", result["sessions"]
    if narrowing := _any_of(_SESSION_FLAGS, flags):
        hint = f" What {narrowing} leaves out does not count."
    elif sessions["closed"] - sessions["automated"] >= _ENOUGH_TO_TELL and result["views"] >= 2 * sessions["closed"]:
        hint = " If this site's pages differ only in their queries, name the key that chooses them with --routing-key."
    return (
        f"No profiles yet: too little data. People saw two pages or more in {counted(result['teaching'], 'session')}, "
        f"and it takes at least {FEWEST_SESSIONS}.{hint}"
    )


def site_called(given: str, names: list[str], settings: Settings) -> str:
    """The one of these sites that the user means by a name, a host or a URL."""
    name = given if given in names else site_name(_host_in(given), settings)
    if name not in names:
        known = ", ".join(names[:_SITES_NAMED]) + (", …" if len(names) > _SITES_NAMED else "")
        raise NotFoundError(f"There is no site {printable(given)}. The sites are: {known}")
    return name


class Answers:
    """`part` gives the status or the settings, and with a site's name that site's parts: see `SitePublication`.

    A site's summary and URLs are those of the usual period, so the commonest questions need no work.
    """

    def __init__(self, part: Callable[..., Any], live_pages: Callable[[str, str, str | None], list[str]]) -> None:
        self.part, self._live_pages = part, live_pages

    def site(self, given: str = "", url: str = "") -> str:
        """The name of the site that is asked for, or else of the URL's, or else of the busiest."""
        names: list[str] = [site["site"] for site in self.part("status")["sites"]]
        if given in names:
            return given
        if given:
            return site_called(given, names, self.part("settings"))
        if len(names) == 1 or not url or url.startswith("/"):
            return names[0]
        return name if (name := site_name(_host_in(url), self.part("settings"))) in names else names[0]

    def status(self, site: str = "") -> Json:
        status: Json = dict(self.part("status"))
        site = self.site(site)
        own: Json = status.pop("by_site")[site]
        return status | own | {"site": site, "warnings": [*status["warnings"], *own["warnings"]]}

    def result(self, site: str = "") -> Json:
        """What `replay --json` prints."""
        site = self.site(site)
        return self._with_status(self.part("summary", site), site)

    def _with_status(self, summary: Json, site: str) -> Json:
        status, summary = self.status(site), dict(summary)
        status["warnings"] = list(dict.fromkeys([*status["warnings"], *summary.pop("losses")]))
        return status | summary

    def get(self, name: str, parameters: Parameters | None = None) -> Json:
        """The answer to `GET /v1/<name>`."""
        question = question_of(name, parameters or {})
        site = self.site(question.site, question.telling_url)
        if name == "status":
            return self.status(site)
        if isinstance(question, ReportQuestion) and question.explore:
            return self._explorable(question, site)
        if name == "report":
            return self._with_status(self._report(question, site), site)
        if name.startswith("profiles/"):
            for profile in self._summary("profiles", question, site)["profiles"]:
                if name == f"profiles/{profile['id']}":
                    return dict(profile)
            raise NotFoundError(f"There is nothing at /v1/{printable(name)}.")
        if name == "urls":
            found = self._report(question, site)
            answer = {key: found[key] for key in ("compression", "urls")} | {"no_pages": self.part("no_pages", site)}
        elif name == "events":
            found = self._summary(name, question, site)
            answer = {"events": found["events"]}
        elif name == "profiles":
            found = self._summary(name, question, site)
            answer = {key: value for key, value in found.items() if key not in _NOT_WITH_PROFILES}
        else:
            found = self.part("questions", site).answer(name, question)
            answer = {key: value for key, value in found.items() if key != "losses"}
        return {"site": site, "sites": self.part("status")["sites"], **answer, "warnings": found["losses"]}

    def _summary(self, name: str, question: Scope, site: str) -> Json:
        if question.is_usual:
            return dict(self.part("summary", site))
        return dict(self.part("questions", site).answer(name, question))

    def _report(self, question: Scope, site: str) -> Json:
        report = self._summary("report", question, site)
        return report | {"urls": self.part("urls", site)} if question.is_usual else report

    def _explorable(self, question: Scope, site: str, *, brief: bool = False) -> Json:
        """A report that was asked of one site has no other's tables, so that it can be handed to that site's owner."""
        questions, report = self.part("questions", site), self._with_status(self._report(question, site), site)
        scope = {key: getattr(question, key) for key in ("since", "until", "goal", "where")}
        explored = questions.answer("explore", Exploring(**scope, brief=brief)) | {
            "robots": questions.answer("robots", Scope(**scope)),
            "conditions": list(question.where),
            "other_sites": [],
        }
        others = [own["site"] for own in report["sites"] if own["site"] != site and own["sessions"]]
        for other in [] if brief or question.site else others[:_OTHER_SITES]:
            with suppress(NotFoundError):  # a condition names a profile that this site lacks
                explored["other_sites"].append(self._explorable(question, other, brief=True))
        return report | {"explored": explored}

    def post(self, name: str, body: object) -> Json:
        """The answer to `POST /v1/classify` or `/v1/recommend`."""
        if name not in ("classify", "recommend"):
            raise NotFoundError(f"There is nothing at /v1/{printable(name)}.")
        visit = checked(body, Visit)
        if visit.pages is None and visit.client is None:
            raise UnanswerableError('Give {"pages": [...]}, or {"client": "...", "agent": "..."}, or both.')
        site = self.site(visit.site, visit.pages[-1] if visit.pages else "")
        predictor: Predictor | None = self.part("predictor", site)
        pages = [] if visit.client is None else self._live_pages(site, visit.client, visit.agent)
        live = {} if visit.client is None else {"known": bool(pages)}
        if not predictor:  # a site that asks on every request must work from the first
            nobody: Json = {"profile": None, "membership": 0.0, "memberships": {}, "label": None}
            return (nobody if name == "classify" else {"pages": []}) | live
        pages = predictor.session_of(pages, visit.pages or [])
        if name == "classify":
            return predictor.classify(pages) | live
        try:
            return predictor.recommend(pages, visit.limit, visit.include, visit.exclude) | live
        except UsageError as error:
            raise UnanswerableError(printable(str(error))) from None


def _host_in(text: str) -> str:
    return host_name(split_target(text)[0] or text.partition("/")[0])
