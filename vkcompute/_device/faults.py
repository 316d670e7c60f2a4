"""Faults that only the device sees, such as an index out of range, on their way to an exception.

Each thread has a word that its shaders set. The thread's next read fetches that word too. So does a
read of what it computed by another thread, which would otherwise get wrong values and no error.
"""

import threading
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from .._base.errors import Fault
from .._runtime.interface import ALIGNMENT, Download, Finalized, Runtime


class Word(Finalized):
    __slots__ = ("buffer",)

    def __init__(self, runtime: Runtime[Any]) -> None:
        self.buffer = runtime.allocate(ALIGNMENT)
        self.__del__ = self.buffer.release
        runtime.upload(self.buffer, np.zeros(4, np.uint8))


class Suspicion:
    """That a word may be set, until a read has settled it."""

    def __init__(self, word: Word) -> None:
        self.word = word
        self.is_open = True


class _Suspect(Protocol):
    suspicions: Collection[Suspicion]


class _OwnState(threading.local):
    word: Word | None = None
    suspicion: Suspicion | None = None


class Faults:
    def __init__(self, runtime: Runtime[Any]) -> None:
        self._runtime = runtime
        self._own = _OwnState()

    def own_word(self) -> Word:
        self._own.word = self._own.word or Word(self._runtime)
        return self._own.word

    def pass_on(self, read: Iterable[_Suspect], written: Iterable[_Suspect], checks: bool) -> None:
        """After work is queued. If it `checks` its data, it may have set this thread's word."""
        suspicions, own = _open_suspicions(read), self._own
        if checks:
            if own.suspicion is None or not own.suspicion.is_open:
                own.suspicion = Suspicion(self.own_word())
            suspicions.add(own.suspicion)
        for storage in written:
            storage.suspicions = suspicions

    def download(self, requests: Sequence[Download], read: Iterable[_Suspect]) -> None:
        runtime, own = self._runtime, self._own.suspicion
        with runtime.lock:  # no thread may queue work between reading a word and clearing it
            suspicions = _open_suspicions(read)
            if own is not None and own.is_open:
                suspicions.add(own)
            words = [Download(s.word.buffer, 0, np.zeros(4, np.uint8)) for s in suspicions]
            runtime.download([*requests, *words])
            faults = [word for word in words if word.destination.any()]
            for word in faults:
                runtime.upload(word.buffer, np.zeros(4, np.uint8))
            for suspicion in suspicions:
                suspicion.is_open = False
        if faults:
            raise Fault(int(faults[0].destination.max())).error()


def _open_suspicions(storages: Iterable[_Suspect]) -> set[Suspicion]:
    """It forgets the others, so that later calls take the quick way."""
    found: set[Suspicion] = set()
    for storage in storages:
        if storage.suspicions:
            storage.suspicions = [s for s in storage.suspicions if s.is_open]
            found.update(storage.suspicions)
    return found
