"""What tables call their columns, and what the values in them look like."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from streamgen.errors import UsageError

# Best first. A name is compared without its case and punctuation, and a nested one also by its last part.
_NAMES = {
    "visitor": "user_pseudo_id domain_userid anonymous_id full_visitor_id visitor_id idvisitor post_visid_high visitor "
    "client_id cid distinct_id cookie_id device_id browser_id network_userid user_id uid customer_id member_id "
    "account_id person_id user customer username user_name cookie",
    "session": "session_id domain_sessionid ga_session_id visit_id idvisit session_key user_session session visit sid",
    "time": "derived_tstamp event_timestamp timestamp event_time event_datetime datetime date_time collector_tstamp "
    "dvce_created_tstamp ts tstamp time viewed_at occurred_at clicked_at visited_at created_at server_time "
    "timestamp_utc time_utc date_hour_minute received_at sent_at stamp when",
    "date": "date event_date day",
    "page": "page_location page_url url current_url full_url href page_urlpath page_path url_path pathname path uri "
    "request_uri cs_uri_stem page page_name screen_name screen firebase_screen location link item item_id item_name "
    "product product_id product_name sku article article_id content_id page_id",
    "query": "page_urlquery url_query query_string querystring cs_uri_query page_search",
    "order": "order seq sequence step position hit_number click_number event_index",
    "event": "event_name event event_type action action_type hit_type post_page_event page_event",
    "title": "page_title title document_title current_page_title",
    "host": "page_urlhost hostname host page_hostname domain",
    "referrer": "page_referrer referrer referer referrer_url http_referer refr_urlhost referrer_domain "
    "context_page_referrer",
    "source": "utm_source mkt_source manual_source session_source campaign_source source traffic_source "
    "context_campaign_source",
    "medium": "utm_medium mkt_medium manual_medium session_medium campaign_medium medium traffic_medium "
    "context_campaign_medium",
    "campaign": "utm_campaign mkt_campaign manual_campaign_name session_campaign campaign campaign_name "
    "context_campaign_name",
    "device": "device_category device_type dvce_type device_class device",
    "country": "geo_country country_code country country_name geoip_country_code mp_country_code",
    "agent": "user_agent useragent http_user_agent cs_user_agent raw_user_agent context_user_agent ua agent",
    "address": "user_ipaddress ip_address ip client_ip remote_addr remote_ip c_ip context_ip",
    "status": "status status_code http_status sc_status response_code edge_response_status downstream_status",
    "method": "method request_method http_method cs_method",
}
ROLES = tuple(_NAMES)
# Words that make a column a candidate where none has a known name.
_WORDS = {
    "visitor": {"visitor", "user", "customer", "client", "cookie", "member", "person"},
    "session": {"session", "visit"},
    "time": {"time", "timestamp", "tstamp", "datetime", "date", "ts", "at"},
    "page": {"page", "url", "path", "uri", "screen", "item", "product"},
}
_ID_WORDS = {"id", "key", "uuid", "guid", "hash", "no", "number", "token"}
_ALIASES = {"url": "page", "item": "page", "user": "visitor", "timestamp": "time", "ip": "address"}

URL = re.compile(r"\s*(?:https?://|/|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}/)")
_CLOCK_OR_DATE = r"\d:\d\d|\d{4}-\d\d-\d\d|\d[./]\d\d?[./]\d\d|\b\d\d-[A-Z]{3}-\d\d\b"
_SINCE_1970 = r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
MIDNIGHT = re.compile(r"[ T]00:00:00.*")  # after a date
MOMENT = re.compile(rf".*(?:{_CLOCK_OR_DATE})|\s*{_SINCE_1970}\s*$")
ADDRESS = re.compile(r"\s*(?:(?:\d{1,3}\.){3}\d{1,3}(?![\d.])|[\da-f]{0,4}:[\da-f]{0,4}:[\da-f]{0,4}:|[\da-f]*::)")
STATUS = re.compile(r"\s*[1-5]\d\d(?:[.,]0)?\s*$")
NUMBER = re.compile(r"\s*-?\d+(?:[.,]\d+)?\s*$")

# What stands in a column of ids for nobody.
NO_ID = (
    *("", "-", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "undefined", "\\N", "(not set)", "<NA>"),
    *("-1", "anonymous", "Anonymous", "guest", "Guest"),
)

Sample = dict[str, list[str]]  # the first values of each column, as text


def plain(name: str) -> str:
    """Without case and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def words_in(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


_RANKS = {role: {plain(name): rank for rank, name in enumerate(names.split())} for role, names in _NAMES.items()}
# Only under these is the last part a name of its own: `geo.country` is a country, but `app_info.source` is no source.
_TELLING_PARENTS = re.compile(
    r"(?:\*\.)?(?:event_params|(?:event_)?properties|context|collected_traffic_source|device|geo|page|data)\."
)
_TOOL = re.compile(r"^\[\w+\] ")  # as in `[Amplitude] Page URL`


def named(role: str, columns: Iterable[str]) -> list[str]:
    """The columns that have one of a role's known names, the best first."""
    ranks, found = _RANKS[role], {}
    for column in columns:
        bare = re.sub(r"\s*[(\[].*", "", column) if role == "time" else column  # as in `Time (UTC)`
        last = _TOOL.sub("", column.rpartition(".")[2]) if _TELLING_PARENTS.match(column) else ""
        if known := [ranks[key] for key in (plain(bare), plain(last)) if key in ranks]:
            found[column] = min(known)
    return sorted(found, key=found.__getitem__)


def hinted(role: str, columns: Iterable[str]) -> list[str]:
    """The columns whose names have a word that suggests the role."""
    found = []
    for column in columns:
        words = words_in(column)
        if words & _WORDS[role] and (role in ("time", "page") or words & _ID_WORDS):
            found.append(column)
    return found


def is_ga4_as_text(sample: Sample) -> bool:
    """Read rightly, its parameters would be columns of their own, under dotted names."""
    return {"event_params", "user_pseudo_id"} <= sample.keys()


def mostly(pattern: re.Pattern[str], values: Sequence[str]) -> bool:
    """Of the values that are there."""
    present = [value[:200] for value in values if value]
    return 2 * sum(map(bool, map(pattern.match, present))) > len(present)


def chosen_columns(setting: Iterable[str]) -> dict[str, list[str]]:
    """What `--column` says. An empty name means that no column has the role."""
    chosen: dict[str, list[str]] = {}
    for rule in setting:
        role, equals, name = rule.partition("=")
        role = _ALIASES.get(role.strip().lower(), role.strip().lower())
        if not equals or role not in ROLES:
            raise UsageError(f"--column cannot be {rule!r}: write ROLE=NAME. The roles are {', '.join(ROLES)}.")
        chosen.setdefault(role, []).extend(filter(None, [name.strip()]))
    return chosen
