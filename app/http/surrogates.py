"""Hides half surrogate pairs while JSON is parsed. The cluster keeps them, and msgspec refuses them.

Text that was cut off in the middle of an emoji has one.
"""

import re
import secrets
from collections.abc import Callable

from classmark.http.messages import Reply

_MASK = secrets.token_hex(12).encode()
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|u(d[89a-f]..))", re.IGNORECASE)


def _substituted(content: bytes, stand_in: Callable[[bytes], bytes]) -> bytes:
    if b"\\ud" not in content and b"\\uD" not in content:
        return content
    return _ESCAPE.sub(lambda escape: stand_in(escape[1]) if escape[1] else escape[0], content)


def replaced(content: bytes) -> bytes:
    """For good, by the character that stands for an unreadable one."""
    return _substituted(content, lambda _: rb"\ufffd")


def masked(reply: Reply) -> Reply:
    content = _substituted(reply.content(), _MASK.__add__)
    return reply if content is reply.body else reply.with_body(content)


def unmasked(reply: Reply) -> Reply:
    return reply.with_body(reply.body.replace(_MASK, b"\\u")) if _MASK in reply.body else reply
