"""Which URLs are not pages, and which ones give a robot away."""

import re
import zlib
from functools import lru_cache

from streamgen.pages.naming import pairs_in

_ASSET_TYPES = """
    css js mjs map wasm swf class jar gif jpg jpeg jpe png apng svg svgz webp avif bmp tif tiff xbm xpm ico cur
    woff woff2 ttf otf eot mp3 mp4 m4a m4v m4s m3u8 mpd ts mpg mpeg mov avi wmv flv webm ogg ogv wav ram
    xsl vtt zip gz tgz bz2 xz zst tar 7z rar exe dmg msi deb rpm apk iso gem whl webmanifest htc axd
    heic heif jxl flac aac opus oga mkv glb gltf usdz pbf mvt ktx2 hdr cjs lottie riv m4b srt pmtiles
"""
ASSET_EXTENSIONS = frozenset(_ASSET_TYPES.split())
# Query keys that ask for a feed or for data, each with a pattern for how its value then starts.
SERVICE_KEYS = {
    **dict.fromkeys(
        ("feed", "flav", "wc-ajax", "rest_route", "doing_wp_cron", "_rsc", "_data", "ajax", "relatedposts"), ""
    ),
    "format": r"(?:feed|rss|atom|json)\b",
    "eID": "(?:tx_|dumpFile)",
}

# Such a last segment says nothing of a URL's kind. The patterns below name it only by those beginnings.
SLUG = re.compile(r"(?!favicon|apple-touch-icon|wp-admin)[a-z\d]++(?:-[a-z\d]++){3,}")
ASSET_FOLDER = re.compile(r"/(?:_next/(?:static|image)|_nuxt|cdn-cgi|wp-includes/(?:js|css))(?:/|$)")
# Browsers fetch these from the site itself even where a CDN serves everything else.
ICON = re.compile(r"/(?:favicon[^/]*|apple-touch-icon[^/]*|sw\.js|service-worker\.js|[^/]*\.webmanifest)$")
# Matched at the start of a path: `/docs/health` is a page.
SERVICE_ROOT = re.compile(
    r"""
      (?:/api(?:/v\d+)?|/-|/actuator)?/(?:_?health(?:z|[-_]?check)?(?:/(?:live|ready)\w*)?|healthy|livez|readyz
          |ready|ping|heartbeat|up|metrics|server-status|nginx_status|stub_status)$
    | (?:/api|/[a-z])?/(?:beacon|collect|pixel|track|csp-report)$
    | /feeds/ | /(?:robots|ads|app-ads|humans|security|llms)\.txt$ | /wpad\.dat$
    """,
    re.VERBOSE,
)
MAY_BE_A_SECTION = re.compile(r"/(?:healthy?|metrics|track|collect|pixel|ready|up)$")  # of those, if it is a referrer
WORKER = re.compile(r"(?:[/.-]sw|[wW]orker)\.m?js$")
SERVICE = re.compile(
    r"""/(?:
      (?:feed(?:/(?:rss2?|atom|rdf|json|mp3|podcast(?:/[^/]+)?))?|rss2?|atom|trackback|media/oembed)$
    | (?:admin-ajax|wp-cron|matomo|piwik|load-scripts|load-styles)\.php$
    | (?:wp-json|\.well-known|socket\.io|_next/data)(?:/|$)
    )""",
    re.VERBOSE,
)
SERVICE_EXTENSIONS = frozenset(("xml", "rss", "atom", "rdf", "json", "geojson", "topojson", "ics"))
SERVICE_QUERY = re.compile(f"(?:^|&)(?:{'|'.join(map('='.join, SERVICE_KEYS.items()))})")
_DOCUMENT_TYPES = (
    "pdf txt md doc docx odt rtf xls xlsx ods csv ppt pptx odp epub ps log patch diff c h cpp py rb sh conf gpx kml"
)
DOCUMENT_EXTENSIONS = frozenset(_DOCUMENT_TYPES.split())
NUMBERED_DOWNLOAD = re.compile(r"/\d+/download$|/download(?:/\d+)+$|/bitstreams?/")  # a document with no extension
_SERVES_STYLES = "css|js|styles?|load"  # scripts that wikis have for their style sheets and scripts
# Only a first guess, until a site's traffic has shown which of its URLs are pages.
CALL = re.compile(
    r"/(?:api|ajax|graphql|gql|trpc|xhr|rpc|captcha|_?fragments?|partials?|widgets?)(?:[/.]|$)"
    rf"|/(?:{_SERVES_STYLES}|(?:tim)?thumb(?:nail)?|image|img|captcha|securimage_show|ajax)\.(?:php|aspx?|ashx|cgi)$"
)
STYLE_SCRIPT = re.compile(rf"/(?:{_SERVES_STYLES})\.php$")
# Where frameworks keep the data of a page, for navigating without loading it.
_DATA_PATH = re.compile(
    r"/_next/data/[^/]+(/.*?)(?:(?<=/)index)?\.json"
    r"|/page-data(/.*?)(?:(?<=^/page-data/)index/)?page-data\.json"
    r"|(.*/)(?:__data\.json|_payload\.(?:json|js)|q-data\.json|_root\.data)"
    r"|(.*)\.data"
)
_DATA_KEY = re.compile(r"(?:^|&)_(?:rsc|data)=[^&]*")
_CALL_FOR_A_PAGE = re.compile(r"/api(?:/v\d+)?(/.+?)(?:\.json)?|(/.+)\.json")
_HAS_A_DIGIT = re.compile(r"(?<=/)[^/\d]*\d[^/]*")
# Doors that scanners try. People use some of them too, so they count only with other evidence.
DOOR = re.compile(
    r"/(?:wp-login|wp-signup|wp-comments-post|wp-admin|wp-config|vendor/phpunit"
    r"|(?<=^/)(?:administrator|admin\.php|phpmyadmin|pma|phpinfo\.php|cgi-bin/luci|manager/html|boaform))(?:[/.]|$)"
)
INSIDE_DOOR = re.compile(r"/wp-admin\b")
# Subjects such as Node.js and RSS look like files and feeds.
SUBJECT = re.compile(r"/(?:wiki|tags?|tagged|topics?)/[^/]+$|/docs?/(?:.+/)?(?:rss|atom)$")
# Pages that show a file: MediaWiki's `File:Cat.jpg` in any language, and the views of code hosts.
ABOUT_A_FILE = re.compile(
    r"/(?:wiki|index\.php)/[^/:]+:[^/]+$"
    r"|/[^/]+/.+?/(?:src/(?:branch|commit|tag)|-/blob)/"  # Gitea and GitLab
    r"|/.+?\.git/(?:tree|log|diff|blame|commit)/"  # cgit
    r"|/attachment/(?:ticket|wiki)/"  # Trac
)
LOGIN = re.compile(r"/(?:log-?in|sign-?in|admin)(?:\.\w+)?$")
# No browser fetches these, and no page links a person to them.
FOR_MACHINES = re.compile(
    r"/(?:(?:wlwmanifest\.xml|xmlrpc\.php|thumbs\.db|wp-content/(?:plugins|themes)/[^/]+/readme\.txt)$"
    r"|(?<=^/)\.(?:env|git|svn|aws|ds_store)\b)"
)


def _has_pair(query: str, *beginnings: str) -> bool:
    return any(pair.startswith(beginnings) for pair in pairs_in(query))


def logs_out(query: str) -> bool:
    return "logout" in query and _has_pair(query, "action=logout")


def is_joomlas_door(query: str) -> bool:
    if "option=com_" not in query:
        return False
    asks_for_a_form = _has_pair(query, "option=com_user") and _has_pair(query, "view=login", "view=regist")
    return asks_for_a_form or _has_pair(query, "option=com_registration")


def page_of_data(path: str, query: str) -> tuple[str, str] | None:
    """The path and query of the page whose data a framework asks for at this URL."""
    if "_" in query and _DATA_KEY.search(query):
        return path.removesuffix("index.txt").removesuffix(".txt"), _DATA_KEY.sub("", query)
    if path.endswith(("json", ".data", "_payload.js")) and (match := _DATA_PATH.fullmatch(path)):
        return match[match.lastindex or 0], ""  # the query would repeat the path's parameters
    return None


def page_like_call(path: str) -> str:
    """`/api/products/15` and `/products/15.json` may be the data of `/products/15`."""
    match = _CALL_FOR_A_PAGE.fullmatch(path) if path.startswith("/api/") or path.endswith(".json") else None
    return match[match.lastindex or 0] if match and match[0].count("/api") < 2 and ".json." not in path else ""


def page_of_source(path: str) -> str:
    """Docsify builds `/guide/roses` in the browser from `/guide/roses.md`, and a folder's page from its README."""
    return path.removesuffix(".md").removesuffix("README") if path.endswith(".md") else ""


def families(page: str) -> int:
    """Two hashes of 32 bits, for the URLs that are made as this one is.

    The first is of its folder, or of its path if it has a query. The second is of its top folder and its last part,
    as in `/books/*/reviews`, or 0.
    """
    path, has_query, _ = page.partition("?")
    folder, _, last = path.rpartition("/")
    of_folder, of_top = _folder_hashes(folder)
    first = zlib.crc32(f"{path}?".encode(errors="replace")) if has_query else of_folder
    second = zlib.crc32(last.encode(errors="replace"), of_top) if of_top else 0
    return (first | second >> 1 << 32) if page else 0


@lru_cache(maxsize=20_000)
def _folder_hashes(folder: str) -> tuple[int, int]:
    """Of the folder with any ids left out, and of its top folder if it is below one."""
    top = f"{folder[: folder.find('/', folder.find('/') + 1)]}/*/" if folder.count("/") > 1 else ""
    pattern = _HAS_A_DIGIT.sub("*", folder) + "/*"
    return zlib.crc32(pattern.encode(errors="replace")), zlib.crc32(top.encode(errors="replace"))
