"""Bulk requests. Items are never added, dropped or reordered: shippers match replies by position."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from tempfile import SpooledTemporaryFile

import msgspec
from msgspec.structs import replace

from classmark.http.context import Gateway
from classmark.http.messages import Call, Refusal, Relayed, Reply
from classmark.ingest.annotate.rewriter import LabelsUnavailable
from classmark.ingest.bulk.body import BATCH_BYTES, Condition, UnreadableBulk, Write, join_bulk, read_bulk
from classmark.ingest.bulk.outcomes import BUSY, BulkReply, Outcome, item_of
from classmark.ingest.sender import Sender, outwait
from classmark.mappings.cluster.connection import reason_of
from classmark.mappings.cluster.filter_path import filter_reply, hides_outcomes

# Our objects can multiply the size of a body. Past this, it waits in a nameless file.
IN_MEMORY_BYTES = 4 << 20


@dataclass(frozen=True)
class _Part:
    """A run of a request's writes, annotated, that fits in one request to the cluster."""

    first: int
    body: SpooledTemporaryFile[bytes] = field(default_factory=partial(SpooledTemporaryFile, IN_MEMORY_BYTES))
    conditions: list[Condition | None] = field(default_factory=list)


def write_bulk(gateway: Gateway, call: Call) -> Reply:
    content = gateway.content(call)
    try:
        if content and call.is_json and not call.is_signed:
            return _Bulk(gateway, call, content).send()
    except UnreadableBulk:
        pass
    return _relay(gateway, call)


def _relay(gateway: Gateway, call: Call) -> Reply:
    """Send a bulk that cannot be taken apart. What meets the block of `reorganize` the writer must repeat."""
    reply = gateway.send(call)
    content = reply.content() if reply.status == 200 else b""
    if b"cluster_block_exception" not in content or (answer := BulkReply.parse(content)) is None:
        return reply
    outcomes = list(map(Outcome.of_item, answer.items))
    over = set(outwait(gateway.annotation(call), outcomes))
    for at, outcome in enumerate(outcomes):
        if at in over or outcome.reply is None:
            item = re.sub(rb'("status" ?: ?)403', rb"\g<1>%d" % BUSY, bytes(answer.items[at]), count=1)
            answer.items[at] = msgspec.Raw(item)
    return reply.with_body(answer.encode())


class _Bulk:
    def __init__(self, gateway: Gateway, call: Call, content: bytes) -> None:
        self._gateway = gateway
        self._call = call
        self._content = content
        self._annotation = gateway.annotation(call)

    def send(self) -> Reply:
        # Reading it all first also finds, before any write, a line that the cluster will refuse.
        held = list(self._batches()) if len(self._content) <= BATCH_BYTES else None
        self._annotation.begin(held or self._batches())
        if not self._annotation.meets_attached_index:
            return self._gateway.account(self._annotation, self._gateway.send(self._call))
        return self._gateway.account(self._annotation, self._send(self._parts(iter(held or self._batches()))))

    def _send(self, parts: Iterator[tuple[_Part, bool]]) -> Reply:
        call, (part, is_last) = self._call, next(parts)
        if is_last and (not hides_outcomes(call.params.get("filter_path", "")) or not call.wants_json):
            return self._send_part(call, part)
        call = call.without_param("filter_path")
        if is_last:
            return _filtered(self._send_part(call, part), self._call)
        # The replies are to be joined, so they must be JSON.
        as_json = {**call.headers, "accept": call.headers["content-type"]}
        call = replace(call.without_param("format"), headers=as_json)
        reply = self._send_part(call, part)
        if joined := BulkReply.parse(reply.content(), len(part.conditions)):
            self._send_rest(call, parts, joined)
            reply = reply.with_body(joined.encode())
        return _filtered(reply, self._call)

    def _send_rest(self, call: Call, parts: Iterator[tuple[_Part, bool]], joined: BulkReply) -> None:
        """Earlier parts are written by now, so a failure becomes that of each item not yet taken."""
        try:
            for part, _ in parts:
                reply = self._send_part(call, part)
                if (taken := BulkReply.parse(reply.content(), len(part.conditions))) is None:
                    raise Relayed(reply)
                joined.extend(taken)
        except (Refusal, Relayed) as error:
            joined.extend(BulkReply.failing(self._writes(len(joined.items)), _as_outcome(error)))

    def _parts(self, batches: Iterator[list[Write]]) -> Iterator[tuple[_Part, bool]]:
        """Each part, and whether it is the last. There is one, unless our objects take it past the limit."""
        part, is_unreadable = _Part(0), not self._call.wants_json
        try:
            for writes in batches:
                for write in writes if is_unreadable else ():
                    write.is_versioned = True  # we could not tell that a condition had failed
                self._annotation.annotate(writes)
                annotated = join_bulk(writes)
                if part.conditions and part.body.tell() + len(annotated) > self._gateway.bodies.limit:
                    yield part, False
                    part = _Part(part.first + len(part.conditions))
                part.body.write(annotated)
                part.conditions.extend([write.condition for write in writes])
                writes.clear()  # quicker now than after the cluster's work has emptied the processor's cache
        except LabelsUnavailable as error:
            raise Refusal(error.status or 503, "labels_unavailable", str(error)) from None
        except OSError as error:
            raise Refusal(503, "busy", f"The gateway cannot hold a large body in TMPDIR: {error}") from None
        yield part, True

    def _send_part(self, call: Call, part: _Part) -> Reply:
        count = len(part.conditions)
        with closing(part.body):
            reply = self._gateway.send(call.with_body(part.body))
        if reply.status == 413:
            self._annotation.note_fault("rejected", "With our field the body is too large: lower --max-body.")
            return self._gateway.send(call.with_body(join_bulk(list(self._writes(part.first, count)))))
        content = reply.content() if reply.status == 200 else b""
        if b'"error"' not in content or (answer := BulkReply.parse(content, count)) is None:
            return reply
        # The writes that failed, and the later ones to their documents.
        concerned, failed = {}, set()
        for at, write in enumerate(self._writes(part.first, count)):
            outcome = Outcome.of_item(answer.items[at])
            if outcome.error or (write.id and write.id in failed):
                concerned[at] = write, part.conditions[at], outcome
                failed.add(write.id)
        if not concerned:
            return reply
        writes, conditions, outcomes = zip(*concerned.values(), strict=True)
        sender = Sender(self._annotation, partial(self._resend, call))
        final = sender.settle(writes, conditions, outcomes)
        if all(new is old for new, old in zip(final, outcomes, strict=True)):
            return reply
        for at, write, outcome in zip(concerned, writes, final, strict=True):
            answer.items[at] = item_of(write, outcome)
        answer.note_errors(any(outcome.error for outcome in final))
        return reply.with_json(answer.encode(), call)

    def _resend(self, call: Call, writes: list[Write]) -> list[Outcome]:
        try:
            reply = self._gateway.send(call.with_body(join_bulk(writes)))
            if (answer := BulkReply.parse(reply.content(), len(writes))) is None:
                raise Relayed(reply)
        except (Refusal, Relayed) as error:  # the first reply's 4xx would tell a shipper to drop these
            return [_as_outcome(error)] * len(writes)
        return list(map(Outcome.of_item, answer.items))

    def _batches(self) -> Iterator[list[Write]]:
        (*index, _), params = self._call.segments, self._call.params
        return read_bulk(self._content, "".join(index), params.get("routing"), params.get("pipeline"))

    def _writes(self, first: int, count: int | None = None) -> Iterator[Write]:
        """Read again when needed, which is rare, so that a large request is not held twice."""
        return islice(chain.from_iterable(self._batches()), first, None if count is None else first + count)


def _filtered(reply: Reply, asked: Call) -> Reply:
    """The reply as the cluster would have given it with the `filter_path` that was held back."""
    if reply.status != 200 or "filter_path" not in asked.params:
        return reply
    try:
        return reply.with_json(filter_reply(reply.content(), asked.params["filter_path"]), asked)
    except (ValueError, RecursionError):  # a returned source that is not strict JSON; the writes are done
        return reply


def _as_outcome(error: Refusal | Relayed) -> Outcome:
    if isinstance(error, Refusal):
        return Outcome(error.status, error.error)
    try:
        reason = reason_of(error.reply.json()["error"])
    except (KeyError, TypeError, ValueError):
        reason = f"The cluster answered with HTTP {error.reply.status}."
    return Outcome.ours(error.reply.status if error.reply.status >= 400 else 502, "cluster", reason)
