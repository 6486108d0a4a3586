"""Reading a bulk body as the cluster does: lines end at the byte `\\n`, and `delete` has no source."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any, Literal

import msgspec
from msgspec import UNSET

from classmark.ingest.bulk.splice import Members

BATCH_BYTES = 1 << 20  # fits the processor's cache, and bounds what is held in parsed form
BATCH_WRITES = 2000

Key = tuple[str | None, str | None]  # a document's id and routing
Condition = tuple[int, int]  # the sequence number and primary term that a document must still have
ABSENT: Condition = (-1, 0)
# The cluster's own version for "must not exist". Unlike `create`, it keeps the action in the reply.
_MUST_NOT_EXIST = -4
_IF_ABSENT = b',"version":%d' % _MUST_NOT_EXIST


class Write(msgspec.Struct, gc=False):
    """One operation on a document. `head + source` are its bytes in a bulk body, line ends included."""

    action: str
    index: str
    id: str | None
    routing: str | None
    source: bytes
    head: bytes = b""
    is_versioned: bool = False
    """It has a version or condition of the writer's, and so can take none of ours."""
    pipeline: str | None = None
    """The ingest pipeline that it asks for."""
    condition: Condition | None = None

    @property
    def key(self) -> Key:
        return self.id, self.routing


class UnreadableBulk(Exception):
    """With one action line not understood, nothing tells the lines after it apart."""


class _ActionLine(msgspec.Struct, gc=False):
    index: str | None = msgspec.field(default=None, name="_index")
    id: str | int | None = msgspec.field(default=None, name="_id")
    routing: str | int | None = None
    pipeline: str | None = None
    version: Any = UNSET  # even as null, such a key cannot stand beside ours
    version_type: Any = UNSET
    if_seq_no: Any = UNSET
    if_primary_term: Any = UNSET
    op_type: Any = None


_Action = dict[Literal["index", "create", "update", "delete"], _ActionLine]
_decode_action = msgspec.json.Decoder(_Action).decode
_UNVERSIONED = (UNSET, UNSET, UNSET, UNSET, False)


def read_bulk(
    body: bytes, index: str = "", routing: str | None = None, pipeline: str | None = None
) -> Iterator[list[Write]]:
    """A body's writes in order, a batch at a time. The other arguments are the defaults from the URL."""
    if not body.endswith(b"\n"):
        raise UnreadableBulk
    lines = BytesIO(body)
    batch: list[Write] = []
    room, blanks = BATCH_BYTES, 0
    for head in lines:
        if head.isspace():
            blanks += len(head)
            continue
        try:
            ((action, it),) = _decode_action(head).items()
        except (ValueError, RecursionError):
            raise UnreadableBulk from None
        if blanks:  # they stay, since the cluster's errors count lines
            head, blanks = body[lines.tell() - len(head) - blanks : lines.tell()], 0
        source = b"" if action == "delete" else lines.readline()
        if not source and action != "delete":
            raise UnreadableBulk
        versions = it.version, it.version_type, it.if_seq_no, it.if_primary_term, it.op_type == "create"
        batch.append(
            Write(
                action,
                it.index or index,
                None if it.id is None else str(it.id),
                routing if it.routing is None else str(it.routing),
                source,
                head,
                versions != _UNVERSIONED,
                it.pipeline or pipeline,
            )
        )
        room -= len(head) + len(source)
        if room <= 0 or len(batch) == BATCH_WRITES:
            yield batch
            batch, room = [], BATCH_BYTES
    if batch:
        yield batch


def join_bulk(writes: list[Write]) -> bytes:
    pieces = [b""] * (2 * len(writes))
    pieces[0::2] = [_head_of(write) for write in writes]
    pieces[1::2] = [write.source for write in writes]
    return b"".join(pieces)


def condition_query(condition: Condition) -> str:
    """A condition as the cluster takes it in a URL."""
    if condition == ABSENT:
        return f"version={_MUST_NOT_EXIST}"
    return f"if_seq_no={condition[0]}&if_primary_term={condition[1]}"


def _head_of(write: Write) -> bytes:
    if write.condition is None:
        return write.head
    head = _without_retries(write.head) if write.action == "update" else write.head
    # At the end, so that columns in the cluster's errors still match the writer's line.
    details, between, end = head.rsplit(b"}", 2)
    if write.condition == ABSENT:
        return b"%b%b}%b}%b" % (details, _IF_ABSENT, between, end)
    return b'%b,"if_seq_no":%d,"if_primary_term":%d}%b}%b' % (details, *write.condition, between, end)


def _without_retries(head: bytes) -> bytes:
    """The cluster retries no conditional update. We do that for it."""
    if b"retry_on_conflict" not in head:
        return head
    line = Members(head)
    return line.edited({"update": Members(line.get("update") or b"").edited({"retry_on_conflict": None})})
