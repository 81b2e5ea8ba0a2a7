"""The threads that complete futures, and so run the program's callbacks."""

import itertools
import os
import sys
import threading
from collections.abc import Callable

_STOP = bytes(8)


class Callbacks:
    """The engine takes no GIL: it writes a callback's number to a pipe.

    A callback may wait for a later one, as PowerSGD's do, so one thread is always kept free.
    """

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        self._numbers = itertools.count(1)
        self._due: dict[int, Callable[[], None]] = {}
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._free = 0
        self._add_thread()

    def add(self, callback: Callable[[], None]) -> tuple[int, int]:
        """Gives the pipe, and the number to write to it."""
        number = next(self._numbers)
        self._due[number] = callback
        return self._writer, number

    def stop(self) -> None:
        """Runs the callbacks that have been announced, and ends the threads."""
        os.write(self._writer, _STOP)
        for thread in self._threads:  # The list may grow meanwhile.
            thread.join()

    def _add_thread(self) -> None:
        thread = threading.Thread(target=self._serve, name="allfold futures", daemon=True)
        thread.start()
        self._threads.append(thread)
        self._free += 1

    def _serve(self) -> None:
        while (number := os.read(self._reader, len(_STOP))) != _STOP:
            with self._lock:
                self._free -= 1
                if self._free == 0:
                    self._add_thread()
            self._due.pop(int.from_bytes(number, sys.byteorder))()
            with self._lock:
                self._free += 1
        os.write(self._writer, _STOP)
