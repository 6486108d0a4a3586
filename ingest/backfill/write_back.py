"""Giving a stored document a new object, without harming it or the writers that own it.

An update raises the version, so a writer with external versions would lose its next write, and an index does
not reveal how its writers version. So a document is written back whole at the version it has, which still
conflicts with any newer write, just after a real-time check that it has not changed since it was read.
"""

from dataclasses import dataclass, replace

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.methods import RESEND, Method, VersionCheck
from classmark.ingest.backfill.sweep import Hit, read_now
from classmark.ingest.bulk.batches import bulk_item, send, send_once, until_accepted
from classmark.ingest.bulk.outcomes import CONFLICT, Outcome
from classmark.ingest.bulk.splice import append, splice
from classmark.mappings.binding.corrections import find_corrections
from classmark.mappings.document.layout import FIELD
from classmark.mappings.document.stored import Annotator, encode_stored, is_current

ATTEMPTS = 5
CREATED = 201
_EXTERNAL = (
    '"{}" has external versions, and the cluster has no safe way to write to such documents while a writer '
    "may change one without raising its version, as external_gte allows. If yours always raise it, or are "
    "paused, add --keep-versions. If none sets versions any more, add --raise-versions."
)


@dataclass(frozen=True)
class Stale:
    """A document, the object it should have, and its source with that object."""

    hit: Hit
    stored: bytes
    source: bytes


@dataclass(frozen=True)
class Rewritten:
    """`failures` gives the reason by id. `contended` documents changed under every attempt."""

    written: int
    contended: int
    failures: dict[str, str]


def source_of(hit: Hit) -> bytes:
    if not hit.source:
        raise ClassmarkError(f'The cluster gave no _source for the document "{hit.id}". {RESEND}')
    return bytes(hit.source)


def find_stale(annotator: Annotator, hits: list[Hit]) -> list[Stale]:
    parse = annotator.parser()
    raws = [source_of(hit) for hit in hits]
    sources = [parse(raw) for raw in raws]
    stale = []
    for hit, raw, source, wanted in zip(
        hits, raws, sources, annotator.annotate(sources, [hit.id for hit in hits]), strict=True
    ):
        if not is_current(source, wanted):
            stored = encode_stored(wanted)
            stale.append(Stale(hit, stored, (splice if FIELD in source else append)(raw, stored)))
    return stale


@dataclass(frozen=True)
class WriteBack:
    client: OpenSearch
    index: str
    method: Method
    version_check: VersionCheck | None = None
    """Stops a write at the same version where versions are seen to be external."""

    def bring_up_to_date(self, annotator: Annotator, hits: list[Hit], set_name: str | None) -> Rewritten:
        """Write the stale among these documents. One that has changed meanwhile is read and judged again."""
        written, failures = 0, {}
        for _ in range(ATTEMPTS):
            stale, changed = self._stale(annotator, hits, set_name), []
            if stale and self.version_check and self.version_check.shows_external(hits):
                raise ClassmarkError(_EXTERNAL.format(self.index))
            for document, outcome in zip(stale, self.write(stale), strict=True):
                if outcome.status == CONFLICT:
                    changed.append(document.hit)
                elif outcome.error:
                    failures[document.hit.id] = outcome.reason
                else:
                    written += 1
            now = read_now(self.client, self.index, changed, sources=True)
            failures |= {hit.id: Outcome(503, hit.error).reason for hit in now if hit.error}
            if not (hits := [hit for hit in now if hit.seq_no >= 0]):
                break
        return Rewritten(written, len(hits), failures)

    def _stale(self, annotator: Annotator, hits: list[Hit], set_name: str | None) -> list[Stale]:
        """By the corrections as they are now, or one that was just withdrawn would be written back for good.

        A document is written after each change of its record, which fails a write that rests on the old one.
        """
        stale = find_stale(annotator, hits)
        if not (stale and set_name):
            return stale
        ids = [it.hit.id for it in stale]
        now = {key: list(it.labels) for key, it in find_corrections(self.client, set_name, ids).items()}
        if all(list(annotator.corrections.get(it, ())) == now.get(it, []) for it in ids):
            return stale
        return find_stale(replace(annotator, corrections=now), [it.hit for it in stale])

    def write(self, stale: list[Stale]) -> list[Outcome]:
        """An outcome for each document, with the status CONFLICT if it is no longer as it was read."""
        attempt = self._write_at_same_version if self.method is Method.KEEP_VERSION else self._write_if_same
        outcomes = until_accepted(stale, attempt)
        for outcome in outcomes:
            if outcome.error and outcome.error.get("type") == "cluster_block_exception":
                raise ClassmarkError(f"{outcome.reason} Lift the block on writes, and try again.")
        return outcomes

    def _write_if_same(self, stale: list[Stale]) -> list[Outcome]:
        items = []
        for document in stale:
            hit = document.hit
            details = _address(hit) | {"if_seq_no": hit.seq_no, "if_primary_term": hit.primary_term}
            if self.method is Method.UPDATE:
                update = b'{"detect_noop":false,"doc":%b}' % append(b"{}", document.stored)
                items.append(bulk_item("update", details, update))
            else:
                items.append(bulk_item("index", details, document.source))
        outcomes = send_once(self.client, self.index, items, pipeline="_none")
        return [Outcome(CONFLICT) if outcome.status == 404 else outcome for outcome in outcomes]

    def _write_at_same_version(self, stale: list[Stale]) -> list[Outcome]:
        # A search sees the last refresh. A version would not show that since then the document was deleted
        # and forgotten, or written again at the same version.
        now = read_now(self.client, self.index, [document.hit for document in stale], sources=False)
        unchanged = [one.seq_no == document.hit.seq_no for one, document in zip(now, stale, strict=True)]
        writing = [document for document, is_unchanged in zip(stale, unchanged, strict=True) if is_unchanged]
        items = [at_same_version("index", document.hit, document.source) for document in writing]
        outcomes = send_once(self.client, self.index, items, pipeline="_none")
        # To have created a document is to have undone a delete at the same version.
        undoing = [
            bulk_item(
                "delete", _address(one.hit) | {"if_seq_no": it.seq_no, "if_primary_term": it.primary_term}
            )
            for one, it in zip(writing, outcomes, strict=True)
            if it.status == CREATED
        ]
        send(self.client, self.index, undoing)
        sent = (Outcome(CONFLICT) if outcome.status == CREATED else outcome for outcome in outcomes)
        return [next(sent) if is_unchanged else Outcome(CONFLICT) for is_unchanged in unchanged]


def at_same_version(action: str, hit: Hit, source: bytes | None = None) -> bytes:
    return bulk_item(action, _address(hit) | {"version": hit.version, "version_type": "external_gte"}, source)


def _address(hit: Hit) -> dict[str, object]:
    return {"_id": hit.id, "routing": hit.routing}
