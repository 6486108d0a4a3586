"""A sample of a collection that depends on its texts alone: not on their order or where they are kept."""

import heapq
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from classmark.engine.text.markup import plain_text

READ = 4096  # characters of a document, by which its subject has shown
_SHOWN = 160  # characters of an example


class Excerpt(NamedTuple):
    """As much of a document as is read."""

    fingerprint: int
    title: str
    text: str

    @classmethod
    def of(cls, text: object, title: object) -> "Excerpt":
        title, text = (plain_text(it, READ)[:READ].strip() for it in (title, text))
        digest = xxh3_64_intdigest(" ".join(f"{title} {text}".split()).encode(errors="replace"))
        return cls(digest >> 16, title, text)

    @property
    def whole(self) -> str:
        return f"{self.title}\n{self.text}".strip()

    @property
    def beginning(self) -> str:
        line = " ".join(self.whole.split())
        return line if len(line) <= _SHOWN else line[: _SHOWN - 1] + "…"


class Sample(NamedTuple):
    documents: list[Excerpt]  # distinct, and in an order whose every beginning is a fair sample too
    copies: Counter[int]  # of each, by fingerprint
    total: int  # those that it was drawn from, with copies


def draw(documents: Iterable[Excerpt], size: int) -> Sample:
    """The `size` lowest fingerprints. At most twice as many documents are ever held."""
    kept: dict[int, Excerpt] = {}
    copies: Counter[int] = Counter()
    total = 0
    for document in documents:
        if document.title or document.text:
            total += 1
            copies[document.fingerprint] += 1
            kept[document.fingerprint] = min(document, kept.get(document.fingerprint, document))
            if len(kept) >= 2 * size:
                kept = {it: kept[it] for it in heapq.nsmallest(size, kept)}
                copies = Counter({it: copies[it] for it in kept})
    return Sample(sorted(kept.values())[:size], copies, total)
