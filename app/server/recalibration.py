"""Calibrates an index again once it has changed enough. One of any number of gateways does the work.

A worker only counts the changes. It calibrates in a child process, which runs this file: on a thread, the
work would hold the GIL against searches, and leave scipy in memory.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from typing import Any

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.indices import Index, find_indices
from classmark.mappings.cluster.access import Access
from classmark.mappings.cluster.connection import cluster_errors, connect
from classmark.mappings.cluster.store import read_record, replace_record
from classmark.retrieval.routing.filter_counts import GROWTH_SECONDS, Asker, FilterCounts
from classmark.retrieval.routing.state import RoutingState, get_log, get_searches

DUE = 0.1  # of the documents written since the last calibration
_REST = 5  # times as long as that calibration took
_RETRY_SECONDS = 600
_CHECK_SECONDS = 10


class Recalibration:
    def __init__(self, client: OpenSearch, access: Access, log: logging.Logger) -> None:
        self._client, self._access, self._log = client, access, log
        self._working = threading.Lock()
        self._not_before: dict[str | None, float] = {}
        self._checked: dict[str | None, float] = {}

    def notice(self, index: Index, state: RoutingState, changed: float) -> None:
        """Start in the background if calibration is due. Searches go on with the old table meanwhile.

        A caller may see only some documents, so their `changed` can hasten our own count and decides nothing.
        """
        now, seems_due = time.monotonic(), _is_due(index, state, changed)
        checked = self._checked.setdefault(state.table, now - GROWTH_SECONDS)
        if (
            now >= checked + (GROWTH_SECONDS if seems_due else _CHECK_SECONDS)
            and now >= self._not_before.get(state.table, 0)
            and time.time() >= state.calibrated_at + _REST * state.seconds
            and self._working.acquire(blocking=False)
        ):
            self._checked[state.table] = now
            try:
                threading.Thread(target=self._work, args=(index.name, state, seems_due), daemon=True).start()
            except RuntimeError:  # the system has no thread to spare just now
                self._working.release()

    def _work(self, name: str, state: RoutingState, seems_due: bool) -> None:
        try:
            with cluster_errors(self._client):
                (index,) = find_indices(self._client, name)
                current = index.binding and RoutingState.of(index.binding).table
                if not current or current != state.table:
                    return
                changed = (
                    FilterCounts().growth(Asker(self._ask, None), index, state.census, current, ()).changed
                )
                if seems_due := _is_due(index, state, changed):
                    self._calibrate(index, state, current)
        except Exception as error:
            if seems_due:
                self._not_before[state.table] = time.monotonic() + _RETRY_SECONDS
                self._log.warning(
                    "Cannot calibrate %r again: %s Run `classmark calibrate` on it.", name, error
                )
        finally:
            self._working.release()

    def _calibrate(self, index: Index, state: RoutingState, table: str) -> None:
        self._not_before[table] = time.monotonic() + _RETRY_SECONDS
        if self._takes_turn(index, state):
            _calibrate_in_child(self._access, index, state)
            self._log.info("Calibrated %r again, as it had changed.", index.name)

    def _ask(self, index: str, body: dict[str, Any]) -> Any:
        return self._client.search(index=index, body=body)

    def _takes_turn(self, index: Index, state: RoutingState) -> bool:
        """Whether this process is the one to do it. After a failure, all gateways wait out the turn."""
        key = f"routing-lease:{index.uuid}"
        held = read_record(self._client, key)
        if held.values.get("table") == state.table and held.values["until"] > time.time():
            return False
        turn = {"table": state.table, "until": time.time() + _RETRY_SECONDS + _REST * state.seconds}
        return replace_record(self._client, key, held, turn)


def _is_due(index: Index, state: RoutingState, changed: float) -> bool:
    return changed >= DUE or state.census.uuid != index.uuid  # a copy may be sorted now


def _calibrate_in_child(access: Access, index: Index, state: RoutingState) -> None:
    """A new interpreter, since a fork would inherit the locks of the worker's other threads.

    Its input carries the credentials, and then stays open for as long as this process lives.
    """
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as child:
        assert child.stdin and child.stdout
        pickle.dump((access, index, state), child.stdin)
        child.stdin.flush()
        said = child.stdout.read().decode(errors="replace").strip()
        if status := child.wait():
            cause = said.rpartition("\n")[2] if status == 1 else ""
            raise ClassmarkError(cause or f"Its process ended with status {status}.")


def _child() -> None:
    def end_with_worker() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    access, index, state = pickle.load(sys.stdin.buffer)
    threading.Thread(target=end_with_worker, daemon=True).start()
    from classmark.retrieval.calibration.calibrate import calibrate_index

    try:
        with connect(access) as client, cluster_errors(client):
            calibrate_index(
                client, index, state, get_log(client, state.table), get_searches(client, state.table)
            )
    except ClassmarkError as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    _child()
