"""Saying on a terminal what a long wait is for. Anywhere else nothing is written."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

QUIET_SECONDS = 2.0
_PAUSE_SECONDS = 0.25  # tasks that follow one another more closely are one wait


class _Note:
    """Text after the cursor. It is taken back with backspaces, which spare the rest of the line."""

    wait = (0.0, -float("inf"))
    """When the latest wait began, and when its last task ended."""
    in_use = threading.Lock()

    def __init__(self, terminal: TextIO, task: str, total: int) -> None:
        self._terminal, self._task, self._total = terminal, task, total
        self._done, self._shown = 0, ""
        self._is_visible = self._is_over = False
        self._lock = threading.Lock()

    def advance(self, amount: int = 1) -> None:
        with self._lock:
            self._done += amount
            self._draw()

    def reveal(self) -> None:
        self._is_visible = True
        self.advance(0)

    def end(self) -> None:
        self._is_over = True
        self.advance(0)

    def _draw(self) -> None:
        share = f" {self._done / self._total:.0%}" if self._total else "..."
        text = f"vkcompute: {self._task}{share}" if self._is_visible and not self._is_over else ""
        if text != self._shown:
            erased, self._shown = "\b \b" * len(self._shown), text
            with suppress(OSError, ValueError):  # the terminal has gone
                self._terminal.write(erased + text)
                self._terminal.flush()


def _terminal() -> TextIO | None:
    with suppress(AttributeError, ValueError):  # there is no stderr, or it is closed
        if sys.stderr.isatty():
            return sys.stderr
    return None


@contextmanager
def progress(task: str, total: int = 0) -> Iterator[Callable[[int], None]]:
    """Gives a function, for any thread, that notes an amount of `total` as done.

    A task that starts during another is not shown.
    """
    terminal = _terminal()
    if terminal is None or not _Note.in_use.acquire(blocking=False):
        yield lambda amount: None
        return
    note, now, (began, ended) = _Note(terminal, task, total), time.monotonic(), _Note.wait
    began = began if now - ended < _PAUSE_SECONDS else now
    timer = threading.Timer(began + QUIET_SECONDS - now, note.reveal)
    timer.daemon = True
    try:
        if timer.interval <= 0:  # at once, as the task may never release the GIL
            note.reveal()
        else:
            with suppress(RuntimeError):  # no more threads are allowed
                timer.start()
        yield note.advance
    finally:
        _Note.in_use.release()
        note.end()
        timer.cancel()
        _Note.wait = (began, time.monotonic())
