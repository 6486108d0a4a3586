"""Writes of one document, and updates by query."""

from functools import partial

from msgspec.structs import replace

from classmark.engine.errors import ClassmarkError
from classmark.http.context import Gateway
from classmark.http.messages import Call, Reply, json_reply
from classmark.ingest.annotate.scripts import guard_script
from classmark.ingest.bulk.body import Write, condition_query
from classmark.ingest.bulk.outcomes import Outcome
from classmark.ingest.bulk.splice import Members
from classmark.ingest.sender import NO_INLINE_SCRIPTS, Sender
from classmark.mappings.document.sources import top_level_keys

_ACTION_OF_ENDPOINT = {"_doc": "index", "_create": "create", "_update": "update"}
_VERSIONS = frozenset(("version", "version_type", "if_seq_no", "if_primary_term"))


def write_document(gateway: Gateway, call: Call) -> Reply:
    content = gateway.content(call)
    index, endpoint, *document_id = call.segments
    params, action = call.params, "delete" if call.method == "DELETE" else _ACTION_OF_ENDPOINT[endpoint]
    write = Write(
        "create" if action == "index" and params.get("op_type") == "create" else action,
        index,
        document_id[0] if document_id else None,
        params.get("routing"),
        content if content and call.is_json and not call.is_signed else b"",
        is_versioned=not _VERSIONS.isdisjoint(params),
        pipeline=params.get("pipeline"),
    )
    annotation = gateway.annotation(call)
    post = partial(_post, gateway, call, write.source)
    sender = Sender(annotation, post)
    (outcome,) = sender.send([write]) if write.source else sender.settle([write], [None], post([write]))
    reply = outcome.reply or json_reply({"error": outcome.error, "status": outcome.status}, outcome.status)
    return gateway.account(annotation, reply)


def _post(gateway: Gateway, call: Call, original: bytes, writes: list[Write]) -> list[Outcome]:
    (write,) = writes
    if write.source != original:
        call = call.with_body(write.source)
    if write.condition:
        call = call.without_param("retry_on_conflict") if write.action == "update" else call
        call = replace(call, query=f"{call.query}&{condition_query(write.condition)}".lstrip("&"))
    reply = gateway.send(call)
    # As text, because the reply may be in any of the cluster's formats.
    error = {"reason": reply.content().decode(errors="replace")} if reply.status >= 400 else None
    return [Outcome(reply.status, error, reply=reply)]


def update_by_query(gateway: Gateway, call: Call) -> Reply:
    content = gateway.content(call)
    try:
        members = Members(content if content and call.is_json else b"{}")
        script = members.get("script")
        indices = gateway.catalog.indices(call.segments[0]) if script else ()
        annotators = filter(
            None, [gateway.catalog.annotator(index.name) for index in indices if index.binding]
        )
        paths = [path for annotator in annotators for path in annotator.paths]
    except (ValueError, ClassmarkError):
        return gateway.send(call)
    if not (script and paths):
        return gateway.send(call)
    annotation = gateway.annotation(call)
    # A task shows its script to the caller, so then we may know no more of a stored one than they do.
    is_task = call.params.get("wait_for_completion") == "false"
    stored_source = annotation.writers_script if is_task else annotation.script
    guarded = guard_script(script, top_level_keys(paths), stored_source) or script
    reply = gateway.send(call.with_body(members.edited({"script": guarded})))
    # Any other rejection can come after some documents were updated, and so cannot be sent again.
    signs = NO_INLINE_SCRIPTS.encode(), b"compile error"
    if reply.status == 400 and guarded != script and any(sign in reply.content() for sign in signs):
        reply = gateway.send(call)
        if reply.status < 300:
            annotation.note_fault("rejected", "The cluster rejected our part of a script.")
    return gateway.account(annotation, reply)
