"""Brings the events up to date with the store, so that they never tell another story than the history does."""

from functools import cache

import msgspec

from streamgen.profiles.events import Event, EventLog
from streamgen.queries.changes import changes_of, is_from_absence, restated, still_holds
from streamgen.queries.selected import Selected
from streamgen.queries.timeline import Timeline
from streamgen.queries.weekly import WEEK
from streamgen.site.snapshot import USUAL_PERIOD, Snapshot
from streamgen.text import DAY, HOUR

_AROUND_A_RESTRUCTURING = 3 * DAY  # shares move with a split or a merge, which is no news of its own
_RESTRUCTURINGS = ("split", "merged")


def reviewed(parts: list[Selected]) -> EventLog:
    """`parts` have the sessions of all time."""
    snapshot, ids = parts[0].snapshot, parts[0].ids
    log = snapshot.events
    if not any(map(len, parts)) or not ids:
        return log
    timeline = Timeline(parts)
    line = cache(lambda key: timeline.line(ids.index(key)))

    told, new, hidden = list[Event](), list[Event](), snapshot.choices.hidden
    for event in log.events:
        # Old days are thinned, and would lose the evidence that they once had.
        is_old = event.noticed < timeline.now - USUAL_PERIOD
        if event.is_final or event.kind in _RESTRUCTURINGS or is_old or event.profile in hidden:
            told.append(event)
        # A profile that has left its sessions to others has no line in the history, and they get its events.
        elif event.profile not in ids or not still_holds(event, line(event.profile)):
            continue
        elif current := restated(event, line(event.profile), _level_began(event, told, timeline.start)):
            told.append(current)

    # A profile that was found only lately may have had its rise some days ago.
    earliest = max(log.reviewed_to - WEEK, log.closed_before)
    for key in (key for key in ids if key not in snapshot.choices.merged and key in snapshot.profiles.identities):
        own = [event for event in told if key in (event.profile, event.related)]
        for event in changes_of(line(key), key):
            if event.noticed > earliest and not any(_covers(other, event) for other in own):
                own.append(_named(event, own, snapshot))
                new.append(own[-1])
    return msgspec.structs.replace(log, events=told, reviewed_to=timeline.now).extended(new)


def _level_began(event: Event, earlier: list[Event], start: int) -> int:
    """At the profile's last change. A `fading` that turned out to be a `gone` is the same change."""
    for other in reversed(earlier):
        is_the_same = (other.kind, event.kind) == ("fading", "gone") and abs(event.since - other.since) <= DAY + HOUR
        if other.profile == event.profile and other.kind not in _RESTRUCTURINGS and not is_the_same:
            return other.since
    return start


def _covers(told: Event, found: Event) -> bool:
    if told.kind in _RESTRUCTURINGS:
        return told.since - _AROUND_A_RESTRUCTURING < found.since < told.noticed + _AROUND_A_RESTRUCTURING
    goes_the_same_way = (told.after > told.before) == (found.after > found.before)
    overlaps = found.since < told.noticed and told.since < found.noticed + DAY
    return goes_the_same_way and overlaps and not (found.kind == "gone" and told.kind == "fading")


def _named(event: Event, own: list[Event], snapshot: Snapshot) -> Event:
    kind, earlier = event.kind, [other for other in own if other.since < event.since and other.profile == event.profile]
    last = max(earlier, key=lambda other: other.noticed, default=None)
    identity = snapshot.profiles.identities[event.profile]
    if kind == "growing" and last and last.kind == "gone":
        kind = "returned"
    elif kind == "growing" and not last and is_from_absence(event) and identity.found_at > event.since - DAY:
        kind = "new"
    return msgspec.structs.replace(event, kind=kind, label=identity.label)
