"""Documents to train on again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress


@dataclass(frozen=True)
class Documents:
    texts: Sequence[str] = ()
    titles: Sequence[str] = ()
    labels: Sequence[list[str]] = ()

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, more: "Documents") -> "Documents":
        return Documents(
            [*self.texts, *more.texts], [*self.titles, *more.titles], [*self.labels, *more.labels]
        )

    def where(self, chosen: Iterable[object]) -> "Documents":
        flags = list(chosen)
        return Documents(*(list(compress(it, flags)) for it in (self.texts, self.titles, self.labels)))  # type: ignore[arg-type]
