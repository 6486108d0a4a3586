"""Hides half surrogate pairs while a reply is parsed. The cluster keeps them, and msgspec refuses them.

Text that was cut off in the middle of an emoji has one.
"""

import re
import secrets

from classmark.http.messages import Reply

_MASK = secrets.token_hex(12).encode()
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|u(d[89a-f]..))", re.IGNORECASE)


def masked(reply: Reply) -> Reply:
    content = reply.content()
    if b"\\ud" in content or b"\\uD" in content:
        content = _ESCAPE.sub(lambda escape: _MASK + escape[1] if escape[1] else escape[0], content)
    return reply if content is reply.body else reply.with_body(content)


def unmasked(reply: Reply) -> Reply:
    return reply.with_body(reply.body.replace(_MASK, b"\\u")) if _MASK in reply.body else reply
