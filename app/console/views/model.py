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
from classmark.mappings.cluster.paging import any_of_ids
from classmark.mappings.document.layout import STATUS
from classmark.mappings.document.stored import LABELLED
from classmark.model.retraining.renaming import RULES_ALONE, revised_taxonomy
from classmark.retraining.job import Job, Jobs, may_write_jobs
from classmark.retraining.scope import out_of_scope
from classmark.retraining.supervision import Supervision

_MOST_CARDS = 200  # an alias's indices may share ids

ByCode = Annotated[dict[str, Annotated[str, Meta(max_length=256)]], Meta(max_length=2000)]


class Retraining(ViewRequest):
    model: str  # the one that the caller saw
    names: ByCode = {}  # noqa: RUF012
    merges: ByCode = {}  # noqa: RUF012


class OfJob(ViewRequest):
    job: str


def _uuids(access: IndexAccess) -> list[str]:
    newest = sorted(access.attached, key=lambda index: -index.created)
    if not (uuids := [index.uuid for index in newest if index.uuid]):
        raise not_attached(access.index)
    return uuids


def _jobs(access: IndexAccess) -> Jobs:
    return Jobs.among(access.client, _uuids(access))


def _obstacle(access: IndexAccess) -> str | None:
    indices = current()[0].catalog.indices(access.index)
    return out_of_scope(access.index, indices, access.model.id) if access.model.classifier else RULES_ALONE


def _count_labels(access: IndexAccess) -> tuple[int, int]:
    """The documents with a label, and those of them that have it only in a field."""
    labelled, bound = {"term": {STATUS: LABELLED}}, access.binding.fields.label
    in_field = [{"exists": {"field": name}} for name in ([bound] if bound else DEFAULT_LABEL_FIELDS)]
    kinds = {"stored": labelled, "any": {"bool": {"should": [labelled, *in_field]}}}
    found = access.search({"size": 0, "aggs": {"labels": {"filters": {"filters": kinds}}}})
    stored, every = (found["aggregations"]["labels"]["buckets"][kind]["doc_count"] for kind in kinds)
    return every, every - stored


def overview(access: IndexAccess, asked: ViewRequest) -> Reply:
    model, may_retrain = access.model, may_write_jobs(access.client)
    labels, in_field = _count_labels(access)
    recipe = None if model.provenance else model.recipe  # its notes have a count of their own
    return {
        "labels": labels,
        "in_field": in_field,
        "learned_from": len(recipe.labelled) if recipe and recipe.knows_labelled else None,
        "learned": model.classifier.taxonomy.classes if model.rules and model.classifier else None,
        "obstacle": _obstacle(access),
        "may_retrain": may_retrain,
        **(progress(access, asked) if may_retrain else {"job": None}),
    }


def progress(access: IndexAccess, _: ViewRequest) -> Reply:
    return _shown(access, _jobs(access).current())


def _shown(access: IndexAccess, job: Job | None) -> Reply:
    """The documents that a job's examples name are read as this caller, who may be allowed only some."""
    training = job.candidate["training"] if job and job.candidate and job.state == "ready" else None
    ids = [document_id for _, document_id in training["examples"]] if training else []
    search = {"query": any_of_ids(ids), "size": min(len(ids) * len(access.attached), _MOST_CARDS)}
    hits = access.search(search)["hits"]["hits"] if ids else []
    return {"job": job, "attached": access.model.id, "cards": [card(it, access.fields_of(it)) for it in hits]}


def retrain(access: IndexAccess, asked: Retraining) -> Reply:
    if asked.model != access.model.id:
        raise another_model(access.index)
    if obstacle := _obstacle(access):
        raise ClassmarkError(obstacle)
    revised = revised_taxonomy(access.model, asked.names, asked.merges)
    if asked.names and access.model.classifier and revised == access.model.classifier.taxonomy:
        raise ClassmarkError("The classes have those names already.")
    jobs, (labels, _) = Jobs.for_next(access.client, _uuids(access)), _count_labels(access)
    return _start(access, jobs, jobs.begin(access.index, asked.model, asked.names, asked.merges, labels))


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

    address = flask.request.host_url.rstrip("/")
    Supervision(job, jobs.uuid, send, address, gateway.catalog.model_directory).start()
    return _shown(access, job)


CALLS: Calls = {
    "model": (ViewRequest, overview),
    "job": (ViewRequest, progress),
    "retrain": (Retraining, retrain),
    "adopt": (OfJob, adopt),
    "discard": (OfJob, discard),
}
