"""What the commands that ask a daemon or its saved state share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from streamgen.cli.options import Command, json_option, print_json, site_option, state_option, warn
from streamgen.client import Client
from streamgen.queries.requests import Json
from streamgen.settings import Settings, read_config

_WHERE = (
    "Only such sessions. KEY is channel, source, campaign, device, country, language, profile, entry or saw, "
    "and != negates. Repeatable."
)


def query(function: Callable[..., None]) -> click.Command:
    """Makes a command of a function that takes a `Client` and a `site`."""

    @site_option
    @state_option("The state folder.")
    @click.option("--socket", type=click.Path(readable=False), metavar="PATH", help="A daemon's socket.")
    @click.option(
        "--config",
        type=click.Path(dir_okay=False, path_type=Path),
        help="A settings file that names the socket.",
    )
    @wraps(function)
    def command(state: Path | None, socket: str | None, config: Path | None, **others: Any) -> None:
        if config and not socket:
            socket = Settings().changed({"socket": read_config(config).get("socket", "")}).socket
        with Client(state, socket=socket or None) as source:
            function(source, **others)

    return click.command()(command)


def condition_options(command: Command) -> Command:
    command = json_option(command)
    command = click.option("--goal", multiple=True, metavar="STEP", help="A goal for this question. Repeatable.")(
        command
    )
    return click.option("--where", multiple=True, metavar="KEY=VALUE", help=_WHERE)(command)


def scope_options(command: Command) -> Command:
    command = click.option("--until", metavar="TIME", help="And before this one.")(condition_options(command))
    return click.option("--since", metavar="TIME", help="Only sessions that began from this date or time on.")(command)


def tell(answer: Json, as_json: bool, *views: Callable[[Json], None]) -> None:
    if as_json:
        print_json([answer])
    else:
        for show in views:
            show(answer)
    warn(answer["warnings"])
