"""Which pages may be recommended. A recommendation is published, so a stranger must not be able to place one."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from streamgen.arrays import Array, factorized, owners_of
from streamgen.model.visits import Visits
from streamgen.pages.languages import LOCALES, translated
from streamgen.pages.masking import with_id_patterns
from streamgen.pages.steps import Step
from streamgen.profiles.classifier import Classifier
from streamgen.profiles.hiding import are_several, lots_of_pages, may_show_an_id
from streamgen.profiles.titling import parts_of_title
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions
from streamgen.settings import Settings

# Matched against a whole segment of a path, or a query's value, so that an article on logging in is still offered.
_PRIVATE_PAGES = r"""
    (?:wp-)?admin(?:istrator|istration)? | backend | dashboard | (?:wp-)?(?:log|sign)[-_]?(?:in|on|out|off|up)
    | register | registration | register-?success | auth | oauth2? | sso | (?:reset|forgot|lost|change)[-_]?password
    | password(?:[-_]?reset)? | reset | verify(?:-email)? | activate | unsubscribe
    | (?:my|your)[-_]?(?:account|info|profile|orders)
    | accounts? | users? | profile | settings | preferences | cart | basket | checkout | payment | billing | orders?
    | receipts? | invoices? | thank[-_]?(?:you|s) | confirm(?:ation)? | success
    | (?:order|payment|checkout)[-_]?(?:complete|received|confirm|success|review)\w*
    | (?:logged|signed)[-_]?(?:in|out) | (?:un)?subscribed | confirmed | inbox
    | (?:page[-_]?)?not[-_]?found | (?:session[-_]?expired|access[-_]?denied|forbidden|unauthori[sz]ed)
    | (?:an|ab)melden | registrieren | (?:mein-)?konto | danke | (?:d[eé])?connexion | (?:mon-)?compte | merci
    | (?:iniciar|cerrar)-sesi[oó]n | (?:mi-)?cuenta | gracias | (?:in|uit)loggen | mijn-account | bedankt
    | accedi | grazie | minha-conta | obrigado
"""
_NEAR_THE_TOP = rf"^[^/]*{LOCALES}(?:/[^/?]*)?{LOCALES}/"  # deeper down, such a word is mostly an article's subject
_PRIVATE = re.compile(rf"(?:{_NEAR_THE_TOP}|=|=\w+/)(?:{_PRIVATE_PAGES})(?:\.\w+)?(?:$|[/?&])", re.I | re.X)
# A server may send these with the status 200. Below the top, `404` is a product and `error` an article.
_ERROR_PAGE = re.compile(rf"[^/]*{LOCALES}/(?:errors?/)?(?:40[134]|50[03]|error)(?:\.\w+)?(?:$|\?)", re.IGNORECASE)
_IN_A_MANUAL = re.compile(
    rf"[^/]*{LOCALES}/(?:docs?|documentation|help|guides?|manual|reference|wiki|blog|tags?|category|faq)/", re.I
)
_FOR_EDITORS = re.compile(
    r"[/=]Special:|[?&]action=(?:edit|history)\b|[?&]action=(?:submit|info|raw|delete)&title="  # MediaWiki
    r"|/doku\.php\?do=(?!show\b)"  # DokuWiki
    r"|[?&]preview=true"  # WordPress
)
# A table has no status, so there only the title tells. An article about such errors has more words.
_AN_ERROR = re.compile(
    r"(?:error\W*)?404(?:\W*error)?|(?:page|file|product) unavailable"
    r"|(?:404\W*)?(?:(?:page|file|product) )?not found",
    re.IGNORECASE,
)
_FORM_THAT_REDIRECTS = re.compile(r"POST .* 30[1-3]")
_REDIRECT_TAKES = 2  # seconds, at most
_MOSTLY, _FEWEST_ANSWERS = 0.8, 2  # of a page's sessions
_TIME_BITS = 40  # a session's number goes above them, so that one search serves all sessions
_NO_PLAIN_LINK = re.compile(r"[{\\]")  # a pattern is no page, and a browser reads `/\host` as another site


def matching(urls: list[str], patterns: Iterable[str], settings: Settings, classifier: Classifier) -> Array:
    matches = classifier.matcher(patterns, settings)
    return np.array([bool(matches(url)) for url in urls], np.bool_)


def common_ids(visits: Visits) -> set[str]:
    """The URLs with an id that enough sessions have seen."""
    urls = (visits.urls[page] for page in np.flatnonzero(may_show_an_id(visits, lots_of_pages(visits))).tolist())
    return {url for url in urls if with_id_patterns(url) != url}


def error_in(title: str) -> str:
    """The part of a title that names an error, if any does."""
    return next(filter(_AN_ERROR.fullmatch, parts_of_title(title)), "")


def offerable(visits: Visits, titles: Mapping[str, str], settings: Settings, classifier: Classifier) -> Array:
    """The pages that several visitors have read, and that the owner has not ruled out."""
    lots = lots_of_pages(visits)
    allowed, is_common = are_several(lots), may_show_an_id(visits, lots)
    for page in np.flatnonzero(allowed).tolist():
        url = visits.urls[page]
        leads_nowhere = _NO_PLAIN_LINK.search(url) or (url in titles and error_in(titles[url]))
        allowed[page] = not leads_nowhere and (is_common[page] or with_id_patterns(url) == url)
    if settings.never_offer:
        allowed &= ~matching(visits.urls, settings.never_offer, settings, classifier)
    return allowed


def _looks_private(url: str) -> bool:
    is_personal = _PRIVATE.search(url) and not _IN_A_MANUAL.match(url)
    return bool(is_personal or _FOR_EDITORS.search(url) or _ERROR_PAGE.match(url))


def answers_to_forms(visits: Visits, sessions: Sessions, names: NameLookup) -> Array:
    """The pages that are hardly seen but when a form has sent the browser there, as a thank-you page in any language.

    `visits` are those of the `sessions`.
    """
    actions = sessions.actions
    ids, codes = factorized(actions.names)
    redirects = np.array([bool(_FORM_THAT_REDIRECTS.fullmatch(name)) for name in names(ids.tolist())], np.bool_)[codes]
    sent_at = ((owners_of(actions.offsets).astype(np.int64) << _TIME_BITS) + actions.times)[redirects]
    if not len(sent_at):
        return np.zeros(len(visits.urls), np.bool_)
    owners = owners_of(visits.offsets).astype(np.int64)
    seen_at = (owners << _TIME_BITS) + visits.times
    # The last view of that moment, since the form's own page may have been opened just before.
    next_views = seen_at.searchsorted(sent_at + _REDIRECT_TAKES, "right") - 1
    # A form may also lead back to where it was, as one that fills a cart does.
    first_views = np.unique(owners * len(visits.urls) + visits.pages, return_index=True)[1]
    answers = np.intersect1d(first_views, next_views[seen_at[next_views] >= sent_at])
    answered = np.bincount(visits.pages[answers], minlength=len(visits.urls))
    found: Array = answered >= np.maximum(_MOSTLY * visits.sessions_of_pages, _FEWEST_ANSWERS)
    return found


def private_pages(urls: list[str], settings: Settings, classifier: Classifier) -> Array:
    """Admin, login, account, receipt and goal pages. They are offered only to a request that includes them."""
    is_private = np.array(list(map(_looks_private, urls)), np.bool_)
    translations, checkout = classifier.translations, set(classifier.checkout)
    is_private |= [translated(url, translations) in checkout for url in urls] if checkout else False
    goals = [goal.pattern for goal in map(Step.of, settings.goal) if goal.takes_views]
    return is_private | matching(urls, goals, settings, classifier) if goals else is_private
