"""One sweep of backfill over one index, from its checkpoint to its newest write.

The checkpoint is kept in the cluster, so that any machine can resume.
"""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from threading import Event

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.sweep import Horizon, Sweep, Window, pages
from classmark.ingest.backfill.write_back import Rewritten, WriteBack
from classmark.ingest.bulk.batches import in_order
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import Index
from classmark.mappings.cluster.store import DamagedBlob, get_blob, put_blob

SAVE_SECONDS = 1.0

SLICE_WIDTH = 100  # slices take turns at runs of this many sequence numbers


class _Saved(msgspec.Struct):
    purpose: str
    position: dict[int, int]


class Checkpoint:
    """The last sequence number done in each shard, for one `purpose`: a model and its fields."""

    def __init__(self, client: OpenSearch, name: str, purpose: str, *, resume: bool) -> None:
        self.purpose = purpose
        self.position = self._read(client, name) if resume else {}
        self._client = client
        self._name = name
        self._held: dict[int, int] = {}
        self._saved = dict(self.position)
        self._saved_at = time.monotonic()

    def done(self, shard: int) -> int:
        return self.position.get(shard, -1)

    def advance(self, shard: int, seq_no: int) -> None:
        self.position[shard] = max(self.done(shard), seq_no)
        if time.monotonic() - self._saved_at >= SAVE_SECONDS:
            self.save()

    def forget_beyond(self, newest: Mapping[int, int]) -> None:
        """Start a shard over if it has had fewer writes than were done: it was restored from a snapshot."""
        self.position = {
            shard: done for shard, done in self.position.items() if done <= newest.get(shard, -1)
        }

    def hold(self, shard: int) -> None:
        """Go on, but have the next run resume from here: something beyond this point failed."""
        self._held.setdefault(shard, self.done(shard))

    def save(self) -> None:
        position = self.position | self._held
        if position != self._saved:
            put_blob(self._client, self._name, msgspec.json.encode(_Saved(self.purpose, position)))
        self._saved, self._saved_at = position, time.monotonic()

    def _read(self, client: OpenSearch, name: str) -> dict[int, int]:
        try:
            saved = msgspec.json.decode(get_blob(client, name) or b"", type=_Saved)
        except (DamagedBlob, ValueError):  # none, or damaged: starting again is always right
            return {}
        return saved.position if saved.purpose == self.purpose else {}


class BindingChanged(Exception):
    """The index took another model, or was replaced, in the middle of a sweep."""


@dataclass(frozen=True)
class PageDone:
    """A page that is done."""

    index: str
    read: int
    rewritten: Rewritten


class Pace:
    """Which windows this process takes, and how fast."""

    def __init__(self, workers: int, share: tuple[int, int], rate: float | None, stop: Event) -> None:
        if not 1 <= share[0] <= share[1]:
            raise ClassmarkError("A slice is written K/N with K from 1 to N, such as 2/3.")
        self.workers = workers
        self.share = share
        self.stop = stop
        self._rate = rate
        self._next_read = 0.0

    def pages(self, sweep: Sweep, spans: dict[int, tuple[int, int]]) -> Iterator[Window]:
        """Our pages of each shard's span, each when it is due, until told to stop."""
        size = sweep.refresh()
        if self._rate:
            size = min(size, max(int(self._rate / 4), 1))  # small steps make an even load
        for window in pages([self._ours(sweep, shard, *span, size) for shard, span in spans.items()], size):
            if self.stop.wait(max(self._next_read - time.monotonic(), 0)):
                return
            if self._rate:
                self._next_read = time.monotonic() + window.count / self._rate
            yield window

    def _ours(self, sweep: Sweep, shard: int, after: int, upto: int, size: int) -> Iterator[Window]:
        number, count = self.share
        # A window must lie within one slice's run.
        width = size if count == 1 else max(n for n in range(1, size + 1) if SLICE_WIDTH % n == 0)
        windows = sweep.windows(shard, after, upto, width)
        return (window for window in windows if (window.first // SLICE_WIDTH + shard) % count == number - 1)


def purpose_of(index: Index) -> str:
    """What a document's object depends on, beside the document."""
    return msgspec.json.encode(
        (index.uuid, index.binding and (index.binding.model, index.binding.fields))
    ).decode()


def sweep_once(
    catalog: Catalog, index: Index, sweep: Sweep, write_back: WriteBack, checkpoint: Checkpoint, pace: Pace
) -> Iterator[PageDone]:
    def work(window: Window) -> PageDone:
        # In this order, so that `current` names the set of any correction that the annotator has.
        annotator, current = catalog.annotator(index.name), catalog.write_index(index.name)
        if not (current and annotator) or purpose_of(current) != checkpoint.purpose:
            catalog.forget()
            raise BindingChanged
        hits = sweep.read(window)
        rewritten = write_back.bring_up_to_date(annotator, hits, current.correction_set)
        return PageDone(index.name, len(hits), rewritten)

    horizon = sweep.horizon()
    checkpoint.forget_beyond(horizon.newest)
    spans = {shard: (checkpoint.done(shard), newest) for shard, newest in horizon.newest.items()}
    spans = {shard: (after, upto) for shard, (after, upto) in spans.items() if after < upto}
    if not spans:
        return
    written: Counter[int] = Counter()
    for window, step in in_order(work, pace.pages(sweep, spans), pace.workers):
        if step.rewritten.failures:
            checkpoint.hold(window.shard)
        checkpoint.advance(window.shard, min(window.last, horizon.settled[window.shard]))
        written[window.shard] += step.rewritten.written
        yield step
    if not pace.stop.is_set():
        _finish(checkpoint, horizon, sweep.horizon(), written)
    checkpoint.save()


def _finish(checkpoint: Checkpoint, before: Horizon, after: Horizon, written: Counter[int]) -> None:
    for shard, newest in before.newest.items():
        # Where every write since the start was ours, there is no need to read them back.
        is_all_ours = before.settled[shard] == newest and after.newest[shard] == newest + written[shard]
        checkpoint.advance(shard, (after if is_all_ours else before).settled[shard])
