"""Runs a function in a forked process, which sends what it makes to this one. Large arrays go through shared memory."""

import os
import pickle
import select
import socket
import threading
import traceback
from collections.abc import Callable, Generator
from contextlib import suppress

from streamgen.errors import TOO_MANY_TASKS, StreamgenError
from streamgen.run.lending import SharedRoom

Send = Callable[[object], int]  # returns how many earlier messages are still unread


def forked(work: Callable[[Send], None], room: int) -> Generator[object, None, None]:
    """The messages of the work, which begins at once. An error in it is raised here, and `close` ends it.

    It waits while unread messages fill the `room`, in bytes.
    Call this only in a process whose other threads are this module's.
    """
    messages = _received(work, room)
    next(messages)
    return messages


def _received(work: Callable[[Send], None], room: int) -> Generator[object, None, None]:
    """First gives None, when the work has begun."""
    shared, receipts = SharedRoom(room), os.eventfd(0, os.EFD_SEMAPHORE)
    channel, childs_end = socket.socketpair()
    if not (child := _fork()):
        try:
            channel.close()
            _Sender(childs_end, shared, receipts).run(work)
        finally:
            os._exit(0)  # the rest of the program is the parent's to run
    childs_end.close()
    threading.Thread(target=_see_out, args=(child,), daemon=True).start()
    try:
        with channel, channel.makefile("rb") as stream:
            yield None
            while True:
                parts = pickle.load(stream)
                pickled, *arrays = shared.read(parts) if isinstance(parts[0], slice) else parts
                os.eventfd_write(receipts, 1)
                if (message := pickle.loads(pickled, buffers=arrays)) is None:
                    return
                if isinstance(message, BaseException):
                    raise message
                yield message
    except (EOFError, ConnectionError, pickle.UnpicklingError):
        raise StreamgenError("The process that reads the logs was killed, perhaps for want of memory.") from None
    finally:
        os.close(receipts)


def _fork() -> int:
    try:
        return os.fork()
    except BlockingIOError:
        raise StreamgenError(TOO_MANY_TASKS) from None


def _see_out(child: int) -> None:
    with suppress(ChildProcessError):  # whoever started streamgen may have told the system not to keep children
        os.waitpid(child, 0)


class _Sender:
    """The child's side."""

    def __init__(self, channel: socket.socket, room: SharedRoom, receipts: int) -> None:
        self._channel, self._room = channel, room
        self._receipts = receipts  # a semaphore, which the parent raises for each message that it has read
        self._ready = select.poll()
        self._ready.register(receipts, select.POLLIN)
        self._unread = 0  # messages whose receipt has not been taken

    def run(self, work: Callable[[Send], None]) -> None:
        try:
            threading.Thread(target=self._end_with_parent, daemon=True).start()
            work(self._send)
            self._send(None)
        except BaseException as error:
            error.add_note(traceback.format_exc())  # a pickle has no traceback
            self._send(error)

    def _end_with_parent(self) -> None:
        with suppress(ConnectionError):
            self._channel.recv(1)  # the parent sends nothing
        os._exit(0)  # it wants no more, or is dead; the work may be waiting on standard input

    def _send(self, message: object) -> int:
        while self._unread and self._ready.poll(0):
            self._take_receipt()
        unread = self._unread
        self._channel.sendall(pickle.dumps(self._placed(message)))
        self._unread += 1
        return unread

    def _placed(self, message: object) -> list[slice] | list[bytearray]:
        """Where its parts are in the shared room or, if waiting makes no room for them, the parts themselves."""
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
        parts = [memoryview(pickled), *(array.raw() for array in arrays)]
        while not (places := self._room.written(parts)) and self._unread:
            self._take_receipt()
        return [bytearray(part) for part in parts] if places is None else places

    def _take_receipt(self) -> None:
        os.eventfd_read(self._receipts)
        self._unread -= 1
