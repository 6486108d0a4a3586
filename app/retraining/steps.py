"""What a long job says of its progress."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

import msgspec

from classmark.engine.progress import Progress


class Step(msgspec.Struct, frozen=True):
    """What it is doing, and how far it has come if that can be counted."""

    doing: str = "Starting"
    done: int = 0
    total: int | None = None


Show = Callable[[Step], None]


def progress_shown(show: Show) -> Progress:
    def progress(items: Iterable[Any], doing: str) -> Iterator[Any]:
        total = len(items) if isinstance(items, Sized) else None
        for done, item in enumerate(items):
            show(Step(doing, done, total))
            yield item

    return progress
