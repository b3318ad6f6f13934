"""The answers to the other questions, in the terminal."""

from itertools import pairwise

from streamgen.queries.requests import Json
from streamgen.report import wording
from streamgen.report.terminal import say, short, table
from streamgen.text import counted, percent

_SHOWN, _ROBOTS_SHOWN, _PAGES_OF_A_ROBOT = 10, 30, 2


def _session_count(figure: Json) -> str:
    """A figure from a sample comes with its interval."""
    interval = f" ({figure['low']:,} to {figure['high']:,})" if figure["low"] != figure["high"] else ""
    return f"{figure['sessions']:,}{interval}"


def _show_span(answer: Json) -> None:
    span = answer["span"]
    say("", f"Of {wording.span_words(span)}." if span else "There is no session by a person that fits the question.")


def _compared_shares(row: Json) -> list[str]:
    shares = [percent(row["before"]), percent(row["after"])]
    if "conversions" not in row:
        return shares
    # A goal's rate is of no session in a period for which it was not recorded.
    return [share if sessions else "unknown" for share, sessions in zip(shares, row["sessions"], strict=True)]


def show_comparison(answer: Json) -> None:
    say(f"Before: {wording.span_words(answer['before'])}.", f"After: {wording.span_words(answer['after'])}.", "")
    changed_pages = [(f"page {row['url']}", row) for row in answer["pages"] if row["significant"]]
    rows = [
        *((f"profile {row['id']} {row['label']}", row) for row in answer["profiles"]),
        ("no profile", answer["unassigned"]),
        ("saw one page", answer["one_page"]),
        *((f"{key} {row['value']}", row) for key, own in answer["segments"].items() for row in own),
        *changed_pages[:_SHOWN],
    ]
    goals = [(f"goal {row['url']}", row) for row in answer["goals"]]
    if shown := [*goals, *(pair for pair in rows if pair[1]["significant"])]:
        cells = ([name, *_compared_shares(row), "yes" if row["significant"] else "no"] for name, row in shown)
        table(["share of sessions", ">before", ">after", ">beyond chance"], cells)
        say("")
    if len(changed_pages) > _SHOWN:
        say(f"More pages have changed beyond chance. --json lists the surest {len(changed_pages)}.")
    else:
        say(f"No{' other' * bool(shown)} share has changed beyond chance. --json lists every figure.")


def show_funnel(answer: Json) -> None:
    steps = answer["steps"]
    rows = (
        [str(number), step["step"], _session_count(step), percent(step["rate"])] for number, step in enumerate(steps, 1)
    )
    table([">#", "step", ">sessions", ">of those before"], rows)
    if answer["profiles"]:
        say("")
        table(
            [">id", "profile", *(f">step {number + 1}" for number in range(len(steps)))],
            (
                [key, answer["labels"].get(key, "no profile"), *_step_cells(own)]
                for key, own in answer["profiles"].items()
            ),
        )
    say("", "A page as a step takes in the pages below it, and forms sent to it. `GET /cart` takes views alone.")
    _show_span(answer)


def _step_cells(counts: list[int]) -> list[str]:
    later = pairwise(counts)
    return [f"{counts[0]:,}", *(f"{count:,} {percent(count / before):>4}" if before else "" for before, count in later)]


def _translation_sentences(versions: list[Json]) -> list[str]:
    listed = ", ".join(f"{version['url']} {version['sessions']:,}" for version in versions)
    return [f"That includes its translations: {listed}."] if versions else []


def show_page(answer: Json) -> None:
    if not answer["sessions"]:
        in_the_sample = (
            " in the sample" if answer["span"] and answer["span"]["sampled"] < answer["span"]["sessions"] else ""
        )
        say(f"No session{in_the_sample} saw {answer['url']}.")
        _show_span(answer)
        return
    noun = "session" if answer["sessions"] == 1 else "sessions"
    say(
        f"{answer['url']}: {_session_count(answer)} {noun} saw it, {percent(answer['share'])} of all.",
        f"{percent(answer['entries'])} of them began there, {percent(answer['exits'])} ended there, "
        f"and {percent(answer['one_page'])} saw nothing else.",
        *_translation_sentences(answer["translations"]),
        *wording.segment_sentences(answer["segments"]),
        *map(wording.goal_sentence, answer["goals"]),
        "",
    )
    readers = list(answer["profiles"].items())[:_SHOWN]
    rows = ([percent(share), key, answer["labels"].get(key, "no profile")] for key, share in readers)
    table([">readers", ">id", "profile"], rows)
    for key, header in (("before", "came from"), ("after", "went on to")):
        if answer[key]:
            say("")
            table([">readers", header], ([percent(page["share"]), page["url"]] for page in answer[key]))
    _show_span(answer)


def show_robots(answer: Json, *, brief: bool = False) -> None:
    declared = answer["declared"][: _SHOWN if brief else _ROBOTS_SHOWN]
    if brief:
        names = ", ".join(f"{robot['name']} {robot['requests']:,}" for robot in declared)
        if declared:
            say(f"Requests by declared robots: {names}.")
        return
    kinds = ", ".join(f"{kind} {requests:,}" for kind, requests in answer["kinds"].items())
    if answer["requests"] or not answer["caution"]:
        say(f"Declared robots made {counted(answer['requests'], 'request')}{': ' * bool(kinds)}{kinds}.")
    if answer["caution"]:
        say(answer["caution"])
    # Owners ask about these above all, however few their requests.
    declared += [robot for robot in answer["declared"][_ROBOTS_SHOWN:] if robot["kind"].startswith("AI")]
    if declared:
        say("")
        rows = (
            [f"{robot['requests']:,}", robot["name"], robot["kind"], _pages(robot["pages"], "requests")]
            for robot in declared
        )
        table([">requests", "robot", "kind", "read most"], rows)
    say(
        "",
        f"Left out as robots in disguise: {counted(answer['automated'], 'session')}. People had {answer['people']:,}.",
    )
    if answer["disguised"]:
        say("")
        reasons = (
            [_session_count(row), row["description"], _pages(row["pages"], "sessions")] for row in answer["disguised"]
        )
        table([">sessions", "why", "read most"], reasons)
    say(*map(wording.ignored_sentence, answer["ignored"]))


def _pages(pages: list[Json], count: str) -> str:
    return "\n".join(f"{page[count]:>6,} {short(page['url'])}" for page in pages[:_PAGES_OF_A_ROBOT])


def show_classified(answer: Json) -> None:
    is_unknown_visitor = answer.get("known") is False  # the key is there only if a visitor was asked about
    if is_unknown_visitor:
        say("That visitor has no open session.")
    if answer["profile"]:
        say(f"{answer['profile']} {answer['label']}, with membership {answer['membership']:.2f}")
    elif not is_unknown_visitor:
        say("No profile fits.")
    say(*(f"  {key} {value:.2f}" for key, value in answer["memberships"].items() if key != answer["profile"]))
