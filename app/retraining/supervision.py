"""Runs a job in a child process, so that a gateway's worker loads no training library and keeps its GIL.

The child is given no credentials. It hands each request to the worker, which sends it as the job's caller.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from msgspec.structs import replace

from classmark.engine.errors import ClassmarkError
from classmark.mappings.cluster.connection import address_of, cluster_errors
from classmark.mappings.cluster.relayed import Send, client_through
from classmark.mappings.cluster.store import delete_blob, put_blob
from classmark.retraining.job import LAPSE_SECONDS, Job, Jobs

REPORT_SECONDS = 0.5
_CHILD = "classmark.retraining.work"
_SECRETS = ("CLASSMARK_", "AWS_")  # the gateway's own credentials are in such variables


class Supervision:
    def __init__(self, job: Job, uuid: str, send: Send, address: str, folder: Path | None) -> None:
        """`send` must outlast the request that starts the job, and answer a lost cluster with a status.

        Jobs that have the same `folder`, as a gateway's have, take turns at training.
        """
        self._job, self._send, self._folder = job, send, folder
        self._jobs = Jobs(client_through(send, address), uuid)
        self._ended = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        """A new interpreter, since a fork would inherit the locks of the worker's other threads."""
        ours, theirs = Pipe()
        command = [sys.executable, "-P", "-m", _CHILD, str(theirs.fileno())]
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_SECRETS)}
        try:
            with theirs:
                child = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], env=environment
                )
        except OSError as error:
            self._end(self._failed(f"Its process could not be started: {error.strerror}."))
            return
        reporting = threading.Thread(target=self._keep_reporting, args=[child], daemon=True)
        reporting.start()
        with child, ours:  # the child ends once our end is closed
            try:
                ended = self._serve(ours)
            except (EOFError, OSError):
                ended = self._failed(
                    f"Its process ended with status {child.wait()}. The gateway's log may have the cause, "
                    "or its machine may have run out of memory."
                )
            except ClassmarkError as error:
                ended = self._failed(str(error))
            finally:
                self._ended.set()
        reporting.join()
        self._end(ended)

    def _serve(self, child: Connection) -> Job:
        """Returns the job as it has ended."""
        client = self._jobs.client
        child.send((self._job, self._jobs.candidate_name(self._job), address_of(client), self._folder))
        while True:
            match child.recv():
                case "request", request:
                    child.send(self._send(*request))
                case "step", step:
                    self._job = replace(self._job, step=step)
                case "trained", candidate, model:
                    put_blob(client, self._jobs.candidate_name(self._job), model)
                    return replace(self._job, state="ready", candidate=candidate)
                case "adopted", adopted:
                    return replace(self._job, state="done", adopted=adopted)
                case "failed", error:
                    return self._failed(error)

    def _failed(self, error: str) -> Job:
        return replace(self._job, state="failed", error=error)

    def _keep_reporting(self, child: "subprocess.Popen[bytes]") -> None:
        while not self._ended.wait(REPORT_SECONDS):
            with suppress(ClassmarkError), cluster_errors(self._jobs.client):  # a brief outage ends no job
                if not self._jobs.report(self._job):
                    child.kill()
                    return

    def _end(self, job: Job) -> None:
        """If the cluster cannot be told in time, the job lapses."""
        for _ in range(round(LAPSE_SECONDS / REPORT_SECONDS)):
            with suppress(ClassmarkError), cluster_errors(self._jobs.client):
                self._jobs.report(job)
                now = self._jobs.current()
                if not now or now.id != job.id or now.state == "done":
                    delete_blob(self._jobs.client, self._jobs.candidate_name(job))
                return
            time.sleep(REPORT_SECONDS)
