"""Why a session was taken for a robot's. States hold these numbers, so a reason is never moved or removed."""

DESCRIPTIONS = {
    "unrecorded": "judged by a release that kept no reason",
    "machine files": "asked for files that only programs use, or for over 1,000 pages",
    "probing": "tried admin pages that are not there, or only login pages",
    "robots.txt": "read robots.txt, and did not browse as people do",
    "pace": "asked too fast, too regularly or for too long",
    "no agent": "sent no user agent, where people's browsers do",
    "no referrers": "went from page to page with no sign of following links",
    "forged referrer": "sent a referrer that no browser sends",
    "network": "one of a crowd from one network that loads no assets",
    "agent": "one of a crowd with one user agent that loads no assets",
    "entry": "one of a crowd that enters at the same pages from one source, and loads no assets",
    "source": "one of a crowd from one source that loads no assets",
    "form spam": "one of a crowd that sends the same form, and loads no assets",
    "ignored": "in a profile that the owner has ignored",
}
NAMES = tuple(DESCRIPTIONS)
(
    UNRECORDED,
    MACHINE_FILES,
    PROBING,
    ROBOTS_TXT,
    PACE,
    NO_AGENT,
    NO_REFERRERS,
    FORGED_REFERRER,
    NETWORK,
    AGENT,
    ENTRY,
    SOURCE,
    FORM_SPAM,
    IGNORED,
) = range(len(NAMES))
