"""The part of the HTTP API that only reads, which a daemon and `report --listen` share.

On TCP nothing can be changed, no single session is given, and the server answers only to its own host name.
"""

import asyncio
import ipaddress
import logging
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress

import msgspec
from aiohttp import web

from streamgen.errors import StreamgenError
from streamgen.queries.answers import Parameters
from streamgen.queries.requests import QUESTIONS, Json
from streamgen.report.page import page
from streamgen.report.page_data import site_data

MAX_REQUEST = 1 << 20

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Answer = Callable[[str, Parameters], Json]


def reply(request: web.Request, answer: Json, status: int = 200) -> web.Response:
    accepted = request.headers.get("Accept", "")
    if "msgpack" in accepted or ("msgpack" in request.content_type and "json" not in accepted):
        return web.Response(body=msgspec.msgpack.encode(answer), status=status, content_type="application/msgpack")
    return web.Response(body=msgspec.json.encode(answer), status=status, content_type="application/json")


def _parameters(request: web.Request) -> dict[str, list[str]]:
    return {key: request.query.getall(key) for key in request.query}


def _is_own_host(header: str, listening_on: str) -> bool:
    """A page elsewhere can point its own name at this address, but cannot make the browser send another."""
    name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    # No stranger can own a name without a dot, such as `localhost` or a container's.
    return bool(name) and ("." not in name or name.lower() == listening_on.lower())


def reading_application(answer: Answer, tcp_host: str | None, ready: Container[str] = ()) -> web.Application:
    """`ready` are the answers that need no work, unless they are narrowed. Its guard covers routes added later."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if tcp_host is not None and not _is_own_host(request.headers.get("Host", ""), tcp_host):
                raise web.HTTPForbidden(reason="This server does not go by that host name")
            if tcp_host is not None and request.method not in ("GET", "HEAD"):
                raise web.HTTPForbidden(reason="TCP is read-only; use the Unix socket")
            return await handler(request)
        except StreamgenError as error:
            return reply(request, {"error": str(error)}, getattr(error, "status", 500))
        except web.HTTPException as error:
            return reply(request, {"error": f"{error.reason}."}, error.status)
        except Exception as error:
            logging.getLogger("streamgen").exception("A request failed.")
            return reply(request, {"error": f"The server failed with {type(error).__name__}. Its log says more."}, 500)

    async def get(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        if name == "visits" and tcp_host is not None:
            raise web.HTTPForbidden(reason="TCP gives counts, never single sessions; use the Unix socket")
        if not request.query and name in ready:
            return reply(request, answer(name, {}))
        return reply(request, await asyncio.to_thread(answer, name, _parameters(request)))

    def of_one_site(parameters: Parameters) -> Json:
        site = answer("status", {"site": parameters.get("site", [])})["site"]
        return answer("report", {**parameters, "site": [site], "explore": ["true"]})

    async def report(_request: web.Request) -> web.Response:
        text = await asyncio.to_thread(lambda: page(of_one_site({}), live=True))
        return web.Response(text=text, content_type="text/html", headers={"X-Frame-Options": "DENY"})

    async def report_data(request: web.Request) -> web.Response:
        return reply(request, await asyncio.to_thread(lambda: site_data(of_one_site(_parameters(request)))))

    app = web.Application(middlewares=[guard], client_max_size=MAX_REQUEST)
    app.add_routes(
        [
            web.get("/", report),
            web.get("/report.json", report_data),
            web.get("/v1/{name:" + "|".join(QUESTIONS) + "|profiles/[^/]+}", get),
        ]
    )
    return app
