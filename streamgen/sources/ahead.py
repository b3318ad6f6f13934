"""Makes the next items on another thread, while the caller is busy with earlier ones."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item], places: int, size: Callable[[Item], int] = lambda _: 1) -> Generator[Item, None, None]:
    """The same items, and any error among them. They wait in so many places, of which each takes its `size`."""
    handed: queue.SimpleQueue[tuple[Item, int] | BaseException | None] = queue.SimpleQueue()
    room, abandoned = threading.Semaphore(places), threading.Event()

    def make() -> None:
        try:
            for item in items:
                for _ in range(taken := min(size(item), places)):
                    room.acquire()
                if abandoned.is_set():
                    return
                handed.put((item, taken))
            handed.put(None)
        except BaseException as error:
            handed.put(error)

    threading.Thread(target=make, daemon=True).start()
    try:
        while message := handed.get():
            if isinstance(message, BaseException):
                raise message
            item, taken = message
            room.release(taken)
            yield item
    finally:
        abandoned.set()
        room.release(places)
