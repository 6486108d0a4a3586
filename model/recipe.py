"""How a model was trained, as far as training it again and judging it fairly need to know."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from classmark.engine.modelfile import Section

_SPACE = b" \t\r\n"

Fingerprints = NDArray[np.uint32]


def fingerprints(texts: Iterable[object], titles: Iterable[object]) -> Fingerprints:
    """The same for a document in a file and in an index, however its lines end. They reveal no text."""

    def fingerprint(*parts: object) -> int:
        whole = "".join([it for it in parts if isinstance(it, str)])
        return xxh3_64_intdigest(whole.encode(errors="replace").translate(None, _SPACE)) >> 32

    return np.fromiter(map(fingerprint, titles, texts), np.uint32)


@dataclass(frozen=True, eq=False)
class Recipe:
    settings: dict[str, Any]  # those of `Trainer` that the classifier does not keep
    descriptions: dict[str, str]  # by class
    labelled: Fingerprints  # of the labelled documents that it was given, sorted
    knows_labelled: bool = True  # whether those are all. Its forerunner may have kept none.
    is_repeatable: bool = True  # whether no teacher or discovery had a part in it
    added: int = 0  # of the labelled documents, by retraining

    def pack(self) -> Section:
        values = {name: value for name, value in vars(self).items() if name != "labelled"}
        return Section(values, {"labelled": self.labelled})

    @classmethod
    def unpack(cls, section: Section) -> Self:
        return cls(**section.values, labelled=section.arrays["labelled"])
