"""Runs a function in a forked process, which sends what it makes to this one. Large arrays go through shared memory."""

import mmap
import os
import pickle
import queue
import socket
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from streamgen.errors import StreamgenError

Send = Callable[[object], None]

# Bytes. With a ring's worth unread, the child waits. A short job is quicker with a small ring: that is less memory to
# touch, and the child soon leaves its core to the first fit. A long job is quicker if the child seldom waits.
_FIRST_RING, _RING = 10 << 20, 40 << 20
_LAPS_OF_THE_FIRST = 10
_RECEIPT = b"."


class Forked:
    """The work begins at once. Make one only in a process that has a single thread."""

    def __init__(self, work: Callable[[Send], None]) -> None:
        self._ring = memoryview(mmap.mmap(-1, _RING))
        self._socket, childs_end = socket.socketpair()
        self._child = os.fork()
        if not self._child:
            try:
                self._socket.close()
                _Sender(childs_end, self._ring).run(work)
            finally:
                os._exit(0)  # the rest of the program is the parent's to run
        childs_end.close()
        threading.Thread(target=self._see_out, daemon=True).start()

    def messages(self) -> Iterator[object]:
        """In the order in which they were sent. An error in the work is raised here."""
        try:
            with self._socket, self._socket.makefile("rb") as stream:
                while (message := self._opened(pickle.load(stream))) is not None:
                    if isinstance(message, BaseException):
                        raise message
                    yield message
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise StreamgenError("The process that reads the logs was killed, perhaps for want of memory.") from None
        finally:
            self._ring.release()

    def _see_out(self) -> None:
        with suppress(ChildProcessError):  # whoever started streamgen may have told the system not to keep children
            os.waitpid(self._child, 0)

    def _opened(self, parts: list[slice] | list[bytes]) -> object:
        pickled, *arrays = (bytearray(self._ring[part] if isinstance(part, slice) else part) for part in parts)
        self._socket.send(_RECEIPT)
        return pickle.loads(pickled, buffers=arrays)


class _Sender:
    """The child's side. Positions count on past the ring's end, so that a later one is always greater."""

    def __init__(self, channel: socket.socket, ring: memoryview) -> None:
        self._channel, self._ring = channel, ring
        self._size = _FIRST_RING  # of the part that is in use
        self._end = 0  # of the last message
        self._unread: deque[int] = deque()  # where each message starts that has no receipt yet
        self._receipts: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def run(self, work: Callable[[Send], None]) -> None:
        listener = threading.Thread(target=self._take_receipts)
        listener.start()
        try:
            work(self._send)
            self._send(None)
        except BaseException as error:
            error.add_note(traceback.format_exc())  # a pickle has no traceback
            self._send(error)
        listener.join()

    def _take_receipts(self) -> None:
        with suppress(ConnectionError):
            while receipt := self._channel.recv(1):
                self._receipts.put(receipt)
        os._exit(0)  # the parent wants no more, or is dead; the work may be waiting on standard input

    def _send(self, message: object) -> None:
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
        parts = [memoryview(pickled), *(array.raw() for array in arrays)]
        size = sum(map(len, parts))
        if self._size < _RING and (size > self._size or self._end > _LAPS_OF_THE_FIRST * self._size):
            self._enlarge()
        if size > self._size:
            self._make_room(0)
            self._channel.sendall(pickle.dumps(list(map(bytes, parts))))
            return
        start, places = self._make_room(size), []
        for part in parts:
            places.append(slice(start, start := start + len(part)))
            self._ring[places[-1]] = part
        self._channel.sendall(pickle.dumps(places))

    def _make_room(self, size: int) -> int:
        """Waits until so many bytes in a row are free, and returns their place in the ring."""
        left = self._size - self._end % self._size
        start = self._end if size <= left else self._end + left
        self._end = start + size
        while self._unread and self._end - self._unread[0] > self._size:
            self._await_receipt()
        self._unread.append(start)
        return start % self._size

    def _enlarge(self) -> None:
        while self._unread:  # their positions mean nothing in the larger ring
            self._await_receipt()
        self._size, self._end = _RING, 0

    def _await_receipt(self) -> None:
        self._receipts.get()
        self._unread.popleft()
