"""Which pages may be recommended. A recommendation is published, so a stranger must not be able to place one."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from streamgen.arrays import Array
from streamgen.model.visits import Visits
from streamgen.pages.languages import LOCALES, translated
from streamgen.pages.masking import with_id_patterns
from streamgen.pages.steps import Step
from streamgen.profiles.classifier import Classifier
from streamgen.profiles.hiding import are_several, lots_of_pages, may_show_an_id
from streamgen.profiles.titling import parts_of_title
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
    | (?:logged|signed)[-_]?(?:in|out) | unsubscribed | session[-_]?expired | access[-_]?denied | page[-_]?not[-_]?found
    | (?:an|ab)melden | registrieren | mein-konto | d[eé]connexion | mon-compte | (?:iniciar|cerrar)-sesi[oó]n
    | mi-cuenta | (?:in|uit)loggen | mijn-account | accedi | minha-conta
"""
# These are also the titles of books and songs, so they count only in the top folder. A server may send an error as 200.
_PRIVATE_AT_THE_TOP = r"""
    404 | (?:40[13]|50[03])(?=\.) | errors?/\d{3} | error | not[-_]?found | forbidden | unauthori[sz]ed | inbox
    | konto | compte | connexion | cuenta | danke | merci | gracias | bedankt | grazie | obrigado
"""
_NEAR_THE_TOP = rf"^[^/]*{LOCALES}(?:/[^/?]*)?{LOCALES}/"  # deeper down, such a word is mostly an article's subject
_PRIVATE = re.compile(rf"(?:{_NEAR_THE_TOP}|=|=\w+/)(?:{_PRIVATE_PAGES})(?:\.\w+)?(?:$|[/?&])", re.I | re.X)
_AT_THE_TOP = re.compile(rf"[^/]*{LOCALES}/(?:{_PRIVATE_AT_THE_TOP})(?:\.\w+)?(?:$|\?)", re.I | re.X)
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
    return bool(is_personal or _FOR_EDITORS.search(url) or _AT_THE_TOP.match(url))


def private_pages(urls: list[str], settings: Settings, classifier: Classifier) -> Array:
    """Admin, login, account, receipt and goal pages. They are offered only to a request that includes them."""
    is_private = np.array(list(map(_looks_private, urls)), np.bool_)
    translations, checkout = classifier.translations, set(classifier.checkout)
    is_private |= [translated(url, translations) in checkout for url in urls] if checkout else False
    goals = [goal.pattern for goal in map(Step.of, settings.goal) if goal.takes_views]
    return is_private | matching(urls, goals, settings, classifier) if goals else is_private
