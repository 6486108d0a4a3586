"""Whether documents can safely be written back to an index, and by which method."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import accumulate

import msgspec
from opensearchpy import OpenSearch, TransportError

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.sweep import Hit
from classmark.mappings.binding.indices import Description
from classmark.mappings.cluster.connection import details_of, reason_of
from classmark.mappings.cluster.store import get_blob, put_blob

RESEND = "Send them from where they came from, with `classmark ingest` or through the gateway."
_PAST_SECURITY = ("document_missing_exception", "cluster_block_exception")
_UNDER_TEN_SECONDS = re.compile(r"0+\D*|-1|\ds|\d{1,4}ms|\d+(micros|nanos)")
_VERSIONS_CHECKED = 1000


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


class VersionMustRise(ClassmarkError):
    """Only a person can know whether that is safe."""


def gentlest_method(
    client: OpenSearch, reader: OpenSearch, may_raise: bool, index: str, description: Description, hit: Hit
) -> Method:
    """Keep the version where that can be done. Raising it takes consent, and versions that look internal."""
    with suppress(ClassmarkError):
        return choose_method(index, description, raise_versions=False)
    body = {  # this document, and those that were written first
        "query": {"bool": {"must": {"match_all": {}}, "should": {"ids": {"values": [hit.id]}}}},
        "_source": False,
        "version": True,
        "seq_no_primary_term": True,
        "size": _VERSIONS_CHECKED,
        "sort": ["_score", "_seq_no"],
    }
    found = client.search(index=index, body=body, params={"routing": hit.routing or hit.id})["hits"]["hits"]
    if VersionCheck(reader, description).shows_external(msgspec.convert(found, list[Hit])):
        raise ClassmarkError(
            f'"{index}" has external versions, and a document cannot be written back to it without raising '
            "its version, which would make its writer's next write fail. Send labels in a label field."
        )
    if not may_raise:  # small external versions look like the cluster's own
        raise VersionMustRise(
            f'Because of its final pipeline or its index.gc_deletes, a label in "{index}" must raise the '
            "document's version. That is safe unless the programs that write to it set versions themselves."
        )
    return choose_method(index, description, raise_versions=True)
