"""Corrections: changing a person's label on one document, while others may be doing the same.

The record of the correction decides. It is replaced on condition that it is still as it was read, so of two
rivals one wins. The document then follows the record: whoever writes it reads the record again afterwards,
and goes on until the two agree. So the last to write the document leaves it right.

A label with no record passes for the document's own. So a withdrawal writes the document twice: before the
record goes, in case it breaks off, and afterwards, so that whoever has read the record can no longer write.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
from opensearchpy import OpenSearch, TransportError
from xxhash import xxh3_64_hexdigest

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.methods import Method, choose_method, require_whole_documents
from classmark.ingest.backfill.sweep import Hit, read_now
from classmark.ingest.backfill.write_back import Stale, WriteBack, source_of
from classmark.ingest.bulk.outcomes import CONFLICT
from classmark.ingest.bulk.splice import splice
from classmark.mappings.binding.binding import not_attached, wait_for_gateways
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.corrections import (
    Correction,
    Drawn,
    HeldCorrection,
    hold_correction,
    open_set,
    replace_correction,
)
from classmark.mappings.binding.indices import Description, describe_indices, refresh
from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.document.given import as_codes
from classmark.mappings.document.layout import FIELD
from classmark.mappings.document.sources import Source, SourceFields
from classmark.mappings.document.stored import (
    LABELLED,
    Annotator,
    Stored,
    encode_stored,
    is_current,
)

_ATTEMPTS = 25  # each one that fails is a rival's that succeeded


class Labelling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What people have said of a document: enough to tell whether that has changed, and to bring it back."""

    labels: tuple[str, ...] = ()
    origin: Literal["correction", "field", "object"] | None = None
    stamp: str | None = None  # this and the next are a correction's
    drawn: Drawn | None = None
    codes: tuple[str, ...] = ()  # an object's

    @staticmethod
    def of(annotator: Annotator, source: Source, correction: Correction | None) -> "Labelling":
        if correction:
            return Labelling(correction.labels, "correction", correction.stamp, correction.drawn)
        labels, codes = annotator.person_labels(source, None)
        if not labels:
            return Labelling()
        return Labelling(
            tuple(labels), "field" if annotator.field_labels(source) else "object", codes=(*codes,)
        )

    @property
    def correction(self) -> Correction | None:
        is_one = self.labels and self.origin == "correction"
        return Correction(self.labels, self.stamp, self.drawn) if is_one else None

    @property
    def carried(self) -> dict[str, Any] | None:
        """The object that gives a document these labels, if that is where they come from."""
        if self.origin != "object":
            return None
        classes = zip(("primary", "secondary"), self.labels, strict=False)
        return {"status": LABELLED, "codes": self.codes, **dict(classes)}


class Clash(ClassmarkError):
    """A document's label or text is no longer what the reviewer saw."""


def text_digest(fields: SourceFields, source: Source) -> str:
    parts = (*fields.titles([source]), *fields.texts([source]))
    return xxh3_64_hexdigest("\0".join(parts).encode("utf-8", "surrogatepass"))


@dataclass
class Relabelling:
    """One change to one document. Records are read by `reader`, since a reviewer may only write them."""

    write_back: WriteBack
    reader: OpenSearch
    annotator: Annotator
    set_name: str
    hit: Hit
    was_labelled: bool = False
    _uncorrected: Labelling = field(default_factory=Labelling)
    """What it should carry if it has no correction."""
    _outdated: set[str] = field(default_factory=set)
    """Primary classes that it may carry only because of a label that has since been replaced."""

    @staticmethod
    def begin(
        client: OpenSearch,
        catalog: Catalog,
        index: str,
        document_id: str,
        routing: str | None,
        choose: Callable[[str, Description, Hit], Method],
    ) -> "Relabelling":
        """Raises if `client` may not write it. `choose` gives the way to write, from its index and itself."""
        name, hit = _locate(client, index, document_id, routing)
        description = describe_indices(client, name)[name]
        require_whole_documents(client, name, description)
        method = choose(name, description, hit)
        if (annotator := catalog.annotator(name)) is None:
            raise not_attached(name)
        return Relabelling(
            WriteBack(client, name, method), catalog.client, annotator, open_set(client, name), hit
        )

    def read(self) -> tuple[HeldCorrection, Source]:
        """Its record and its source at this moment."""
        held = hold_correction(self.reader, self.set_name, self.hit.id)
        (now,) = read_now(self.write_back.client, self.write_back.index, [self.hit], sources=True)
        if now.seq_no < 0:
            raise self._unwritten("its shard did not answer" if now.error else "it was deleted")
        self.hit = now
        return held, self.annotator.parser()(source_of(now))

    def make(self, wanted: Labelling, seen: Labelling | None = None, digest: str | None = None) -> None:
        """Raises Clash unless its labelling is as `seen`, and its text has the `digest`, where given.

        A change that was made already is no clash, so one whose answer was lost can be sent again.
        """
        for _ in range(_ATTEMPTS):
            held, source = self.read()
            now = Labelling.of(self.annotator, source, held.correction)
            if seen is not None and _is_made(wanted, seen, now):
                now = now if held.correction else seen
            elif seen not in (None, now) or digest not in (None, text_digest(self.annotator.fields, source)):
                if self._outdated:  # an earlier attempt may have written it
                    self._follow_record()
                raise Clash(f'"{self.hit.id}" has changed since it was shown.')
            self.was_labelled, self._uncorrected = bool(now.labels), wanted
            self._outdated.update(self.annotator.meant(now.labels[:1]))
            if held.correction:
                self._outdated.update(self._carried(source))
            if self._attempt(held, source, wanted, now):
                return
        raise self._unwritten("it keeps changing")

    def _attempt(self, held: HeldCorrection, source: Source, wanted: Labelling, now: Labelling) -> bool:
        """False if a rival came first."""
        recorded = None
        try:
            if recorded := self._record(held, source, wanted):
                self._follow_record(must_write=not wanted.correction)
        except Exception:  # a change that could not be made whole is taken back, if the cluster still answers
            with suppress(ClassmarkError, TransportError):
                self._uncorrected = now
                held, source = self.read()
                if held == recorded:
                    self._record(held, source, now)
                self._follow_record(must_write=held == recorded and not now.correction)
            raise
        return recorded is not None

    def take_back(self, stamp: str | None, seen: Labelling) -> None:
        """Undo the save with this stamp if it got as far as the record. `conclude` then mends the rest."""
        held, source = self.read()
        if stamp and held.correction and held.correction.stamp == stamp:
            self.make(seen, Labelling.of(self.annotator, source, held.correction))

    def conclude(self, *, wait: bool) -> Stored:
        """With `wait`, mend what a gateway may write before it learns of the change."""
        if wait:
            wait_for_gateways()
        stored = self._follow_record()
        refresh(self.write_back.client, self.write_back.index)
        return stored

    def _record(self, held: HeldCorrection, source: Source, wanted: Labelling) -> HeldCorrection | None:
        """None if a rival came first."""
        if held.correction and not wanted.correction:
            withdrawn = self._object(source, None)
            if not (is_current(source, withdrawn) or self._write(withdrawn)):
                return None
        return replace_correction(self.write_back.client, self.set_name, self.hit.id, held, wanted.correction)

    def _follow_record(self, *, must_write: bool = False) -> Stored:
        for _ in range(_ATTEMPTS):
            held, source = self.read()
            stored = self._object(source, held.correction)
            if must_write or not is_current(source, stored):
                must_write &= not self._write(stored)
            elif hold_correction(self.reader, self.set_name, self.hit.id) == held:
                return stored
        raise self._unwritten("it keeps changing")

    def _write(self, stored: Stored) -> bool:
        """False if the document has changed since it was read."""
        encoded = encode_stored(stored)
        (outcome,) = self.write_back.write([Stale(self.hit, encoded, splice(source_of(self.hit), encoded))])
        if outcome.error and outcome.status != CONFLICT:
            raise self._unwritten(outcome.reason)
        return outcome.status != CONFLICT

    def _object(self, source: Source, correction: Correction | None) -> Stored:
        if self._outdated.issuperset(self._carried(source)):
            source = {**source, FIELD: self._uncorrected.carried}
        corrections = {self.hit.id: correction.labels} if correction else {}
        (stored,) = replace(self.annotator, corrections=corrections).annotate([source], [self.hit.id])
        if correction:
            self._outdated.add(stored.primary or "")
        return stored

    def _carried(self, source: Source) -> Sequence[str]:
        """The primary class of the labelled object that it carries, if any."""
        return self.annotator.person_labels({FIELD: source.get(FIELD)}, None)[0][:1]

    def _unwritten(self, reason: str) -> ClassmarkError:
        return ClassmarkError(f'"{self.hit.id}" could not be written: {reason}. Try again.')


def correct(
    client: OpenSearch,
    index: str,
    document_id: str,
    labels: str | Sequence[str],
    *,
    routing: str | None = None,
    raise_versions: bool = False,
    wait: bool = True,
    catalog: Catalog | None = None,
) -> Stored:
    """Give a document a person's labels, primary first, and return its new object. No labels undoes that.

    No prediction replaces them, even if the document is sent again. With `wait`, every gateway knows them by
    the time this returns. A `catalog` lends its bindings and models; all writes are made with `client`.
    """

    def choose(name: str, description: Description, _: Hit) -> Method:
        return choose_method(name, description, raise_versions=raise_versions)

    with cluster_errors(client):
        change = Relabelling.begin(client, catalog or Catalog(client), index, document_id, routing, choose)
        codes = as_codes([labels] if isinstance(labels, str) else labels, change.annotator.model)
        change.make(Labelling(codes, "correction") if codes else Labelling())
        return change.conclude(wait=wait)


def _is_made(wanted: Labelling, seen: Labelling, now: Labelling) -> bool:
    if wanted.correction:
        return wanted.stamp is not None and now.stamp == wanted.stamp
    return bool(seen.correction) and not now.correction


def _locate(client: OpenSearch, index: str, document_id: str, routing: str | None) -> tuple[str, Hit]:
    refresh(client, index)
    body = {"query": {"ids": {"values": [document_id]}}, "_source": False}
    hits = client.search(index=index, body=body)["hits"]["hits"]
    hits = [hit for hit in hits if routing in (None, hit.get("_routing"))]
    if len(hits) != 1:
        problem = "several documents" if hits else "no document"
        remedy = "Name its index and routing" if hits else "It was deleted, or the id is wrong"
        raise ClassmarkError(f'"{index}" has {problem} with the id "{document_id}". {remedy}.')
    return hits[0]["_index"], Hit(document_id, routing=hits[0].get("_routing"))
