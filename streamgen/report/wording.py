"""Figures put into words, for the terminal and the page."""

from datetime import datetime

from streamgen.queries.requests import Json
from streamgen.text import DAY, HOUR, counted, percent

_VALUES_TOLD, _LEAST_SHARE = 5, 0.001  # of a segment's values

_REASONS = {
    "asset": "assets",
    "bot": "from declared robots",
    "status": "errors and redirects",
    "method": "not GET",
    "service": "feeds and service calls",
    "filter": "filtered out",
    "clock": "with a stray date",
    "header": "headers",
    "malformed": "malformed",
}


def skip_reasons(formats: list[str]) -> dict[str, str]:
    """A table's events are skipped as a log's forms are, but they have no method."""
    is_a_table = any(" table with " in name for name in formats)
    return _REASONS | {"method": "other events"} if is_a_table else _REASONS


def lines_sentence(result: Json) -> str:
    lines, reasons = result["lines"], skip_reasons(result["formats"])
    skipped = sorted(lines["skipped"].items(), key=lambda item: -item[1])
    formats = f" ({'; '.join(result['formats'])})" if result["formats"] else ""
    text = f"Read {counted(lines['read'], 'line')}{formats}: {counted(lines['pages'], 'request')} for pages"
    return text + ("; skipped " if skipped else "") + ", ".join(f"{n:,} {reasons[why]}" for why, n in skipped) + "."


def sessions_sentence(result: Json) -> str:
    sessions = result["sessions"]
    total = sessions["closed"] + sessions["open"]
    still_open = "1 is still open" if sessions["open"] == 1 else f"{sessions['open']:,} are still open"
    robots = "1 behaves like a robot" if sessions["automated"] == 1 else f"{sessions['automated']:,} behave like robots"
    return (
        f"{counted(result['views'], 'page view')} in {counted(total, 'session')}, of which {still_open} and {robots}."
    )


def span_words(span: Json) -> str:
    sampled = f", by a sample of {span['sampled']:,}" if span["sampled"] != span["sessions"] else ""
    return f"{counted(span['sessions'], 'session')} from {span['start']} to {span['end']}{sampled}"


def span_sentence(result: Json) -> str:
    one_page = f"{percent(result['one_page'])} saw one page"
    if not result["profiles"]:
        return f"People had {span_words(result['span'])}; {one_page}."
    unassigned = f"{percent(result['unassigned'])} fit no profile"
    return f"The profiles describe {span_words(result['span'])}; {one_page}, and {unassigned}."


def segment_sentences(segments: dict[str, dict[str, float]]) -> list[str]:
    sentences = []
    for key, shares in segments.items():
        if named := [f"{name} {percent(share)}" for name, share in shares.items() if share >= _LEAST_SHARE]:
            sentences.append(f"By {key}: {', '.join(named[:_VALUES_TOLD])}.")
    return sentences


def ignored_sentence(profile: Json) -> str:
    return f"Ignored: {profile['id']} {profile['label']}, with {counted(profile['sessions'], 'session')}."


def rate_cells(goal: Json) -> list[str]:
    return [percent(goal["rate"]), f"{percent(goal['low'])} to {percent(goal['high'])}"]


def goal_sentence(goal: Json) -> str:
    if not goal["sessions"]:
        return f"Goal {goal['url']}: it was not recorded for these sessions."
    rate, interval = rate_cells(goal)
    return f"Goal {goal['url']}: {goal['conversions']:,} of {goal['sessions']:,} sessions, {rate} ({interval})."


def _event_figures(event: Json) -> str:
    before, after = percent(event["evidence"]["before"]), percent(event["evidence"]["after"])
    if event["kind"] == "split":
        return f"from {event['from']}: sessions with only one of the two went from {before} to {after}"
    if event["kind"] == "merged":
        return f"into {event['into']}: sessions with both went from {before} to {after}"
    return f"from {before} to {after} of sessions"


def event_change(event: Json) -> str:
    """Its figures are those of the time from its start until it was noticed."""
    took = (datetime.fromisoformat(event["time"]) - datetime.fromisoformat(event["since"])).total_seconds()
    time = counted(round(took / DAY), "day") if took >= 2 * DAY else counted(max(round(took / HOUR), 1), "hour")
    return f"{_event_figures(event)} in the first {time.removeprefix('1 ')}"


def event_sentence(event: Json) -> str:
    return f"{event_change(event)} from {event['since'][:16].replace('T', ' ')} UTC"
