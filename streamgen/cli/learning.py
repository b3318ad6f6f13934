"""The commands that read logs."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from streamgen.cli import options
from streamgen.cli.options import json_option, logs_argument, output_option, setting_options, state_option
from streamgen.cli.tuning import tune_for_reading
from streamgen.queries.answers import why_no_profiles
from streamgen.report import answers_view, files, profiles_view, targets
from streamgen.settings import Settings
from streamgen.sources.outputs import refuse_to_overwrite
from streamgen.state.saved import SavedState


def _refuse_tables(logs: list[str], settings: Settings, command: str) -> None:
    from streamgen.run.inputs import Inputs

    Inputs(logs, settings).only_logs(command)


def _check_output(output: str, types: tuple[str, ...], logs: tuple[str, ...]) -> None:
    targets.check_target(output, types)
    refuse_to_overwrite(logs, output, "-o")


def _settings_in(state: Path) -> Settings:
    saved = SavedState.load(state)
    return saved.settings if saved else Settings()


@click.command()
@logs_argument
@state_option("Carry on from this folder, and save to it. Without it nothing is kept.")
@output_option("Write .html, .json or .csv.", many=True)
@options.site_option
@json_option
@setting_options(*options.LEARNING_SETTINGS, "sessions", *options.CLUSTER_SETTINGS)
def replay(
    logs: tuple[str, ...], state: Path | None, outputs: tuple[str, ...], site: str | None, as_json: bool, **given: Any
) -> None:
    """Learn from finished logs or tables, and print the profiles.

    A LOG is a file, plain or compressed, a folder, a glob, a URL such as s3://..., or - for standard input.
    A table, such as a GA4 export, is CSV, TSV, Parquet or JSON.
    """
    settings: dict[str, Any] = options.given_settings(given)
    for output in outputs:
        _check_output(output, files.RESULT_TYPES, logs)
    tune_for_reading()
    from streamgen.run.inputs import CommandLine, Inputs

    names = CommandLine(logs)
    inputs = names if state else Inputs.begun(names, Settings().changed(settings))
    from streamgen import api  # which takes a while, during which the logs can be read

    with options.progress_bar() as progress:
        result = api.replay(inputs, state, site=site or "", progress=progress, **settings)
    for output in outputs:
        result.write(output)
    summary = result.summary()
    if as_json:
        options.print_json([summary])
    else:
        profiles_view.show_result(summary)
        if summary["span"] and not summary["profiles"]:
            answers_view.show_robots(result.robots(), brief=True)
    options.warn([*summary["warnings"], *([why_no_profiles(summary)] if as_json and not summary["profiles"] else [])])


@click.command()
@logs_argument
@state_option("The folder that keeps the state and the socket.", required=True)
@setting_options(*options.LEARNING_SETTINGS, "sessions", *options.DAEMON_SETTINGS)
def tail(logs: tuple[str, ...], state: Path, **given: Any) -> None:
    """Follow live logs, and answer on a socket.

    Quote a glob, so that files that appear later are followed too.
    """
    settings = options.given_settings(given)
    from streamgen.run.daemon import serving

    present = [log for log in logs if Path(log).is_file()]
    _refuse_tables(present, _settings_in(state).changed(settings), "tail")
    serving.tail(list(logs), state, settings)


@click.command()
@logs_argument
@state_option("The folder whose model labels the sessions.", required=True)
@output_option("Write .jsonl, .csv or .parquet instead of printing.")
@click.option("--with-client", is_flag=True, help="Add each session's client address and visitor, and show rare ids.")
@options.site_option
@setting_options(*options.READING_SETTINGS, *options.CLUSTER_SETTINGS)
def assign(
    logs: tuple[str, ...], state: Path, output: str | None, with_client: bool, site: str | None, **given: Any
) -> None:
    """Label every session in the logs or tables with the saved model."""
    settings = options.given_settings(given)
    if output:
        _check_output(output, files.SESSION_TYPES, logs)
    tune_for_reading()
    from streamgen import api
    from streamgen.run.inputs import CommandLine

    names = CommandLine(logs)
    form = files.SessionFormat(Path(output or "").suffix.lower(), with_client)
    with (
        options.progress_bar() as progress,
        targets.created(output) if output else nullcontext(sys.stdout.buffer) as file,
    ):
        shown = progress if output or not sys.stdout.isatty() else None
        form.write(
            api.assigned_batches(
                names, state, settings, form.encode, with_client=with_client, site=site or "", progress=shown
            ),
            file,
        )


@click.command()
@logs_argument
@state_option("Read as this state's settings say.")
@setting_options(*options.READING_SETTINGS)
def parse(logs: tuple[str, ...], state: Path | None, **given: Any) -> None:
    """Show how each line is read, as JSON Lines."""
    changes = options.given_settings(given)
    from streamgen.run import parse as parsing

    settings = SavedState.at(state).settings if state else Settings()
    _refuse_tables(list(logs), settings := settings.changed(changes), "parse")
    for rows in parsing.parse(logs, settings):
        options.print_json(rows)


@click.command()
@logs_argument
@output_option("Sweep, and draw the figures as .png, .svg or .pdf.")
@click.option("--sweep", is_flag=True, help="Also sweep over mu and the sample size.")
@options.site_option
@json_option
@setting_options(*options.LEARNING_SETTINGS)
def evaluate(
    logs: tuple[str, ...], output: str | None, sweep: bool, site: str | None, as_json: bool, **given: Any
) -> None:
    """Compare methods and generalizations on these logs.

    By default it runs every method with none, level:2, level:3 and usage. --method and --generalize pick some.
    """
    changes = options.given_settings(given)
    if output:
        targets.check_target(output, (".png", ".svg", ".pdf", ".html"))
    from streamgen.evaluation import comparison, presentation

    result = comparison.evaluate(list(logs), changes, site=site or "", sweep=sweep or bool(output))
    if output:
        presentation.draw(result, output)
    if as_json:
        options.print_json([result])
    else:
        presentation.show(result)


COMMANDS = (replay, tail, assign, parse, evaluate)
