"""Classifying the documents that have no codes, or stale ones, where they lie."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from threading import Event

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.checkpoints import (
    BindingChanged,
    Checkpoint,
    Pace,
    PageDone,
    purpose_of,
    sweep_once,
)
from classmark.ingest.backfill.methods import Method, VersionCheck, choose_method, require_whole_documents
from classmark.ingest.backfill.sweep import Sweep
from classmark.ingest.backfill.write_back import WriteBack
from classmark.ingest.loading import Rejection
from classmark.mappings.binding.binding import not_attached
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import Description, Index, describe_indices, refresh, require_existing
from classmark.mappings.cluster.connection import ClusterError, cluster_errors

CHECK_AGAIN_SECONDS = 60


@dataclass(frozen=True)
class Backfilled:
    """`contended` documents changed under every attempt. They and the `failed` are left to the next run.

    `skipped` gives the reason for each index of a pattern that could not be written to.
    """

    read: int = 0
    written: int = 0
    contended: int = 0
    failed: int = 0
    skipped: dict[str, str] = field(default_factory=dict)

    def plus(self, step: PageDone) -> "Backfilled":
        return replace(
            self,
            read=self.read + step.read,
            written=self.written + step.rewritten.written,
            contended=self.contended + step.rewritten.contended,
            failed=self.failed + len(step.rewritten.failures),
        )


def _ignore(_: object) -> None:
    pass


def backfill(
    client: OpenSearch,
    index: str,
    *,
    workers: int = 2,
    share: tuple[int, int] = (1, 1),
    rate: float | None = None,
    watch: float | None = None,
    stop: Event | None = None,
    restart: bool = False,
    raise_versions: bool = False,
    keep_versions: bool = False,
    on_progress: Callable[[Backfilled], None] = _ignore,
    on_rejected: Callable[[Rejection], None] = _ignore,
    on_outage: Callable[[ClassmarkError], None] = _ignore,
) -> Backfilled:
    """Bring up to date every document written since the last run, or since ever with `restart`.

    `share=(2, 3)` takes the second of three slices. `rate` limits documents read a second. With `watch`, look
    again after that many seconds, through outages and changes of model, until `stop` is set.
    """
    if raise_versions and keep_versions:
        raise ClassmarkError("Give either --raise-versions or --keep-versions.")
    pace = Pace(workers, share, rate, stop or Event())
    rounds = _Rounds(Catalog(client), index, pace, restart, raise_versions, keep_versions, on_rejected)
    totals, has_begun = Backfilled(), False
    while True:
        try:
            with cluster_errors(client):
                for step in rounds.next_round(refreshing=watch is None):
                    totals = totals.plus(step)
                    for document_id, reason in step.rewritten.failures.items():
                        on_rejected(Rejection(step.index, document_id, reason))
                    on_progress(totals)
        except BindingChanged:
            continue
        except ClassmarkError as error:
            # At the start a fault is the user's to mend. Later it is likely to pass.
            if watch is None or not (has_begun or (totals.read and isinstance(error, ClusterError))):
                raise
            on_outage(error)
        has_begun = True
        if watch is None or pace.stop.wait(watch):
            return replace(totals, skipped=rounds.skipped)


@dataclass
class _Rounds:
    """A round sweeps each attached index behind an expression once, from its checkpoint."""

    catalog: Catalog
    expression: str
    pace: Pace
    restart: bool
    raise_versions: bool
    keep_versions: bool
    on_skipped: Callable[[Rejection], None]
    skipped: dict[str, str] = field(default_factory=dict)
    _checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    _checked: dict[str | None, float] = field(default_factory=dict)  # when the role was, by the index's uuid

    def next_round(self, *, refreshing: bool) -> Iterator[PageDone]:
        """An index that cannot be written to holds up no other. If that is all of them, it raises."""
        client, refusals = self.catalog.client, {}
        described = describe_indices(client, self.expression)
        if not described:
            return require_existing(client, self.expression)  # a pattern may await its first index
        attached = [index for name in described if (index := Index.from_reply(name, described[name])).binding]
        if not attached:
            raise not_attached(self.expression)
        for index in attached:
            try:
                with cluster_errors(client):
                    yield from self._sweep(index, described[index.name])
                    if refreshing:
                        refresh(client, index.name)
            except ClassmarkError as error:
                if isinstance(error, ClusterError) and error.status not in (400, 403):
                    raise
                refusals[index.name] = error
        if len(refusals) == len(attached):
            raise refusals[attached[0].name]
        for name in refusals.keys() - self.skipped.keys():
            self.on_skipped(Rejection(name, None, str(refusals[name])))
        self.skipped = {name: str(error) for name, error in refusals.items()}

    def _sweep(self, index: Index, description: Description) -> Iterator[PageDone]:
        client = self.catalog.client
        if time.monotonic() - self._checked.get(index.uuid, -math.inf) > CHECK_AGAIN_SECONDS:
            require_whole_documents(client, index.name, description)
            self._checked[index.uuid] = time.monotonic()
        method = choose_method(index.name, description, raise_versions=self.raise_versions)
        is_guessing = method is Method.KEEP_VERSION and not self.keep_versions
        version_check = VersionCheck(client, description) if is_guessing else None
        write_back = WriteBack(client, index.name, method, version_check)
        sweep = Sweep(client, index.name, description["settings"]["index"])
        yield from sweep_once(self.catalog, index, sweep, write_back, self._checkpoint(index), self.pace)

    def _checkpoint(self, index: Index) -> Checkpoint:
        name, purpose = "backfill:{}:{}/{}".format(index.uuid, *self.pace.share), purpose_of(index)
        if name not in self._checkpoints or self._checkpoints[name].purpose != purpose:
            self._checkpoints[name] = Checkpoint(self.catalog.client, name, purpose, resume=not self.restart)
        return self._checkpoints[name]
