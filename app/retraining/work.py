"""The child process of a job. It reaches the cluster, and tells of its progress, through its worker."""

import fcntl
import os
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.cluster.connection import ClusterError, cluster_errors
from classmark.mappings.cluster.relayed import client_through
from classmark.mappings.cluster.store import get_blob
from classmark.model.model import Model
from classmark.retraining.job import Job
from classmark.retraining.steps import Step

_NICENESS = 10  # searches come first
_OUTAGE = "The cluster stopped answering. Check its health, and try again."


class _Worker:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._asking, self._telling = pipe, threading.Lock(), threading.Lock()
        self._replies: SimpleQueue[tuple[int, bytes | str]] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._replies.put(self._pipe.recv())
        os._exit(0)  # whatever this process is doing, nobody waits for it any more

    def tell(self, *message: object) -> None:
        with self._telling:
            self._pipe.send(message)

    def show(self, step: Step) -> None:
        self.tell("step", step)

    def send(self, *request: object) -> tuple[int, bytes | str]:
        with self._asking:
            self.tell("request", request)
            return self._replies.get()


def _take_turn(folder: Path, worker: _Worker) -> None:
    """Several at once could take the gateway's memory. The lock lasts as long as this process."""
    worker.show(Step("Waiting for another index's job"))
    with suppress(OSError):  # a file system may have no locks
        fcntl.flock(os.open(folder / "training.lock", os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX)
    worker.show(Step())


def _work(client: OpenSearch, job: Job, blob: str, worker: _Worker) -> None:
    if job.state == "training":
        from classmark.retraining.candidate import make_candidate

        model, candidate = make_candidate(client, job.index, job.replaces, job.names, job.merges, worker.show)
        worker.tell("trained", msgspec.to_builtins(candidate), model.to_bytes())
        return
    from classmark.retraining.adoption import adopt

    if (data := get_blob(client, blob)) is None:
        raise ClassmarkError("The candidate is gone from the cluster. Discard it, and retrain.")
    adopted = adopt(client, job.index, Model.from_bytes(data), job.replaces, worker.show)
    worker.tell("adopted", msgspec.to_builtins(adopted))


def _main() -> None:
    os.nice(_NICENESS)
    pipe = Connection(int(sys.argv[1]))
    job, blob, address, folder = pipe.recv()
    worker = _Worker(pipe)
    if folder and job.state == "training":
        _take_turn(folder, worker)
    client = client_through(worker.send, address)
    try:
        with cluster_errors(client):
            _work(client, job, blob, worker)
    except ClassmarkError as error:
        # The words for an outage are the gateway's, and would be taken for the cluster's refusal.
        is_outage = isinstance(error, ClusterError) and error.status in (502, 503, 504)
        worker.tell("failed", _OUTAGE if is_outage else str(error))


if __name__ == "__main__":
    _main()
