"""Which URLs are not pages, and which ones give a robot away."""

import re

_ASSET_TYPES = """
    css js mjs map wasm swf class jar gif jpg jpeg jpe png apng svg svgz webp avif bmp tif tiff xbm xpm ico cur
    woff woff2 ttf otf eot mp3 mp4 m4a m4v m4s m3u8 mpd ts mpg mpeg mov avi wmv flv webm ogg ogv wav ram
    xsl vtt zip gz tgz bz2 xz zst tar 7z rar exe dmg msi deb rpm apk iso gem whl webmanifest htc axd
"""
ASSET_EXTENSIONS = frozenset(_ASSET_TYPES.split())
SERVICE_KEYS = ("feed", "flav", "wc-ajax", "rest_route", "doing_wp_cron", "_rsc")

ASSET_FOLDER = re.compile(r"/(?:_next/(?:static|image)|_nuxt|cdn-cgi|wp-includes/(?:js|css))(?:/|$)")
# Browsers fetch these from the site itself even where a CDN serves everything else.
ICON = re.compile(r"/(?:favicon[^/]*|apple-touch-icon[^/]*|sw\.js|service-worker\.js|[^/]*\.webmanifest)$")
# Matched at the start of a path: `/docs/health` is a page.
SERVICE_ROOT = re.compile(
    r"""
      (?:/api(?:/v\d+)?|/-|/actuator)?/(?:_?health(?:z|[-_]?check)?(?:/(?:live|ready)\w*)?|healthy|livez|readyz
          |ready|ping|heartbeat|up|metrics|server-status|nginx_status|stub_status)$
    | (?:/api|/[a-z])?/(?:beacon|collect|pixel|track|csp-report)$
    | /feeds/ | /(?:robots|ads|app-ads|humans|security|llms)\.txt$
    """,
    re.VERBOSE,
)
SERVICE = re.compile(
    r"""/(?:
      (?:feed(?:/(?:rss2?|atom|rdf))?|rss2?|atom|trackback)$
    | (?:admin-ajax|wp-cron|matomo|piwik|load-scripts|load-styles)\.php$
    | (?:wp-json|\.well-known|socket\.io|_next/data)(?:/|$)
    )""",
    re.VERBOSE,
)
SERVICE_EXTENSIONS = frozenset(("xml", "rss", "atom", "rdf", "json"))
SERVICE_QUERY = re.compile(rf"(?:^|&)(?:{'|'.join(SERVICE_KEYS)})=")
# Doors that scanners try. People use some of them too, so they count only with other evidence.
DOOR = re.compile(
    r"/(?:wp-login|wp-signup|wp-comments-post|wp-admin|wp-config|vendor/phpunit"
    r"|(?<=^/)(?:administrator|admin\.php|phpmyadmin|pma|phpinfo\.php|cgi-bin/luci|manager/html|boaform))(?:[/.]|$)"
)
DOOR_QUERY = re.compile(r"option=com_(?:users?&view=(?:login|regist)|registration)")
INSIDE_DOOR = re.compile(r"/wp-admin\b")
# Subjects such as Node.js and RSS look like files and feeds.
SUBJECT = re.compile(r"/(?:wiki|tags?|tagged|topics?)/(?!file:|image:)[^/]+$")
LOGIN = re.compile(r"/(?:log-?in|sign-?in|admin)(?:\.\w+)?$")
# No browser fetches these, and no page links a person to them.
FOR_MACHINES = re.compile(r"/(?:(?:wlwmanifest\.xml|xmlrpc\.php|thumbs\.db)$|(?<=^/)\.(?:env|git|svn|aws|ds_store)\b)")
