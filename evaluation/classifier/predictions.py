"""What a model said about labelled documents, beside what their labels say."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import CLASSIFIED, Result
from classmark.engine.taxonomy import NEGATION, label_names
from classmark.model.model import Model
from classmark.topics.columns import Columns, as_column, columns_of

Labels = tuple[str, ...]
RANKED = 5


@dataclass(frozen=True)
class LabelledSet:
    """The documents that have a label, in columns."""

    texts: Sequence[object]
    titles: Sequence[object]
    labels: Sequence[Labels]  # the primary one first
    fields: Columns  # the others that rules read
    unlabelled: int = 0  # how many were left out

    @classmethod
    def of(
        cls,
        texts: Iterable[object],
        labels: Iterable[object],
        titles: Iterable[object] | None = None,
        fields: Columns | None = None,
    ) -> Self:
        columns = columns_of(texts, titles, fields)
        texts, titles = columns.pop("text"), columns.pop("title")
        named = _positive_labels(as_column(labels, "labels", len(texts)))
        if not any(named):
            raise ClassmarkError("No document has a label, so there is nothing to score. Give labelled ones.")
        whole = cls(texts, titles, named, columns)
        return whole if all(named) else whole.where(list(map(bool, named)), unlabelled=named.count(()))

    def where(self, chosen: Sequence[bool], unlabelled: int = 0) -> Self:
        return type(self)(
            list(compress(self.texts, chosen)),
            list(compress(self.titles, chosen)),
            list(compress(self.labels, chosen)),
            {path: list(compress(column, chosen)) for path, column in self.fields.items()},
            unlabelled,
        )


def _positive_labels(entries: Iterable[object]) -> list[Labels]:
    """A collection has few distinct entries, so each is read once."""

    def read(entry: object) -> Labels:
        return tuple(name for name in label_names(entry) if not name.startswith(NEGATION))

    keys = [tuple(entry) if type(entry) is list else entry for entry in entries]
    try:
        names = {key: read(key) for key in set(keys)}
    except TypeError:  # sets and arrays cannot be keys
        return list(map(read, keys))
    return [names[key] for key in keys]


@dataclass(frozen=True)
class Predictions:
    """One model's results, or those of the models of a cross-validation, one after another."""

    labels: Sequence[Labels]
    results: tuple[Result, ...]
    characters: int
    seconds: float
    unordered: bool  # whether any of a document's labels will do as its primary class
    notes: Sequence[str] = ()  # the model's own, on who labelled its documents and what was not measured

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            list(chain.from_iterable(part.labels for part in parts)),
            tuple(result for part in parts for result in part.results),
            sum(part.characters for part in parts),
            sum(part.seconds for part in parts),
            any(part.unordered for part in parts),
        )

    def column(self, name: str) -> NDArray[np.float64]:
        return np.concatenate([result.decisions[name] for result in self.results], dtype=np.float64)

    @property
    def classified(self) -> NDArray[np.bool_]:
        return np.asarray(self.column("status") == CLASSIFIED)

    @property
    def names(self) -> dict[str, str]:
        return {code: name for result in self.results for code, name in result.taxonomy.names.items()}

    @property
    def classes(self) -> list[str]:
        """Those that a model knows, similar ones side by side."""
        return list(dict.fromkeys(code for result in self.results for code in result.taxonomy.classes))


def predict(model: Model, documents: LabelledSet) -> Predictions:
    unordered = model.method == "subjects"
    model.classify([""])  # so that loading the kernel is not timed
    start = time.perf_counter()
    result = model.classify(
        documents.texts, documents.titles, documents.fields, top=RANKED if unordered else None
    )
    seconds = time.perf_counter() - start
    characters = sum([len(it) for it in chain(documents.texts, documents.titles) if isinstance(it, str)])
    if not unordered:  # there, ranking takes longer than indexing would
        result = model.classify(documents.texts, documents.titles, fields=documents.fields, top=RANKED)
    meant = {
        labels: tuple(dict.fromkeys(chain.from_iterable(map(model.taxonomy.meant_by, labels))))
        for labels in set(documents.labels)
    }
    return Predictions(
        [meant[it] for it in documents.labels], (result,), characters, seconds, unordered, model.notes
    )
