"""Reading and decompressing request bodies, within a limit for each and a limit for all together."""

import threading
import zlib
from collections.abc import Iterable
from io import BytesIO

from classmark.http.messages import GZIP_OR_ZLIB, Refusal

LARGEST_BODIES_AT_ONCE = 10
_UNCOUNTED = 1 << 16  # searches and single writes go on even while bulks fill the worker
_INFLATE_STEP = 8192  # deflate grows a thousandfold at most, so that a step yields a few megabytes


class Bodies:
    """Counts bytes as they arrive, not as announced, so that a slow client holds only what it sent."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._held: dict[int, int] = {}  # by thread, each of which serves one request at a time

    def read(self, pieces: Iterable[bytes], announced: int) -> bytes:
        """The whole body. Until it is all here, nothing goes to the cluster."""
        if announced > self.limit:
            raise self._too_large()
        body = BytesIO()
        try:
            for piece in pieces:
                self._add(body, piece)
        except TimeoutError:
            raise Refusal(504, "timeout", "The body stopped arriving. Nothing was written.") from None
        except (OSError, EOFError):
            raise Refusal(
                400, "request", "The body is cut off or badly chunked. Nothing was written."
            ) from None
        return body.getvalue()

    def inflate(self, body: bytes) -> bytes | None:
        """A gzip or deflate body's content, or None if it is broken."""
        content, unread = BytesIO(), memoryview(body)
        inflater = zlib.decompressobj(GZIP_OR_ZLIB)
        try:
            while unread:
                if inflater.eof:  # gzip allows several members in a row
                    inflater = zlib.decompressobj(GZIP_OR_ZLIB)
                step = unread[:_INFLATE_STEP]
                self._add(content, inflater.decompress(step))
                unread = unread[len(step) - len(inflater.unused_data) :]
        except zlib.error:
            return None
        return content.getvalue() if inflater.eof else None

    def release(self) -> None:
        """This thread's request is over."""
        self._held.pop(threading.get_ident(), None)

    def _add(self, body: BytesIO, piece: bytes) -> None:
        body.write(piece)
        if body.tell() > self.limit:
            raise self._too_large()
        if body.tell() > _UNCOUNTED:
            thread = threading.get_ident()
            self._held[thread] = self._held.get(thread, 0) + len(piece)
            if sum(self._held.copy().values()) > LARGEST_BODIES_AT_ONCE * self.limit:
                raise Refusal(503, "busy", "The gateway holds too many large requests. Send this one again.")

    def _too_large(self) -> Refusal:
        reason = (
            f"The body is over {self.limit:,} bytes. Send smaller batches, or raise the gateway's --max-body."
        )
        return Refusal(413, "too_large", reason)
