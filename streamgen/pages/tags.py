"""The campaign tags and ad click ids in a URL. Of a click id only its key is kept, since its value names a person."""

from typing import NamedTuple
from urllib.parse import unquote_plus

from streamgen.pages.masking import masked
from streamgen.pages.naming import pairs_in
from streamgen.text import printable

# Each field's keys: Google Analytics' first, then Matomo's.
NAMING_KEYS = {
    "source": ("utm_source", "mtm_source", "pk_source"),
    "medium": ("utm_medium", "mtm_medium", "pk_medium"),
    "campaign": ("utm_campaign", "mtm_campaign", "pk_campaign"),
}
# The channel and the source that a click id shows. Facebook adds its own to every link, paid or not.
CLICK_IDS = {
    **dict.fromkeys(("gclid", "gbraid", "wbraid", "dclid", "gad_source"), ("paid", "google")),
    "msclkid": ("paid", "bing"),
    "yclid": ("paid", "yandex"),
    "ttclid": ("paid", "tiktok"),
    "twclid": ("paid", "x"),
    "li_fat_id": ("paid", "linkedin"),
    "rdt_cid": ("paid", "reddit"),
    **dict.fromkeys(("mc_cid", "mc_eid"), ("email", "mailchimp")),
    "fbclid": ("social", "facebook"),
}
TAG_KEYS = (*CLICK_IDS, *(key for keys in NAMING_KEYS.values() for key in keys))
# Ghost marks its newsletter's links with `ref=NAME-newsletter`. Other values of this key may be anybody's code.
NEWSLETTER_KEY = "ref"
LINK_MARKS = CLICK_IDS | {NEWSLETTER_KEY: ("email", "newsletter")}
_LONGEST = 200  # characters of a value
_LONGEST_MASKED = 4 * _LONGEST  # more than is kept, so that a secret across the cut is still known for one


class Tag(NamedTuple):
    source: str = ""
    medium: str = ""
    campaign: str = ""
    click_id: str = ""

    @classmethod
    def in_query(cls, query: str) -> "Tag":
        pairs = (pair.partition("=") for pair in pairs_in(query))
        given = {key.lower(): value for key, _, value in pairs if value}
        values = (next((given[key] for key in keys if key in given), "") for keys in NAMING_KEYS.values())
        source, medium, campaign = map(unquote_plus, values)
        if not given.get(NEWSLETTER_KEY, "").endswith("newsletter"):
            given.pop(NEWSLETTER_KEY, None)
        return cls.of(source, medium, campaign, next((key for key in LINK_MARKS if key in given), ""))

    @classmethod
    def of(cls, source: str, medium: str, campaign: str, click_id: str = "") -> "Tag":
        return cls(_tidy(source).lower(), _tidy(medium).lower(), _tidy(campaign), click_id)

    @classmethod
    def named(cls, name: str) -> "Tag":
        return cls(*name.split("\t"))

    @property
    def name(self) -> str:
        """As a hit and a session have it. It is empty for no tag."""
        return "\t".join(self) if any(self) else ""


def _tidy(value: str) -> str:
    if not value:
        return ""
    as_a_page = "/" + value[:_LONGEST_MASKED].strip()
    return printable(masked(as_a_page)[1:])[:_LONGEST]
