"""A small cache for threads, in which failures are remembered too."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from classmark.engine.errors import ClassmarkError

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


@dataclass
class _Slot(Generic[Value]):
    lock: threading.Lock = field(default_factory=threading.Lock)
    entry: tuple[float, Value | ClassmarkError] | None = None  # when it expires, and the outcome


class ExpiringCache(Generic[Key, Value]):
    """Calls `load` once per key and lifetime, however many threads ask. The oldest keys make room."""

    def __init__(
        self, load: Callable[[Key], Value], *, seconds: float, failure_seconds: float, capacity: int
    ) -> None:
        self._load = load
        self._seconds = seconds
        self._failure_seconds = failure_seconds
        self._capacity = capacity
        self._slots: dict[Key, _Slot[Value]] = {}
        self._lock = threading.Lock()

    def __call__(self, key: Key) -> Value:
        slot = self._slots.get(key) or self._add(key)
        asked = time.monotonic()
        entry = slot.entry
        if entry is None or entry[0] <= asked:
            with slot.lock:
                entry = slot.entry
                if entry is None or entry[0] <= asked:
                    entry = slot.entry = self._fetch(key)
        if isinstance(entry[1], ClassmarkError):
            raise entry[1].with_traceback(None)
        return entry[1]

    def forget(self, key: Key) -> None:
        with self._lock:
            self._slots.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._slots.clear()

    def _add(self, key: Key) -> _Slot[Value]:
        with self._lock:
            if len(self._slots) >= self._capacity and key not in self._slots:
                del self._slots[next(iter(self._slots))]
            return self._slots.setdefault(key, _Slot())

    def _fetch(self, key: Key) -> tuple[float, Value | ClassmarkError]:
        # Age counts from before the request, so that waiting out the lifetime outlasts a slow reply too.
        started = time.monotonic()
        try:
            return started + self._seconds, self._load(key)
        except ClassmarkError as error:
            return time.monotonic() + self._failure_seconds, error
