"""Asks a daemon or, if none runs, its saved state."""

import http.client
import socket
from pathlib import Path
from typing import Self
from urllib.parse import urlencode

import msgspec

from streamgen.asking import Queries, StrPath, parameters_of
from streamgen.errors import StreamgenError, UsageError
from streamgen.queries.answers import Answers, Parameters
from streamgen.queries.requests import CHANGES, Json, UnanswerableError, checked
from streamgen.run.saved import saved_answers
from streamgen.state.checkpoint import CURRENT
from streamgen.state.folder import socket_address, socket_of, state_folder
from streamgen.state.saved import SavedState
from streamgen.text import valid_text

_MSGPACK = {"Content-Type": "application/msgpack", "Accept": "application/msgpack"}
_TIMEOUT = 300  # seconds; a refit waits its turn


class DaemonAwayError(StreamgenError):
    """It may be back soon."""


def _encoded(body: Json | None) -> bytes | None:
    try:
        return None if body is None else msgspec.msgpack.encode(body)
    except (TypeError, OverflowError) as error:
        raise UnanswerableError(f"A request takes only plain values, such as int and str. {error}.") from None


class Client(Queries):
    """Keeps its connection open, so give each thread its own."""

    def __init__(self, state: StrPath | None = None, *, socket: StrPath | None = None) -> None:
        if not state and not socket:
            raise UsageError("Name the state with --state DIR, or a daemon's socket with --socket PATH.")
        self._socket = Path(socket) if socket else None
        self._folder = state_folder(state) if state else Path(socket or "").parent
        self._connection: http.client.HTTPConnection | None = None
        self._saved: tuple[int, Answers] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def refit(self, *, fresh: bool = False, site: str | None = None) -> Json:
        """Re-estimates every site's profiles now, or one's. With `fresh` it starts from nothing. Returns the status."""
        return self.ask("refit", {"fresh": fresh, "site": site or ""})

    def name(self, profile: str, name: str, *, site: str | None = None) -> None:
        """Gives a profile a name that lasts; an empty one takes it away."""
        self.ask("name", {"profile": profile, "name": valid_text(name), "site": site or ""})

    def ignore(self, *profiles: str, undo: bool = False, site: str | None = None) -> None:
        """Takes profiles that are no audience out of every figure, the past included."""
        self.ask("ignore", {"profiles": profiles, "undo": undo, "site": site or ""})

    def merge(self, *profiles: str, undo: bool = False, site: str | None = None) -> None:
        """Makes one profile of several, under the first one's id. It lasts through fits."""
        self.ask("merge", {"profiles": profiles, "undo": undo, "site": site or ""})

    def ask(self, name: str, body: Json | None = None, **given: object) -> Json:
        parameters = parameters_of(given)
        target = f"/v1/{name}?{urlencode(parameters, doseq=True)}" if parameters else f"/v1/{name}"
        for _ in range(2):  # the daemon may have restarted or stopped since the last question
            if not (connection := self._connection or self._connect()):
                return self._from_state(name, body, parameters)
            try:
                connection.request("GET" if body is None else "POST", target, _encoded(body), _MSGPACK)
                response = connection.getresponse()
                answer: Json = msgspec.msgpack.decode(response.read())
            except TimeoutError:
                self.close()
                raise DaemonAwayError(f"The daemon has not answered in {_TIMEOUT} s. Is it suspended?") from None
            except (OSError, ValueError, http.client.HTTPException) as error:
                self.close()
                failure = error
                continue
            if response.will_close:
                self.close()
            if response.status != 200:
                raise UnanswerableError(answer["error"])
            return answer
        raise DaemonAwayError(f"The daemon did not answer: {failure}.")

    def _connect(self) -> http.client.HTTPConnection | None:
        path = self._socket or socket_of(self._folder)
        channel = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(path) as address:
                channel.connect(address)
        except OSError as error:
            channel.close()
            if isinstance(error, PermissionError):
                raise StreamgenError(
                    f"You may not use {path}. Run as the daemon's user, or see --socket-group."
                ) from None
            return None
        channel.settimeout(_TIMEOUT)
        self._connection = http.client.HTTPConnection("localhost")
        self._connection.sock, self._connection.auto_open = channel, False
        return self._connection

    def _from_state(self, name: str, body: Json | None, parameters: Parameters) -> Json:
        current = self._folder / CURRENT
        if self._socket and not current.exists():
            raise DaemonAwayError(f"No daemon listens on {self._socket}. Start one, or ask its state with --state DIR.")
        if name in CHANGES:
            return self._change_state(name, body)
        version = current.stat().st_mtime_ns if current.exists() else 0
        if not self._saved or self._saved[0] != version:
            self._saved = version, saved_answers(self._folder)
        return self._saved[1].get(name, parameters) if body is None else self._saved[1].post(name, body)

    def _change_state(self, name: str, body: Json | None) -> Json:
        from streamgen.run.run import Run  # loads numba

        SavedState.at(self._folder)
        with Run(self._folder, {}, reads_logs=False) as run:
            run.publish(*run.begin(change := checked(body or {}, CHANGES[name])))
            run.save()
            return run.answers({}).status(change.site)
