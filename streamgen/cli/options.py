"""What commands share: a flag for every setting, output, and the progress bar."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from streamgen.paths import output_path
from streamgen.report.files import json_lines
from streamgen.settings import Settings, described, flag, read_config
from streamgen.state.folder import state_folder
from streamgen.text import printable

Command = TypeVar("Command", bound=Callable[..., None])

DAEMON_SETTINGS = ("socket", "socket_group", "listen", "checkpoint_every")
CLUSTER_SETTINGS = ("workers", "scheduler", "piece_size")
_NAMES = [name for name, _ in described()]
READING_SETTINGS = tuple(_NAMES[: _NAMES.index("frame")])
LEARNING_SETTINGS = tuple(_NAMES[: _NAMES.index("sessions")])

logs_argument = click.argument("logs", nargs=-1, required=True, type=click.Path(readable=False), metavar="LOG...")
site_option = click.option("--site", metavar="HOST", help="Which site, where the logs have several.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def state_option(description: str, *, required: bool = False) -> Callable[[Command], Command]:
    def as_folder(_context: click.Context, _option: click.Parameter, given: str | None) -> Path | None:
        return None if given is None else state_folder(given)

    kind = click.Path(file_okay=False, readable=False)
    return click.option("--state", type=kind, metavar="DIR", required=required, callback=as_folder, help=description)


def output_option(description: str, *, many: bool = False) -> Callable[[Command], Command]:
    name = "outputs" if many else "output"
    return click.option("-o", "--output", name, type=output_path, multiple=many, metavar="FILE", help=description)


def setting_options(*names: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        defaults = Settings()
        for name, about in reversed(list(described())):
            if name not in names:
                continue
            default, text = getattr(defaults, name), about.description or ""
            if isinstance(default, bool):
                option = click.option(f"{flag(name)}/--no-{flag(name)[2:]}", default=None, help=text)
            else:
                many = isinstance(default, tuple)
                text += " Repeatable." if many else f" Default: {default}." if default and default != -1 else ""
                option = click.option(flag(name), metavar=(about.extra or {})["value"], multiple=many, help=text)
            command = option(command)
        kind = click.Path(dir_okay=False, path_type=Path)
        return click.option("--config", type=kind, help="Settings in TOML, named like the flags, which win.")(command)

    return decorate


def given_settings(options: dict[str, Any]) -> dict[str, object]:
    """Those from the file and the flags. What is not given stays as the state remembers it."""
    config = options.pop("config")
    given = (read_config(config) if config else {}) | {k: v for k, v in options.items() if v not in (None, ())}
    Settings().changed(given)  # refuses unknown keys now, before one such as `site` can clash with an argument
    return given


def print_json(rows: Sequence[object]) -> None:
    sys.stdout.buffer.write(json_lines(rows))
    sys.stdout.flush()


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        logging.getLogger("streamgen").warning(f"Warning: {printable(warning)}")


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """It appears on a terminal, once a run has taken a second."""
    if not sys.stderr.isatty():
        yield None
        return
    began, bars = time.monotonic(), list[Any]()

    def update(done: int, total: int) -> None:
        if not bars and time.monotonic() - began > 1:
            from rich.console import Console
            from rich.progress import Progress

            bars.append(
                stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            )
            bars[0].add_task("Reading", total=total or None)
            bars[0].console.show_cursor()  # which would stay hidden if the command were killed
        for bar in bars:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield update
