"""A lock in the cluster that its holder keeps renewing, and that passes on once the renewals stop.

No clocks are compared: whoever wants it watches for a renewal.
"""

import secrets
import threading
import time
from contextlib import suppress
from typing import Self

from opensearchpy import OpenSearch, TransportError

from classmark.engine.errors import ClassmarkError
from classmark.mappings.cluster.store import STORE_INDEX, Record, read_record, replace_record

RENEW_SECONDS = 0.5
LAPSE_SECONDS = 8.0


class Lease:
    """Entering raises ClassmarkError with the message `taken` while another process holds it."""

    def __init__(self, client: OpenSearch, name: str, taken: str) -> None:
        self._client = client
        self._key = f"lease:{name}"
        self._taken = taken
        self._token = secrets.token_hex(8)
        self._renewing = threading.Lock()
        self._left = threading.Event()

    def __enter__(self) -> Self:
        held, deadline = self._read(), time.monotonic() + LAPSE_SECONDS
        while held.values and time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 2)
            if self._read() != held:
                raise ClassmarkError(self._taken)
        self._write(held)
        threading.Thread(target=self._keep, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        with self._renewing, suppress(TransportError):  # it lapses by itself
            if (held := self._read()).values.get("holder") == self._token:
                self._client.delete(index=STORE_INDEX, id=self._key, params=held.unchanged)

    def renew(self) -> None:
        """Raises if the lease has passed on, as it may while this process is stalled."""
        with self._renewing:
            held = self._read()
            if held.values.get("holder") != self._token:
                raise ClassmarkError(self._taken)
            self._write(held)

    def _keep(self) -> None:
        with suppress(ClassmarkError):
            while not self._left.wait(RENEW_SECONDS):
                with suppress(TransportError):
                    self.renew()

    def _read(self) -> Record:
        return read_record(self._client, self._key)

    def _write(self, held: Record) -> None:
        if not replace_record(self._client, self._key, held, {"holder": self._token}):
            raise ClassmarkError(self._taken)
