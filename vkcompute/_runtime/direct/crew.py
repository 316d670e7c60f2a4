"""Threads for work that leaves Python: large copies, and the driver's compiler."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any, TypeVar

_MOST_THREADS = 16  # with the calling one

_Result = TypeVar("_Result")
_Waiting = deque[tuple[int, Callable[[], Any]]]
_Outcome = tuple[int, Any, BaseException | None]


class Crew:
    """Unlike an executor, it survives Ctrl-C at any point and works while Python is exiting."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[_Waiting, SimpleQueue[_Outcome]] | None] = SimpleQueue()
        self._helpers = [
            threading.Thread(target=self._serve, name="vkcompute-crew", daemon=True)
            for _ in range(min(_MOST_THREADS, os.cpu_count() or 1) - 1)
        ]
        try:
            for helper in self._helpers:
                helper.start()
        except RuntimeError:  # no more threads are allowed
            self._helpers = [helper for helper in self._helpers if helper.is_alive()]

    def run(self, jobs: Iterable[Callable[[], _Result]]) -> list[_Result]:
        """Their results, in order. The first jobs run while the later ones are still being made."""
        waiting: _Waiting = deque()
        done: SimpleQueue[_Outcome] = SimpleQueue()
        results: dict[int, _Result] = {}
        count = 0
        try:
            for count, job in enumerate(jobs, 1):
                waiting.append((count, job))
                if count > 1 and self._helpers:
                    self._calls.put((waiting, done))
            while taken := _take(waiting):
                results[taken[0]] = taken[1]()
        finally:
            waiting.clear()
        while len(results) < count:
            number, results[number], error = done.get()
            if error is not None:
                raise error
        return [results[number] for number in sorted(results)]

    def _serve(self) -> None:
        while call := self._calls.get():
            if outcome := _attempt(call[0]):
                call[1].put(outcome)
            del call, outcome  # an idle helper must keep nothing alive

    def close(self) -> None:
        """Waits for the jobs that an interrupt left running."""
        for _ in self._helpers:
            self._calls.put(None)
        for helper in self._helpers:
            helper.join()


def _take(waiting: _Waiting) -> tuple[int, Callable[[], Any]] | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _attempt(waiting: _Waiting) -> _Outcome | None:
    if (taken := _take(waiting)) is None:
        return None
    try:
        return taken[0], taken[1](), None
    except BaseException as error:
        return taken[0], None, error
