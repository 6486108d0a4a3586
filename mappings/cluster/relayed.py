"""A client that holds no socket and no credentials: someone else sends its requests."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from opensearchpy import Connection, OpenSearch

Send = Callable[[str, str, dict[str, str], bytes], tuple[int, bytes | str]]
"""As `Caller.send`."""


class _Relayed(Connection):
    def __init__(self, send: Send, address: str, **options: Any) -> None:
        super().__init__(**options)
        self._send, self.host = send, address

    def perform_request(
        self,
        method: str,
        url: str,
        params: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        timeout: float | None = None,
        ignore: Collection[int] = (),
        headers: Mapping[str, str] | None = None,
    ) -> tuple[int, dict[str, str], str]:
        status, content = self._send(method, url, dict(params or {}), body or b"")
        text = content if isinstance(content, str) else content.decode(errors="replace")
        if status >= 300 and status not in ignore:
            self._raise_error(status, text, "application/json")
        return status, {"content-type": "application/json"}, text


def client_through(send: Send, address: str) -> OpenSearch:
    """Error messages call the cluster by `address`."""
    return OpenSearch(connection_class=_Relayed, send=send, address=address, max_retries=0)
