"""An index's one retraining job, and the candidate that it makes. Both are kept in the cluster.

Every change to the record is conditional, so of two who want it at once, one is refused.
"""

import secrets
import time
from collections.abc import Sequence
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import replace
from opensearchpy import AuthorizationException, ConflictError, OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.cluster.store import STORE_INDEX, Record, delete_blob, read_record, replace_record
from classmark.retraining.steps import Step

LAPSE_SECONDS = 15.0
_ATTEMPTS = 5
_CHANGED = "Someone else has changed this job meanwhile. Look at it again."


class Job(msgspec.Struct, frozen=True):
    id: str
    index: str  # the name by which it was started
    replaces: str  # the model that was attached then
    names: dict[str, str]
    merges: dict[str, str]
    labels: int = 0  # that the index had then
    state: Literal["training", "ready", "attaching", "done", "failed"] = "training"
    step: Step = Step()
    run: str = ""  # only the process that was given this may report
    heard: float = 0.0  # when it last did
    candidate: dict[str, Any] | None = None  # an account of it, with its id as "model"
    adopted: dict[str, Any] | None = None
    error: str | None = None

    @property
    def is_running(self) -> bool:
        return self.state in ("training", "attaching")

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "failed")

    def running(self, state: Literal["training", "attaching"]) -> "Job":
        return replace(
            self, state=state, step=Step(), run=secrets.token_hex(8), heard=time.time(), error=None
        )


def may_write_jobs(client: OpenSearch) -> bool:
    """Asks for a delete that can never take place."""
    params = {"if_seq_no": 0, "if_primary_term": 1, "ignore": (404, 409)}
    try:
        client.delete(index=STORE_INDEX, id="retraining:none", params=params)
    except AuthorizationException:
        return False
    return True


class Jobs:
    """Of the index with this uuid, as `client` may read and change them."""

    def __init__(self, client: OpenSearch, uuid: str) -> None:
        self.client, self.uuid, self._key = client, uuid, f"retraining:{uuid}"

    @classmethod
    def among(cls, client: OpenSearch, uuids: Sequence[str]) -> Self:
        """Those of the index that has a job, above all an open one, or else of the first.

        So a job stays in sight when its alias or data stream rolls over.
        """
        every = [cls(client, uuid) for uuid in uuids]
        if len(every) == 1:
            return every[0]
        body, params = {"ids": [it._key for it in every]}, {"_source": "false"}
        records = client.mget(index=STORE_INDEX, body=body, params=params)["docs"]
        held = [it for it, record in zip(every, records, strict=True) if record.get("found")]
        still_open = (it for it in held if (job := it.current()) and not job.has_ended)
        return next(still_open, (held or every)[0])

    @classmethod
    def for_next(cls, client: OpenSearch, uuids: Sequence[str]) -> Self:
        """The same, but a job that has ended is cleared away from any index other than the first.

        That is the newest, which retention deletes last.
        """
        jobs = cls.among(client, uuids)
        if jobs.uuid != uuids[0] and (job := jobs.current()) and job.has_ended:
            jobs.discard(job.id)
            return cls(client, uuids[0])
        return jobs

    def candidate_name(self, job: Job) -> str:
        return f"candidate:{self.uuid}:{job.id}"

    def current(self) -> Job | None:
        return self._read()[0]

    def begin(
        self, index: str, model: str, names: dict[str, str], merges: dict[str, str], labels: int
    ) -> Job:
        """In place of one that is done or has failed."""
        earlier, held = self._read()
        if earlier and earlier.is_running:
            raise ClassmarkError(f'A job is running on "{earlier.index}" already. Wait for it to end.')
        if earlier and earlier.state == "ready":
            raise ClassmarkError("A candidate is waiting. Attach or discard it first.")
        job = self._write(
            held, Job(secrets.token_hex(8), index, model, names, merges, labels).running("training")
        )
        if earlier:
            delete_blob(self.client, self.candidate_name(earlier))
        return job

    def begin_attaching(self, job_id: str) -> Job:
        """Also to go on with an attempt that failed."""
        job, held = self._read()
        if not (job and job.id == job_id and job.candidate and job.state in ("ready", "failed")):
            raise ClassmarkError(_CHANGED)
        return self._write(held, job.running("attaching"))

    def discard(self, job_id: str) -> None:
        """A training process ends when it next reports."""
        for _ in range(_ATTEMPTS):  # a report may come between reading and deleting
            job, held = self._read()
            if not job:
                return None
            if job.id != job_id or job.state == "attaching":
                break
            try:
                self.client.delete(index=STORE_INDEX, id=self._key, params=held.unchanged)
            except ConflictError:
                continue
            return delete_blob(self.client, self.candidate_name(job))
        raise ClassmarkError(_CHANGED)

    def report(self, job: Job) -> bool:
        """Record a run's news. False if the job was discarded, or taken for dead and started again."""
        while True:
            now, held = self._read()
            if not now or now.run != job.run:
                return False
            if replace_record(
                self.client, self._key, held, msgspec.to_builtins(replace(job, heard=time.time()))
            ):
                return True

    def _read(self) -> tuple[Job | None, Record]:
        held = read_record(self.client, self._key)
        job = msgspec.convert(held.values, Job) if held.values else None
        if job and job.is_running and time.time() > job.heard + LAPSE_SECONDS:
            cause = "as when its gateway is stopped, or cannot reach the cluster with your credentials"
            job = replace(job, state="failed", error=f"Nothing more has been heard from the job, {cause}.")
        return job, held

    def _write(self, held: Record, job: Job) -> Job:
        if not replace_record(self.client, self._key, held, msgspec.to_builtins(job)):
            raise ClassmarkError(_CHANGED)
        return job
