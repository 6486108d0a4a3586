"""The Model view: retraining, renaming and merging, and attaching or discarding what comes of them."""

from typing import Annotated, Any

import flask
from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest
from classmark.console.cards import card
from classmark.engine.errors import ClassmarkError
from classmark.http.context import current
from classmark.http.messages import Refusal
from classmark.ingest.labelled import DEFAULT_LABEL_FIELDS
from classmark.mappings.binding.attach import another_model
from classmark.mappings.binding.binding import not_attached
from classmark.mappings.cluster.connection import ClusterError, cluster_errors
from classmark.mappings.cluster.paging import any_of_ids
from classmark.mappings.document.layout import STATUS
from classmark.mappings.document.stored import LABELLED
from classmark.model.retraining.renaming import RULES_ALONE, revised_taxonomy
from classmark.retraining.job import Job, Jobs
from classmark.retraining.supervision import Supervision

ByCode = Annotated[dict[str, Annotated[str, Meta(max_length=256)]], Meta(max_length=2000)]


class Retraining(ViewRequest):
    model: str  # the one that the caller saw
    names: ByCode = {}  # noqa: RUF012
    merges: ByCode = {}  # noqa: RUF012


class OfJob(ViewRequest):
    job: str


def _jobs(access: IndexAccess) -> Jobs:
    """Those of the index that is written to, so that all its names lead to the same job."""
    index = current()[0].catalog.write_index(access.index)
    if not (index and index.uuid):
        raise not_attached(access.index)
    return Jobs(access.client, index.uuid)


def overview(access: IndexAccess, _: ViewRequest) -> Reply:
    """`may_retrain` is false for a caller who may not even read the job."""
    labelled, bound = {"term": {STATUS: LABELLED}}, access.binding.fields.label
    in_field = [{"exists": {"field": name}} for name in ([bound] if bound else DEFAULT_LABEL_FIELDS)]
    counts = {
        "filters": {"filters": {"stored": labelled, "any": {"bool": {"should": [labelled, *in_field]}}}}
    }
    found = access.search({"size": 0, "aggs": {"labels": counts}})["aggregations"]["labels"]["buckets"]
    model = access.model
    about = {
        "labelled": found["stored"]["doc_count"],
        "in_field": found["any"]["doc_count"] - found["stored"]["doc_count"],
        "learned_from": len(model.recipe.labelled) if model.recipe and model.recipe.knows_labelled else None,
        "learned": model.classifier.taxonomy.classes if model.rules and model.classifier else None,
        "obstacle": None if model.classifier else RULES_ALONE,
    }
    try:
        with cluster_errors(access.client):
            return {**about, **progress(access, _), "may_retrain": True}
    except ClusterError as error:
        if error.status != 403:
            raise
        return {**about, "job": None, "may_retrain": False}


def progress(access: IndexAccess, _: ViewRequest) -> Reply:
    return _shown(access, _jobs(access).current())


def _shown(access: IndexAccess, job: Job | None) -> Reply:
    """The documents that a job's examples name are read as this caller, who may be allowed only some."""
    training = job.candidate["training"] if job and job.candidate and job.state == "ready" else None
    ids = training["example_ids"] if training else []
    hits = access.search({"query": any_of_ids(ids), "size": len(ids)})["hits"]["hits"] if ids else []
    return {"job": job, "attached": access.model.id, "cards": [card(it, access.fields_of(it)) for it in hits]}


def retrain(access: IndexAccess, asked: Retraining) -> Reply:
    if asked.model != access.model.id:
        raise another_model(access.index)
    revised = revised_taxonomy(access.model, asked.names, asked.merges)
    if asked.names and access.model.classifier and revised == access.model.classifier.taxonomy:
        raise ClassmarkError("The classes have those names already.")
    jobs = _jobs(access)
    return _start(access, jobs, jobs.begin(access.index, asked.model, asked.names, asked.merges))


def adopt(access: IndexAccess, asked: OfJob) -> Reply:
    jobs = _jobs(access)
    return _start(access, jobs, jobs.begin_attaching(asked.job))


def discard(access: IndexAccess, asked: OfJob) -> Reply:
    _jobs(access).discard(asked.job)
    return _shown(access, None)


def _start(access: IndexAccess, jobs: Jobs, job: Job) -> Reply:
    """The caller's headers stay in this worker's memory until the job ends."""
    gateway, call = current()
    caller = gateway.caller(call)

    def send(*request: Any) -> tuple[int, bytes | str]:
        try:
            return caller.send(*request)
        except Refusal as lost:
            return lost.status, lost.reply().body

    Supervision(job, jobs.uuid, send, flask.request.host_url.rstrip("/")).start()
    return _shown(access, job)


CALLS: Calls = {
    "model": (ViewRequest, overview),
    "job": (ViewRequest, progress),
    "retrain": (Retraining, retrain),
    "adopt": (OfJob, adopt),
    "discard": (OfJob, discard),
}
