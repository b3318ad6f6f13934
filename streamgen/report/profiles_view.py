"""The profiles, the events and the status in the terminal."""

from streamgen.queries.answers import why_no_profiles
from streamgen.queries.requests import Json
from streamgen.report import wording
from streamgen.report.terminal import say, short, table
from streamgen.text import counted, percent

_PAGES_SHOWN, _EVENTS_SHOWN, _TOP_SHOWN, _SITES_SHOWN = 3, 10, 10, 5
_FEW_SESSIONS, _SMALL_SHARE = 10, 0.05


def show_profiles(result: Json) -> None:
    show_sites(result)
    if findings := result["findings"]:
        say(*(f"* {finding['text']}" for finding in findings), "")
    if result["profiles"]:
        _show_table(result["profiles"])
        if "lineage" in result["profiles"][0]:
            _show_cluster_tree(result["profiles"])
    else:
        say(why_no_profiles(result))
    if not result["span"]:
        return
    if not result["profiles"]:
        say("")
        rows = ([f"{page['sessions']:,}", page["url"]] for page in result["pages"][:_TOP_SHOWN])
        table([">sessions", "top page"], rows)
    for number, goal in enumerate(result["goals"]):
        _show_goal(goal, [(profile, profile["goals"][number]) for profile in result["profiles"]])
    say("", wording.span_sentence(result), *wording.segment_sentences(result["segments"]))
    if caution := result["span"]["caution"]:
        say(f"Caution: {caution}")
    say(*map(wording.ignored_sentence, result["ignored"]))


def show_sites(result: Json) -> None:
    if others := [site for site in result["sites"] if site["site"] != result["site"] and site["sessions"]]:
        listed = ", ".join(f"{site['site']} ({counted(site['sessions'], 'session')})" for site in others[:_SITES_SHOWN])
        more = f", and {len(others) - _SITES_SHOWN:,} more" if len(others) > _SITES_SHOWN else ""
        say(f"This is {result['site']}. --site chooses another: {listed}{more}.", "")


def _show_table(profiles: list[Json]) -> None:
    """In a short period, or under a condition, most profiles may have too few sessions to describe."""
    rows, tiny = [], []
    for profile in profiles:
        if profile["sessions"] > _FEW_SESSIONS or profile["share"] >= _SMALL_SHARE:
            rows.append(_row(profile))
        elif profile["sessions"]:
            tiny.append(f"{profile['id']} {profile['label']} ({profile['sessions']})")
    if rows:
        table([">id", ">share", "profile", "support, lift and telling page"], rows, spaced=True)
    if tiny:
        say("", f"With few sessions: {', '.join(tiny)}.")


def _row(profile: Json) -> list[str]:
    pages = [
        f"{percent(page['support']):>4} {page['lift']:5.1f}x {short(page['url'])}"
        for page in profile["pages"][:_PAGES_SHOWN]
    ]
    commonest = [next(iter(profile["segments"][key].items()), None) for key in ("channel", "device")]
    lines = [
        profile["label"] + " (retired)" * profile["retired"],
        ", ".join(f"{percent(share)} {name}" for name, share in filter(None, commonest)),
        f"{percent(profile['one_page'])} one page" + "; may be robots" * bool(profile["caution"]),
    ]
    return [profile["id"], percent(profile["share"]), "\n".join(filter(None, lines)), "\n".join(pages)]


def _show_goal(goal: Json, profiles: list[tuple[Json, Json]]) -> None:
    """The profiles that surely convert best come first."""
    say("", wording.goal_sentence(goal))
    converting = sorted((pair for pair in profiles if pair[1]["conversions"]), key=lambda pair: -pair[1]["low"])
    if not converting:
        return
    rows = (
        [profile["id"], profile["label"], f"{own['conversions']:,} of {own['sessions']:,}", *wording.rate_cells(own)]
        for profile, own in converting
    )
    table([">id", "profile", ">reached it", ">rate", ">95% interval"], rows)
    if others := [own["sessions"] for _, own in profiles if own["sessions"] and not own["conversions"]]:
        say(f"None of the {sum(others):,} sessions of the other {counted(len(others), 'profile')} did.")


def _show_cluster_tree(profiles: list[Json]) -> None:
    say("", "The profiles in the CF tree:")
    shown: set[tuple[int, ...]] = set()
    for profile in sorted(profiles, key=lambda profile: profile["lineage"]):
        lineage = tuple(profile["lineage"])
        for depth in range(1, len(lineage)):
            if lineage[:depth] not in shown:
                shown.add(lineage[:depth])
                share = sum(other["share"] for other in profiles if tuple(other["lineage"][:depth]) == lineage[:depth])
                say(f"{'  ' * depth}+ {percent(share)}")
        say(f"{'  ' * len(lineage)}{profile['id']} {percent(profile['share'])} {profile['label']}")


def show_events(events: list[Json]) -> None:
    for event in events:
        say(f"{event['time']}  {event['kind']:8}  {event['profile']} {event['label']}: {wording.event_sentence(event)}")
        if caution := event["caution"]:
            say(f"    Caution: {caution}")


def show_result(result: Json) -> None:
    show_profiles(result)
    say(wording.lines_sentence(result), wording.sessions_sentence(result))
    if events := result["events"]:
        say(
            "",
            "What changed:" if len(events) <= _EVENTS_SHOWN else f"The last {_EVENTS_SHOWN} of {len(events)} changes:",
        )
        show_events(events[-_EVENTS_SHOWN:])


def show_status(status: Json) -> None:
    say("The daemon is running." if status["daemon"] else "No daemon is running; this is the saved state.")
    say(wording.lines_sentence(status), wording.sessions_sentence(status))
    if len(status["sites"]) > 1:
        say(f"There are {len(status['sites']):,} sites. The model is that of {status['site']}.")
    if model := status["model"]:
        say(f"The model ({model['method']}) was fitted at {model['fitted']} on {model['sample']:,} sessions.")
    else:
        say("There is no model yet.")
    say(f"Log time: {status['clock'] or 'none yet'}. Last checkpoint: {status['checkpoint'] or 'none yet'}.")
    say(*(f"{file['path']}: {file['lag']:,} bytes behind" for file in status["files"]))
    say(*(f"Warning: {warning}" for warning in status["warnings"]))
