"""Puts an application on a socket, and serves the live report without a daemon."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial

from aiohttp import web

from streamgen.errors import StreamgenError
from streamgen.run.daemon.reading import Answer, reading_application

_IDLE_CONNECTION = 75  # seconds
_LONGEST_URL = 1 << 16  # bytes; a question may quote a page's URL, with every byte escaped


async def runner_of(app: web.Application, stack: AsyncExitStack) -> web.AppRunner:
    # aiohttp would print each broken request with its sender's address. The application logs its own failures.
    quiet = logging.getLogger("streamgen.http")
    quiet.disabled = True
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=quiet,
        keepalive_timeout=_IDLE_CONNECTION,
        shutdown_timeout=1,
        max_line_size=_LONGEST_URL,
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    return runner


async def listen(address: str, application: Callable[[str], web.Application], stack: AsyncExitStack) -> None:
    """On HOST:PORT. `application` is given the host."""
    host, _, port = address.rpartition(":")
    try:
        await web.TCPSite(await runner_of(application(host), stack), host.strip("[]"), int(port)).start()
    except (OSError, OverflowError) as error:
        raise StreamgenError(f"Cannot listen on {address}: {error}.") from None


def serve_report(address: str, answer: Answer, started: Callable[[], None]) -> None:
    """Runs until SIGTERM or SIGINT."""

    async def serve() -> None:
        stopped = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with AsyncExitStack() as stack:
            await listen(address, partial(reading_application, answer), stack)
            started()
            await stopped.wait()

    asyncio.run(serve())
