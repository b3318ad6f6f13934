"""Where a session came from: its channel and its source, from the referring host and the entry's tag."""

import re
from functools import lru_cache
from typing import NamedTuple

from streamgen.pages.sites import split_host
from streamgen.pages.tags import LINK_MARKS, Tag

CHANNELS = ("direct", "search", "paid", "social", "email", "assistant", "referral")

# Names that are one source under any public suffix, as google.com and google.co.in are.
_BRANDS = {
    "search": "google bing yahoo duckduckgo baidu yandex ecosia qwant startpage naver seznam sogou ask aol kagi"
    " mojeek daum lycos altavista dogpile webcrawler searx",
    "social": "facebook instagram twitter linkedin reddit pinterest youtube tiktok tumblr vk weibo quora snapchat"
    " whatsapp telegram discord mastodon threads bsky xing douban zhihu twitch flipboard stumbleupon digg nextdoor",
    "assistant": "chatgpt perplexity deepseek phind",
    "paid": "googleadservices doubleclick googlesyndication taboola outbrain criteo",
}
_BY_BRAND = {brand: channel for channel, brands in _BRANDS.items() for brand in brands.split()}
# A host, or any host below it. Those that are written backwards, as `com.slack` is, are Android apps.
_HOSTS = {
    ("search", "google"): "com.google.android.googlequicksearchbox syndicatedsearch.goog",
    ("search", "360 search"): "so.com",
    ("search", "brave"): "search.brave.com",
    ("search", "yandex"): "ya.ru",
    ("social", "x"): "t.co x.com twitter.com com.twitter.android",
    ("social", "facebook"): "fb.me fb.com messenger.com com.facebook.katana",
    ("social", "linkedin"): "lnkd.in com.linkedin.android",
    ("social", "reddit"): "redd.it com.reddit.frontpage",
    ("social", "youtube"): "youtu.be com.google.android.youtube",
    ("social", "pinterest"): "pin.it com.pinterest",
    ("social", "instagram"): "com.instagram.android",
    ("social", "ask.fm"): "ask.fm",
    ("social", "telegram"): "t.me org.telegram.messenger",
    ("social", "slack"): "slack.com com.slack",
    ("social", "hacker news"): "news.ycombinator.com",
    ("social", "lobsters"): "lobste.rs",
    ("email", "gmail"): "mail.google.com com.google.android.gm",
    ("email", "outlook"): "outlook.live.com outlook.office.com outlook.office365.com mail.live.com"
    " outlook.cloud.microsoft safelinks.protection.outlook.com",
    ("email", "mail.ru"): "e.mail.ru",
    ("email", "gmx"): "deref-gmx.net deref-gmx.com",
    ("assistant", "chatgpt"): "chat.openai.com",
    ("assistant", "claude"): "claude.ai",
    ("assistant", "perplexity"): "ai.perplexity.app.android",
    ("assistant", "gemini"): "gemini.google.com bard.google.com notebooklm.google.com",
    ("assistant", "copilot"): "copilot.microsoft.com copilot.cloud.microsoft copilot.com",
    ("assistant", "mistral"): "chat.mistral.ai",
    ("assistant", "grok"): "grok.com",
    ("assistant", "meta ai"): "meta.ai",
    ("assistant", "poe"): "poe.com",
    ("assistant", "you.com"): "you.com",
}
_BY_HOST = {host: origin for origin, hosts in _HOSTS.items() for host in hosts.split()}
_BY_NAME = _BY_BRAND | {name: channel for channel, name in _HOSTS}
_OTHER_NAMES = {"fb": "facebook", "ig": "instagram", "twitter": "x", "openai": "chatgpt"}  # in tags
_SEARCH_FRONT = re.compile(r"(?:(?:\w{1,2}|www\d*|global|images|encrypted|html|lite)\.)*|(?:.*\.)?search\.(?:.*\.)?")
_WEBMAIL = re.compile(r"(?:.*\.)?(?:web|e)?mail\d*\.(?:.*\.)?")
# Where a site sends its visitors to pay or to log in.
_DETOUR_SUBDOMAIN = re.compile(
    r"(?:login|signin|accounts|appleid|auth|sso|idp|shibboleth|adfs|checkout|pay|payments?)\."
)
_DETOUR_HOST = re.compile(
    r"""
      (?:paypal|mollie|sofort|hooks\.stripe|billing\.stripe|checkoutshopper[\w-]*\.adyen)\.com
    | (?!developer|community|support|help)
      .+\.(?:okta|auth0|onelogin|duosecurity|b2clogin|amazoncognito|cloudflareaccess)\.com
    """,
    re.VERBOSE,
)
# The media that Google Analytics' default channels take for each.
_MEDIA = {
    "paid": re.compile(r".*cp[acmv].*|ppc|sem|paid.*|retargeting|display|banner|ads?|pmax|performance.?max"),
    "email": re.compile(r"e[-_ ]?mail.*|newsletter"),
    "social": re.compile(r"social.*|sm"),
    "search": re.compile(r"organic"),
    "referral": re.compile(r"affiliates?"),
}


class Origin(NamedTuple):
    channel: str
    source: str = ""
    campaign: str = ""


def _referred_by(host: str) -> Origin:
    labels = host.split(".")
    for start in range(len(labels)):
        if known := _BY_HOST.get(".".join(labels[start:])):
            return Origin(*known)
    below, brand = split_host(host)
    if _WEBMAIL.fullmatch(below):
        return Origin("email", host)
    channel = _BY_BRAND.get(brand)
    # A link in a Google document is no search.
    if channel and (channel != "search" or _SEARCH_FRONT.fullmatch(below)):
        return Origin(channel, brand)
    return Origin("search" if below == "search." else "referral", host)


@lru_cache(maxsize=2000)
def is_a_detour(host: str) -> bool:
    """Whether those whom it refers were on their way through this site already."""
    is_a_subdomain = _DETOUR_SUBDOMAIN.match(host) and split_host(host)[0]
    return bool(is_a_subdomain or _DETOUR_HOST.fullmatch(host))


def usual_name(source: str) -> str:
    return _OTHER_NAMES.get(source, source)


@lru_cache(maxsize=20_000)
def origin_of(host: str, tag_name: str) -> Origin:
    referred = _referred_by(host) if host else Origin("direct")
    if not tag_name:
        return referred
    tag = Tag.named(tag_name)
    clicked = Origin(*LINK_MARKS.get(tag.click_id, ("", "")))
    source = usual_name(tag.source)
    named = Origin(_BY_NAME.get(source, ""), source)
    if "." in tag.source:  # as ChatGPT marks its links
        named = _referred_by(tag.source.removeprefix("www."))
    if clicked.channel == "paid":
        return Origin("paid", named.source or clicked.source, tag.campaign)
    by_medium = next((channel for channel, media in _MEDIA.items() if media.fullmatch(tag.medium)), "")
    if by_medium == "search" and named.channel == "social":  # `organic` is also said of unpaid posts
        by_medium = "social"
    by_source = "email" if _MEDIA["email"].fullmatch(tag.source) else named.channel
    by_referrer = referred.channel if host else ""
    channel = by_medium or by_source or by_referrer or clicked.channel or "referral"
    return Origin(channel, named.source or referred.source or clicked.source, tag.campaign)
