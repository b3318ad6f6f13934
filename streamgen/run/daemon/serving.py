"""Starts and stops the daemon: its sockets, its signals, and its two threads."""

import asyncio
import grp
import logging
import os
import re
import signal
import socket
from collections.abc import Mapping
from contextlib import AsyncExitStack, ExitStack, closing
from functools import partial
from pathlib import Path

from aiohttp import web

from streamgen.errors import StreamgenError, UsageError
from streamgen.paths import is_stream
from streamgen.run.daemon.heap import share_one_heap
from streamgen.run.daemon.ingestion import Ingestion
from streamgen.run.daemon.listening import listen, runner_of
from streamgen.run.daemon.routes import application
from streamgen.run.daemon.systemd import notify
from streamgen.run.run import Run
from streamgen.sources.outputs import refuse_to_overwrite
from streamgen.state.folder import SOCKET, socket_address

_SOCKET_CHECK = 1  # seconds


def tail(logs: list[str], folder: Path, changes: Mapping[str, object]) -> None:
    """Runs until SIGTERM or SIGINT."""
    # /dev/null makes a daemon that only answers.
    are_pipes = all(is_stream(log) and os.path.realpath(log) != os.devnull for log in logs)
    if are_pipes or any(log == "-" or "://" in log for log in logs):
        raise UsageError("tail follows local files. For standard input, a pipe or a URL, use replay.")
    refuse_to_overwrite(logs, changes.get("sessions"), "--sessions")
    share_one_heap()
    with Run(folder, changes) as run:
        path = Path(run.settings.socket or folder / SOCKET)
        if run.settings.socket_group and path.resolve().is_relative_to(folder.resolve()):
            raise UsageError("No group can enter the state folder, so --socket-group needs a --socket outside it.")
        if run.lock and run.settings.socket:
            run.lock.advertise(path)
        asyncio.run(_serve(run, logs, path))


def _id_of(group: str) -> int:
    """A container's groups often have only a number."""
    try:
        return int(group) if re.fullmatch(r"[0-9]{1,9}", group) else grp.getgrnam(group).gr_gid
    except KeyError:
        raise UsageError(f"--socket-group cannot be {group!r}: there is no such group.") from None


class _UnixSocket:
    """It refuses connections until a server starts on it."""

    def __init__(self, path: Path, group: str) -> None:
        group_id = _id_of(group) if group else None
        self._path, self.channel = path, socket.socket(socket.AF_UNIX)
        try:
            with socket_address(path) as address, socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(address) == 0:
                    raise StreamgenError(f"Something already listens on {path}. Name another with --socket.")
                if path.is_socket():
                    path.unlink()
                self.channel.bind(address)
            os.chmod(path, 0o660 if group else 0o600)
            if group_id is not None:
                os.chown(path, -1, group_id)
            self._made = path.stat()
        except OSError as error:
            remedy = "Name another with --socket" + (", or a group of this user's with --socket-group" if group else "")
            raise StreamgenError(f"Cannot make the socket {path}: {error}. {remedy}.") from None

    @property
    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self._path.stat(), self._made)
        except OSError:
            return False

    def close(self) -> None:
        if self.is_in_place:
            self._path.unlink()
        self.channel.close()


async def _serve(run: Run, logs: list[str], path: Path) -> None:
    async with AsyncExitStack() as stack:
        sockets = stack.enter_context(ExitStack())  # first, so that they all close after the server on them
        unix = sockets.enter_context(closing(_UnixSocket(path, run.settings.socket_group)))
        ingestion, loop = Ingestion(run, logs), asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, ingestion.stop)
        loop.add_signal_handler(signal.SIGINT, ingestion.stop)
        loop.add_signal_handler(signal.SIGHUP, ingestion.look_around)  # as logrotate sends it to daemons
        if run.settings.listen:
            await listen(run.settings.listen, partial(application, ingestion), stack)
        ingestion.begin()
        runner = await runner_of(application(ingestion, None), stack)
        await web.SockSite(runner, unix.channel).start()
        notify("READY=1")
        logging.getLogger("streamgen").info(f"Following {', '.join(logs)}, and answering on {path}.")
        ingesting = loop.run_in_executor(None, ingestion.loop)
        stack.callback(ingestion.stop)
        while not (await asyncio.wait([ingesting], timeout=_SOCKET_CHECK))[0]:
            if not unix.is_in_place and run.lock:
                run.lock.check()
                unix = sockets.enter_context(closing(_UnixSocket(path, run.settings.socket_group)))
                await web.SockSite(runner, unix.channel).start()
                logging.getLogger("streamgen").warning(f"{path} was deleted, and has been made again.")
        ingesting.result()
        notify("STOPPING=1")
