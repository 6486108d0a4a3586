"""Annotating one request's writes, whichever indices they go to. A fault costs a write only its class."""

import marshal
import threading
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from classmark.engine.errors import ClassmarkError
from classmark.ingest.annotate.lookup import (
    Experience,
    IndexGone,
    Lookup,
    experiences,
    follow_pipelines,
    stored_script,
)
from classmark.ingest.annotate.rewriter import LabelsUnavailable, Rewriter
from classmark.ingest.bulk.body import BATCH_WRITES, Write
from classmark.mappings.binding.binding import Binding
from classmark.mappings.binding.catalog import MAX_EXPRESSIONS, Catalog
from classmark.mappings.binding.indices import Index
from classmark.mappings.cluster.cache import ExpiringCache
from classmark.mappings.cluster.connection import Caller, ClusterError
from classmark.mappings.document.stored import Annotator

Attached = tuple[Index, Annotator]

_TURNS = 256
_UNCLASSIFIED = "Documents are being indexed unclassified until `classmark backfill` is run."
_UNREAD = (
    "Documents could not be read before they were written, so they may lack their class until "
    "`classmark backfill` is run, or have lost a label. Check the cluster's health and our role."
)


@dataclass
class WriteMemory:
    """What a process keeps from one request to the next."""

    last_attached: dict[str, Attached] = field(default_factory=dict)
    experience: ExpiringCache[Hashable, Experience] = field(default_factory=experiences)
    turns: list[threading.Lock] = field(default_factory=lambda: [threading.Lock() for _ in range(_TURNS)])


class _Ids:
    """A request's ids, packed: as a set, they would take more memory than short documents do."""

    def __init__(self) -> None:
        self._hashes = array("q")
        self._batches: list[bytes] = []

    def add(self, ids: list[str]) -> None:
        self._hashes.extend(map(hash, ids))
        self._batches.append(marshal.dumps(ids))

    def repeated(self) -> set[str]:
        if len(self._hashes) <= BATCH_WRITES and len(set(self._hashes)) == len(self._hashes):
            return set()
        ordered = np.sort(self._hashes)
        twice = set(ordered[1:][ordered[1:] == ordered[:-1]].tolist())
        return {one for batch in self._batches if twice for one in marshal.loads(batch) if hash(one) in twice}


class Annotation:
    """Documents are read with the catalog's credentials, as nothing of them reaches the writer.

    Where those may not read, the `writer` is asked.
    """

    def __init__(
        self,
        catalog: Catalog,
        memory: WriteMemory,
        writer: Caller | None = None,
        first: "Annotation | None" = None,
    ) -> None:
        self.catalog = catalog
        self._first = first
        self.faults: dict[str, str] = first.faults if first else {}
        """A message by cause, for each way in which documents went on without their class."""
        self.crash: Exception | None = None
        self.statuses: Counter[str] = Counter()
        self._memory = memory
        self._writer = writer
        self._readers = [Caller.of(catalog.client), *filter(None, [writer])]
        self._attached: dict[str, Attached | None] = {}
        self._repeated: defaultdict[str, set[str]] = defaultdict(set)
        self._rewriters: dict[str, Rewriter] = {}
        # Not a method, which rewriters would hold in a cycle that kept the request's body in memory.
        self.script: Callable[[str], str | None] = partial(_read_script, self._readers, self.faults, {})

    @property
    def meets_attached_index(self) -> bool:
        return any(self._attached.values())

    def sequel(self) -> "Annotation":
        """For writes of this request that are sent again. It starts afresh, and its faults count here."""
        return Annotation(self.catalog, self._memory, self._writer, self._first or self)

    def begin(self, batches: Iterable[Sequence[Write]]) -> None:
        """See all the writes that will go to the cluster together, before any is annotated."""
        ids: defaultdict[str, _Ids] = defaultdict(_Ids)
        for number, batch in enumerate(batches):
            for index, writes in self._by_index(batch).items():
                ids[index].add([write.id for write in writes if write.id])
                if number:  # a wrong guess that all are new would send a large request twice
                    self._memory.experience(index).new_in_a_row = 0
        self._repeated.update({index: some.repeated() for index, some in ids.items()})

    def annotate(self, batch: Sequence[Write]) -> None:
        """Give each write its new source, and its condition. Raises LabelsUnavailable if it must wait."""
        for writes in self._by_index(batch).values():
            self._rewrite(writes)
        if not all(self._attached.values()):  # as when an index is detached before a second attempt
            for write in batch:
                write.condition = write.condition if self.attached(write.index) else None

    def attached(self, name: str) -> Attached | None:
        if name not in self._attached:
            self._attached[name] = self._find(name)
        return self._attached[name]

    def follow_pipelines(self, writes: Sequence[Write]) -> list[Write]:
        """Address writes to where their ingest pipelines send them. Returns those that have any."""
        every = []
        for same in self._by_index(writes).values():
            if attached := self.attached(same[0].index):
                piped = [one for one in same if one.action == "index" and attached[0].pipelines(one.pipeline)]
                follow_pipelines(self._readers[0], attached[0], piped)
                every += piped
        return every

    def turn_at(self, write: Write) -> threading.Lock:
        """Rivals for a document take turns, or all but one would fail in every round."""
        return self._memory.turns[hash(write.id) % _TURNS]

    def writers_script(self, script_id: str) -> str | None:
        """A stored script's source as `script` gives it, but only if the writer may read it."""
        return _read_script(self._readers[-1:], self.faults, {}, script_id)

    def note_fault(self, cause: str, detail: str) -> None:
        self.faults[cause] = f"{detail} {_UNCLASSIFIED}"

    def _by_index(self, batch: Sequence[Write]) -> dict[str, list[Write]]:
        """The writes to attached indices, by the concrete one, since two names may lead to one document."""
        names = {write.index for write in batch}
        indices = {name: _key(attached[0]) for name in names if (attached := self.attached(name))}
        if len(names) == 1:
            return {index: list(batch) for index in indices.values()}
        groups = defaultdict(list)
        for write in batch:
            if write.index in indices:
                groups[indices[write.index]].append(write)
        return groups

    def _rewrite(self, writes: list[Write], *, is_fresh: bool = False) -> None:
        name = writes[0].index
        if (attached := self.attached(name)) is None:
            return
        index, annotator = attached
        if (key := _key(index)) not in self._rewriters:
            lookup = Lookup(self._readers, name, index, self._memory.experience(key))
            self._rewriters[key] = Rewriter(annotator, lookup, self._repeated[key], self.script)
        rewriter, sources = self._rewriters[key], [write.source for write in writes]
        _address(writes, index)
        try:
            self.statuses.update(rewriter.rewrite(writes))
        except IndexGone:
            self.catalog.forget()
            del self._attached[name], self._rewriters[key]
            if not is_fresh:
                self._rewrite(writes, is_fresh=True)
        except LabelsUnavailable:
            raise
        except Exception as error:
            (self._first or self).crash = error
            self.note_fault("annotation", f"Annotating failed with {type(error).__name__}.")
            for write, source in zip(writes, sources, strict=True):
                write.source, write.condition = source, None
        if rewriter.wrote_blind:
            self.faults["lookup"] = _UNREAD

    def _find(self, name: str) -> Attached | None:
        last, index = self._memory.last_attached, None
        try:
            if (index := self.catalog.write_index(name)) and (annotator := self.catalog.annotator(name)):
                if len(last) >= MAX_EXPRESSIONS:
                    last.clear()
                last[name] = index, annotator
                return index, annotator
            last.pop(name, None)
        except ClassmarkError as error:
            # A cluster that is too busy to answer us, or has just come back, may well take the write.
            if isinstance(error, ClusterError) and name in last:
                return last.get(name)
            self.note_fault("model" if index else "binding", str(error))
            if index and index.binding:
                return index, self._without_model(index, index.binding)
        return None

    def _without_model(self, index: Index, binding: Binding) -> Annotator:
        try:
            return Annotator(None, binding.fields, self.catalog.corrections(index))
        except ClassmarkError:
            return Annotator(None, binding.fields)


def _read_script(
    readers: Sequence[Caller], faults: dict[str, str], known: dict[str, str | None], script_id: str
) -> str | None:
    if script_id not in known:
        status, known[script_id] = stored_script(readers, script_id)
        if status not in (200, 404):
            faults["lookup"] = f"A stored script could not be read (HTTP {status}). {_UNCLASSIFIED}"
    return known[script_id]


def _key(index: Index) -> str:
    return index.uuid or index.name


def _address(writes: list[Write], index: Index) -> None:
    """Add what the cluster will add to each write, so that its look-up goes where it goes."""
    if index.alias_routings or index.data_stream:
        for write in writes:
            write.routing = index.alias_routings.get(write.index, write.routing)
            # With a condition, a stream's index would take a write that it refuses without.
            write.is_versioned = write.is_versioned or index.data_stream is not None
