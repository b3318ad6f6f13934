"""The commands that ask a daemon or, if none runs, its saved state."""

import copy
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from streamgen.asking import visit_of
from streamgen.cli.asking import condition_options, query, scope_options, tell
from streamgen.cli.options import Command, json_option, output_option, print_json, warn
from streamgen.client import Client, DaemonAwayError
from streamgen.queries.answers import Parameters, why_no_profiles
from streamgen.queries.requests import Json, question_of
from streamgen.report import answers_view, files, profiles_view, targets, terminal
from streamgen.report.profiles_view import show_sites
from streamgen.settings import Settings

_FOLLOW_EVERY = 1  # seconds
_NOTHING_TO_OFFER = (
    "No page can be offered. It must have several readers among the recent sessions of several pages, "
    "and be neither seen already, gone, private nor excluded."
)


def _visit_options(command: Command) -> Command:
    command = click.option("--agent", help="That visitor's user agent.")(command)
    command = click.option("--client", metavar="ADDRESS", help="A live visitor. Any pages come after theirs.")(command)
    return click.argument("pages", nargs=-1, metavar="[PAGE]...")(command)


@query
@json_option
def status(source: Client, site: str | None, as_json: bool) -> None:
    """Show what has been read, and any warnings."""
    answer = source.status(site=site)
    if as_json:
        print_json([answer])
    else:
        profiles_view.show_status(answer)


@query
@click.option("--within", metavar="ID", help="Open this profile into finer ones.")
@scope_options
def profiles(source: Client, as_json: bool, **scope: Any) -> None:
    """List the profiles. With no dates they describe the last 90 days, or more on a quiet site."""
    answer = source.ask("profiles", **scope)
    tell(answer, as_json, lambda _: profiles_view.show_profiles(source.status(site=answer["site"]) | answer))


@query
@click.argument("before", metavar="FROM..TO")
@click.argument("after", metavar="FROM..TO")
@condition_options
def compare(source: Client, as_json: bool, **given: Any) -> None:
    """Compare two periods, and say which changes are beyond chance.

    A period's end is not included: streamgen compare 2025-03-01..2025-03-08 2025-03-08..2025-03-15
    """
    tell(source.ask("compare", **given), as_json, show_sites, answers_view.show_comparison)


@query
@click.argument("step", nargs=-1, required=True, metavar="STEP...")
@scope_options
def funnel(source: Client, as_json: bool, **given: Any) -> None:
    """Count who took these steps in order, and where they drop out.

    A STEP is a page or a pattern, or an action: streamgen funnel /cart /checkout 'POST /order 303'
    """
    tell(source.ask("funnel", **given), as_json, show_sites, answers_view.show_funnel)


@query
@click.argument("url")
@scope_options
def page(source: Client, as_json: bool, **given: Any) -> None:
    """Say who reads a page, and what comes before and after it."""
    tell(source.ask("page", **given), as_json, show_sites, answers_view.show_page)


@query
@click.option("--limit", type=click.IntRange(0), help="How many, or 0 for all. Default: 20, or all with -o.")
@click.option("--automated", is_flag=True, help="The sessions that were taken for robots'.")
@output_option("Write .jsonl, .csv or .parquet instead of printing.")
@scope_options
def visits(source: Client, limit: int | None, output: str | None, as_json: bool, **given: Any) -> None:
    """Print some stored sessions, as assign would."""
    if output:
        targets.check_target(output, files.SESSION_TYPES)
    answer = source.ask("visits", limit=0 if output and limit is None else limit, **given)
    if output:
        form = files.SessionFormat(Path(output).suffix.lower(), with_client=False, more=("weight",))
        with targets.created(output) as file:
            form.write([form.encode(answer["visits"])], file)
    tell(answer, as_json, *([] if output else [lambda _: print_json(answer["visits"])]))


@query
@scope_options
def robots(source: Client, as_json: bool, **scope: Any) -> None:
    """Show which robots came, and what they read."""
    tell(source.ask("robots", **scope), as_json, show_sites, answers_view.show_robots)


@query
@click.option("--follow", "-f", is_flag=True, help="Go on printing events as they come.")
@scope_options
def events(source: Client, follow: bool, as_json: bool, **scope: Any) -> None:
    """List how the profiles have changed."""
    answer = source.ask("events", **scope)
    found = answer["events"]
    warn(answer["warnings"])
    if as_json and not follow:
        print_json([{"events": found}])
        return
    if not found and not follow:
        terminal.say("No change stands out.")
    told = 0
    while True:
        new = [event for event in found if event["number"] > told]
        if as_json:
            print_json(new)
        else:
            profiles_view.show_events(new)
        sys.stdout.flush()
        if not follow:
            return
        told = max([told, *(event["number"] for event in new)])
        time.sleep(_FOLLOW_EVERY)
        with suppress(DaemonAwayError):
            found = source.events(**scope)


@query
@scope_options
def urls(source: Client, as_json: bool, **scope: Any) -> None:
    """Show which URLs fold into which, and which are no pages."""
    answer = source.ask("urls", **scope)
    warn(answer["warnings"])
    if as_json:
        print_json([answer])
        return
    for node in sorted(answer["urls"], key=lambda node: node["url"]):
        terminal.say(node["url"], *(f"    <- {url}" for url in node["folded"]))
    if answer["no_pages"]:
        terminal.say(
            "", "Taken for no pages. --page PATTERN counts one after all, and --exclude PATTERN drops another."
        )
        rows = ([f"{call['requests']:,}", call["url"], call["evidence"]] for call in answer["no_pages"])
        terminal.table([">requests", "URL", "evidence"], rows)


@query
@_visit_options
@json_option
def classify(source: Client, as_json: bool, **visit: Any) -> None:
    """Say which profile a session with these pages belongs to."""
    if not visit["pages"] and not visit["client"]:
        raise click.UsageError("Give some pages, or a live visitor with --client.")
    answer = source.classify(**visit)
    if as_json:
        print_json([answer])
    else:
        answers_view.show_classified(answer)
    if not answer["profile"]:
        _warn_of_no_model(source, visit["site"])


@query
@_visit_options
@click.option("--limit", type=click.IntRange(1, 100), default=5, show_default=True, help="How many pages.")
@click.option("--include", multiple=True, metavar="PATTERN", help="Offer only these pages. Repeatable.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Do not offer these. Repeatable.")
@json_option
def recommend(source: Client, limit: int, include: list[str], exclude: list[str], as_json: bool, **visit: Any) -> None:
    """Recommend the next page after these, or after none."""
    answer = source.ask("recommend", visit_of(**visit) | {"limit": limit, "include": include, "exclude": exclude})
    if as_json:
        print_json([answer])
    else:
        terminal.say(*(f"{offer['score']:.3f}  {offer['url']}  ({offer['reason']})" for offer in answer["pages"]))
    if not answer["pages"]:
        _warn_of_no_model(source, visit["site"], otherwise=_NOTHING_TO_OFFER)


def _warn_of_no_model(source: Client, site: str | None, otherwise: str = "") -> None:
    status = source.status(site=site)
    if not status["model"]:
        warn([why_no_profiles(status)])
    elif otherwise:
        warn([otherwise])


@query
@output_option(".html, .json or .csv. Default: report.html.", many=True)
@click.option("--listen", metavar="HOST:PORT", help="Serve the live page instead, which can be asked more.")
@scope_options
def report(source: Client, outputs: tuple[str, ...], listen: str | None, as_json: bool, **scope: Any) -> None:
    """Write the report, one page that opens offline."""
    if listen is not None:
        if outputs or as_json or any(scope.values()):
            raise click.UsageError(
                "--listen serves the whole state, and writes nothing. Give it alone with --state, "
                "and choose the site, the period, the conditions and the goal in the page."
            )
        _serve_report(source, listen)
        return
    outputs = outputs or (() if as_json else ("report.html",))
    for output in outputs:
        targets.check_target(output, files.RESULT_TYPES)
    answer = source.ask("report", explore=any(output.lower().endswith(".html") for output in outputs), **scope)
    for output in outputs:
        files.write_result(answer, output)
        print(f"Wrote {output}.", file=sys.stderr)
    if as_json:
        print_json([{key: value for key, value in answer.items() if key != "explored"}])


def _serve_report(source: Client, address: str) -> None:
    from streamgen.run.daemon.listening import serve_report  # loads aiohttp

    if not address:
        raise click.UsageError("--listen needs an address, such as 127.0.0.1:8080.")
    Settings().changed({"listen": address})
    source.status()  # a missing state is told now, and not in the page
    source.close()
    # A Client takes one question at a time. The page must get its status even while another is slow.
    for_status, for_the_rest = ((copy.copy(source), threading.Lock()) for _ in range(2))

    def answer(name: str, parameters: Parameters) -> Json:
        question, (client, turn) = question_of(name, parameters), for_status if name == "status" else for_the_rest
        with turn:
            return client.ask(name, **msgspec.structs.asdict(question))

    serve_report(address, answer, lambda: print(f"Serving http://{address}/ until Ctrl-C.", file=sys.stderr))


@query
def metrics(source: Client, site: str | None) -> None:
    """Print the Prometheus metrics."""
    from streamgen.queries import metrics as exporting  # loads prometheus_client

    sys.stdout.buffer.write(exporting.metrics(source.ask("report", site=site)))


COMMANDS = (status, profiles, compare, funnel, page, visits, robots, events, urls, classify, recommend, report, metrics)
