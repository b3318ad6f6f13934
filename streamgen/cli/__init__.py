"""The `streamgen` command. Each command imports what it needs when it runs, so that queries start fast."""

import io
import logging
import os
import signal
import sys
from importlib import import_module

import click

from streamgen.cli.tuning import QuickExit, tune_process
from streamgen.errors import TOO_MANY_TASKS, StreamgenError, UsageError
from streamgen.text import printable

_COMMAND_MODULES = ("learning", "querying", "choosing")
_KILLED_BY = 128  # plus the signal's number, as shells have it
_OUT_OF_MEMORY = (
    "Error: Out of memory. Any state is as it was at its last checkpoint. Give streamgen more memory, "
    "or hold fewer sessions at once with --max-open-sessions, as in --max-open-sessions 200000."
)


class _Commands(click.Group):
    """Imports the modules of commands only until it has the one that is wanted."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self._load(cmd_name)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._load(None)
        return super().list_commands(ctx)

    def _load(self, wanted: str | None) -> None:
        for module in _COMMAND_MODULES:
            if wanted not in self.commands:
                for command in import_module(f"streamgen.cli.{module}").COMMANDS:
                    self.add_command(command)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="streamgen-logs", prog_name="streamgen")
def streamgen() -> None:
    """Finds the kinds of visitors that a site has, from its access logs.

    Start with: streamgen replay access.log
    """


def _prepare_streams() -> None:
    """One that was closed at the start gets a stand-in, or the next file that is opened would take its number."""
    if sys.stdin is None:
        os.open(os.devnull, os.O_WRONLY)  # so that reading it still fails
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal whose encoding lacks a page's letters


def main() -> None:
    tune_process()
    quick_exit = QuickExit()
    _prepare_streams()
    if os.getpid() == 1:  # as in a container, where a signal that has no handler is ignored
        signal.signal(signal.SIGTERM, lambda number, _frame: os._exit(_KILLED_BY + number))
    logger = logging.getLogger("streamgen")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        streamgen.main(prog_name="streamgen", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        print("Interrupted.", file=sys.stderr)
        os._exit(_KILLED_BY + signal.SIGINT)  # a thread may be waiting on standard input
    except BrokenPipeError:
        os._exit(1)
    except MemoryError:
        print(_OUT_OF_MEMORY, file=sys.stderr)
        os._exit(1)  # the reading thread may be stuck
    except RuntimeError as error:
        if "new thread" not in str(error):  # Python has no error of its own for that
            raise
        print("Error:", TOO_MANY_TASKS, file=sys.stderr)
        os._exit(1)
    except (StreamgenError, OSError) as error:
        print("Error:", "\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    quick_exit.has_succeeded = True
