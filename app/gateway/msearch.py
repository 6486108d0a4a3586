"""The lines of an `_msearch`, and its responses."""

from collections.abc import Callable, Sequence

import msgspec

from classmark.http.messages import Call, Reply
from classmark.retrieval.query.requests import raw_members

Pair = tuple[bytes, bytes]


def pairs_of(content: bytes) -> list[Pair]:
    """Each search's header and body. There are none if only the cluster can say what the lines mean."""
    *lines, rest = content.split(b"\n")
    if rest or len(lines) % 2 or not lines or not lines[0].strip():
        return []
    return list(zip(lines[::2], lines[1::2], strict=True))


def options_of(head: bytes) -> dict[str, str] | None:
    """A header as URL parameters, or None if it is not understood."""
    try:
        options = msgspec.json.decode(head.strip() or b"{}", type=dict[str, str | bool | int | list[str]])
    except msgspec.DecodeError:
        return None
    return {
        name: ",".join(value)
        if isinstance(value, list)
        else value
        if isinstance(value, str)
        else str(value).lower()
        for name, value in options.items()
    }


def joined(pairs: Sequence[Pair]) -> bytes:
    return b"".join([b"%s\n%s\n" % pair for pair in pairs])


def responses_of(reply: Reply) -> list[msgspec.Raw]:
    return msgspec.json.decode(raw_members(reply.content())["responses"], type=list[msgspec.Raw])


def completed(
    send: Callable[[Call], Reply],
    call: Call,
    pairs: Sequence[Pair],
    reply: Reply,
    settled: list[bytes | None],
) -> Reply:
    """The reply with the `settled` responses. Where there is none, that search of `pairs` is sent again."""
    if again := [pair for pair, one in zip(pairs, settled, strict=True) if one is None]:
        second = send(call.with_body(joined(again)))
        if second.status != 200:
            return second
    later = iter(responses_of(second) if again else ())
    responses = [next(later) if one is None else msgspec.Raw(one) for one in settled]
    return reply.with_body(msgspec.json.encode({**raw_members(reply.content()), "responses": responses}))
