"""What a request shows about its visitor, as bits. A session has those of all its requests.

States hold these numbers, so a bit never changes its meaning.
"""

LOADS_ASSETS = 1 << 0
LOADS_ICON = 1 << 1
READS_ROBOTS_TXT = 1 << 2
# A door is an admin or login page that scanners try on every site, such as /wp-login.php.
PROBES = 1 << 3  # tried a door that is not there
AT_DOOR = 1 << 4  # or one that is
READS_CONTENT = 1 << 5  # viewed a page that is neither a door nor a login
HAS_AGENT = 1 << 6
EMPTY_AGENT = 1 << 7
HAS_REFERRER = 1 << 8
FOLLOWS_LINKS = 1 << 9  # the referrer names a page, not just a site
EMPTY_REFERRER = 1 << 10
MECHANICAL = 1 << 11  # did what no person does
AUTOMATED = 1 << 12  # of a session: it was judged to be a robot's
LOADS_STYLE = 1 << 13  # a style sheet or a script
SUBMITS = 1 << 14  # a form or an API call, or shows otherwise that it has logged in
AT_FORM = 1 << 15  # asked for a door's form
FORGED_REFERRER = 1 << 16  # one without even a slash, which no browser sends
REACHES_GOAL = 1 << 17  # one of the goals that were set at the time
IS_ACTION = 1 << 18  # of a hit: its name is an action's, not a page's
CHARTED_ALREADY = 1 << 19  # of a session from a format 1 state: that state's history has counted it
RUNS_SCRIPTS = 1 << 20  # made a request that only a page in a browser makes
REVALIDATES = 1 << 21  # was answered 304
OPENS_PAGE = 1 << 22  # of a session: it viewed a page that is no document
HAS_NO_ACTIONS = 1 << 23  # of a session from a format 1 state, which kept none
ENTERS_FROM_WITHIN = 1 << 24  # of a session: its first request names a page of this site as its referrer
CLICKS_THROUGH = 1 << 25  # of a session: it asked for a page, and then named that page as its referrer
HAS_NO_CLOCK = 1 << 26  # it is from a table without times of day, so its own are made up
STYLED_FROM_SEARCH = 1 << 27  # asked for a style sheet or a script with a search engine as its referrer
NEEDS_NO_ASSETS = 1 << 28  # of a session: it entered in a folder whose assets are served elsewhere
MOVES_BEFORE_ASKING = 1 << 29  # of a session: a page that it had not been on was its own referrer
TURNS_PAGES = 1 << 30  # asked for a part of a list, such as /blog?page=2, which has the name of the whole
BUILDS_A_PAGE = LOADS_STYLE | LOADS_ICON  # unlike an image, which may come whenever the reader scrolls
SHOWS_A_BROWSER = LOADS_ASSETS | LOADS_ICON | RUNS_SCRIPTS

# These describe one hit, and do not pass to its session.
IS_ANNOUNCED = 1 << 32  # a request that is no navigation named this hit's page as its referrer
LOOKS_LIKE_A_CALL = 1 << 33  # by its URL: an API, or a script that serves assets
IS_DOCUMENT = 1 << 34  # such as a PDF: a page that loads nothing and has no links
IS_PARTIAL = 1 << 35  # answered 206
IS_NAVIGATION = 1 << 36  # the browser's headers say so, or the owner does with --page
IS_PREFETCH = 1 << 37  # the browser's headers say so
IS_GUESS = 1 << 38  # that it is the data of the page that it leads to
HAS_FAILED = 1 << 39  # the page that it leads to was answered with an error
IS_EMBEDDED = 1 << 40  # the headers say that it is a frame, an asset or data
HOST_IS_LOGGED = 1 << 41
REDIRECTS = 1 << 42  # its answer sent the browser on to another page
POSTS_BACK = 1 << 43  # a form that was sent to the very page that it is on
COMES_BACK = 1 << 44  # from paying or logging in elsewhere, which is no source
IS_OWN_REFERRER = 1 << 45  # it asks for the page that it comes from, and with no query
IS_LEFT_OUT = 1 << 46  # of a URL, by --include or --exclude
IS_NAMED = 1 << 47  # its visitor is known by --visitor-field
SPELLING_SHIFT, SPELLINGS = 48, 255  # a number from 1 up for the way that its path was written, such as /a/ for /a
SPELLING_SLOTS = 1 << 16  # in the table of how pages were last written
# The seconds after a hit at which the last style sheet, script or icon came that has left its flags there.
LOADING_SHIFT, LONGEST_LOADING = 56, 63
OF_SESSIONS = (IS_ANNOUNCED - 1) & ~IS_ACTION
