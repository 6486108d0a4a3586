"""Giving a stored document a new object, without harming it or the writers that own it.

An update raises the version, so a writer with external versions would lose its next write, and an index does
not reveal how its writers version. So a document is written back whole at the version it has, which still
conflicts with any newer write, just after a real-time check that it has not changed since it was read.
"""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import accumulate

from opensearchpy import OpenSearch, TransportError

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.sweep import Hit, read_now
from classmark.ingest.bulk.batches import bulk_item, send, send_once, until_accepted
from classmark.ingest.bulk.outcomes import CONFLICT, Outcome
from classmark.ingest.bulk.splice import append, splice
from classmark.mappings.binding.corrections import find_corrections
from classmark.mappings.binding.indices import Description
from classmark.mappings.cluster.connection import details_of, reason_of
from classmark.mappings.cluster.store import get_blob, put_blob
from classmark.mappings.document.layout import FIELD
from classmark.mappings.document.stored import Annotator, encode_stored, is_current

RESEND = "Send them from where they came from, with `classmark ingest` or through the gateway."
_PAST_SECURITY = ("document_missing_exception", "cluster_block_exception")

ATTEMPTS = 5
CREATED = 201
_EXTERNAL = (
    '"{}" has external versions, and the cluster has no safe way to write to such documents while a writer '
    "may change one without raising its version, as external_gte allows. If yours always raise it, or are "
    "paused, add --keep-versions. If none sets versions any more, add --raise-versions."
)
_UNDER_TEN_SECONDS = re.compile(r"0+\D*|-1|\ds|\d{1,4}ms|\d+(micros|nanos)")


def require_whole_documents(client: OpenSearch, index: str, description: Description) -> None:
    """Raise unless this client reads every document of the index, and all of each."""
    source, settings = description["mappings"].get("_source", {}), description["settings"]["index"]
    mode = source.get("mode") or settings.get("mapping", {}).get("source", {}).get("mode", "")
    if source.get("enabled") is False or mode.lower() == "disabled":
        problem = "keeps no _source, so writing its documents again would destroy fields"
    elif source.get("includes") or source.get("excludes"):
        problem = "filters its _source, so writing its documents again would destroy fields"
    elif settings.get("disable_sequence_numbers") == "true":
        problem = (
            "keeps no sequence numbers, without which writing its documents again could undo newer writes"
        )
    else:
        return _require_unrestricted_role(client, index)
    raise ClassmarkError(f'"{index}" {problem}. {RESEND}')


def _require_unrestricted_role(client: OpenSearch, index: str) -> None:
    """A role cannot see what is hidden from it. But both products refuse its updates, even of nothing."""
    nothing = f"classmark-{secrets.token_hex(16)}"
    try:
        client.update(index=index, id=nothing, body={"doc": {}}, params={"routing": nothing})
    except TransportError as error:
        details = details_of(error)
        if details.get("type") in _PAST_SECURITY:
            return
        if error.status_code not in (400, 403) and details.get("type") != "security_exception":
            raise
        raise ClassmarkError(
            f'"{index}" refuses updates from this role ({reason_of(details)}), as it does where field- or '
            "document-level security hides something. Writing back what was read would erase that. "
            "Use a role that may update the index and sees all of it."
        ) from None


class VersionCheck:
    """Tells external versions, as far as they show.

    The cluster's own versions rise by one with each write, and each write takes a sequence number. So the
    versions in a shard cannot add up to more than the writes that it has had.
    """

    def __init__(self, client: OpenSearch, description: Description) -> None:
        settings = description["settings"]["index"]
        self.inherited = int(get_blob(client, _inheritance(settings["uuid"])) or 0)
        """Writes that the documents had before `reorganize` copied them here, versions and all."""
        self._shares_numbers = "resize" in settings  # shards that were shrunk into one each counted alone

    def shows_external(self, hits: Sequence[Hit]) -> bool:
        ordered = sorted(hits, key=lambda hit: hit.seq_no)
        versions = [hit.version for hit in ordered]
        needed = versions if self._shares_numbers else accumulate(versions)
        return any(
            writes > hit.seq_no + 1 + self.inherited for writes, hit in zip(needed, ordered, strict=True)
        )


def note_inherited_writes(client: OpenSearch, uuid: str, writes: int) -> None:
    put_blob(client, _inheritance(uuid), b"%d" % writes)


def _inheritance(uuid: str) -> str:
    return f"backfill:{uuid}:inherited"


class Method(Enum):
    KEEP_VERSION = auto()
    REPLACE = auto()  # on condition of the sequence number
    UPDATE = auto()  # likewise, and past a final pipeline, but the cluster writes the source out anew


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


def choose_method(index: str, description: Description, *, raise_versions: bool) -> Method:
    """The safe way to write to this index. Raises if there is none."""
    settings = description["settings"]["index"]
    has_final_pipeline = settings.get("final_pipeline", "_none") != "_none"
    if raise_versions or "data_stream" in description:  # a stream admits no external versions
        return Method.UPDATE if has_final_pipeline else Method.REPLACE
    if has_final_pipeline:
        obstacle = "has a final pipeline, which would process each document a second time"
    elif _UNDER_TEN_SECONDS.fullmatch(settings.get("gc_deletes", "60s")):
        obstacle = "has index.gc_deletes under 10s, too brief to notice a concurrent delete"
    else:
        return Method.KEEP_VERSION
    raise ClassmarkError(
        f'Documents cannot be written back at the same version: "{index}" {obstacle}. '
        "Add --raise-versions, unless its writers use external versions."
    )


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
    correction_set: str | None = None

    def bring_up_to_date(self, annotator: Annotator, hits: list[Hit]) -> Rewritten:
        """Write the stale among these documents. One that has changed meanwhile is read and judged again."""
        written, failures = 0, {}
        for _ in range(ATTEMPTS):
            stale, changed = self._stale(annotator, hits), []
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

    def _stale(self, annotator: Annotator, hits: list[Hit]) -> list[Stale]:
        """By the corrections as they are now, or one that was just withdrawn would be written back for good.

        A record changes before its document, and a write is conditional on the document as it was read.
        """
        stale = find_stale(annotator, hits)
        if not (stale and self.correction_set):
            return stale
        ids = [it.hit.id for it in stale]
        now = {
            key: list(it.labels)
            for key, it in find_corrections(self.client, self.correction_set, ids).items()
        }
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
                items.append(bulk_item("update", details, b'{"doc":%b}' % append(b"{}", document.stored)))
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
