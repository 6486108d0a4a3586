"""Copying an index into the sorted layout while it is in use, and giving the copy its names.

A run may be killed after any request. So what it is about to do is recorded in the cluster, and the next run
takes that back or, if the names have moved, completes it. At no point does a pattern find a document twice.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.methods import VersionCheck, note_inherited_writes, require_whole_documents
from classmark.ingest.backfill.sweep import Position, Sweep
from classmark.ingest.reorganize.lifecycle import Lifecycle, hand_over, read_lifecycle, release
from classmark.ingest.reorganize.mirror import Mirror
from classmark.ingest.reorganize.target import (
    HIDDEN,
    await_shards,
    create_target,
    delete_target,
    open_target,
    read_settings,
    restore_settings,
    settled_health,
)
from classmark.mappings.binding.binding import not_attached
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import Description, Index, describe_indices, require_existing
from classmark.mappings.binding.pause import begin_pause, derived_name, end_pause, original_of, record_name
from classmark.mappings.cluster.connection import PATIENT, cluster_errors
from classmark.mappings.cluster.lease import Lease
from classmark.mappings.cluster.store import delete_blob, get_blob, put_blob
from classmark.mappings.document.layout import is_sorted

CATCH_UPS = 8
CLOSE_ENOUGH = 200  # documents touched by a round of catching up

_BLOCK = "index.blocks.write"


@dataclass(frozen=True)
class Reorganized:
    """`index` now answers to the name. `kept` holds the old documents, or is None if nothing needed doing."""

    index: str
    kept: str | None
    documents: int


class _Attempt(msgspec.Struct):
    """What it takes to undo or to complete a run."""

    source: str
    uuid: str
    target: str
    clone: str | None
    stand_in: str
    """An alias that the copy gains with the others. Patterns find the documents through it while both
    indices are hidden, and it shows that the names have moved, whatever then becomes of those."""
    settings_before: dict[str, str | None]
    lifecycle: Lifecycle
    has_switched: bool = False


def reorganize(
    client: OpenSearch,
    index: str,
    *,
    swap: bool = False,
    workers: int = 2,
    on_copied: Callable[[int], None] = lambda _: None,
) -> Reorganized:
    """Copy an attached index into the sorted layout, classifying on the way, and move its aliases over.

    If `index` is the index's own name, `swap` must allow replacing it by an alias; a clone is kept. Writes
    are blocked for a moment, which gateways wait out. On any failure the index is left as it was.
    """
    with cluster_errors(client):
        name, description = _choose_source(client, index)
        is_done = is_sorted(description["settings"]["index"])
        source = original_of(name) if is_done else name
        if not is_done:
            _check(client, index, source, description, swap)
        attempt = None
        if not is_done or get_blob(client, record_name(source)):
            taken = f'Another `classmark reorganize` is at work on "{source}". Wait for it to end.'
            with Lease(client, record_name(source), taken) as lease:
                attempt = _recover(client, source)
                name, description = _choose_source(client, index)  # a run may have ended meanwhile
                if not is_sorted(description["settings"]["index"]):
                    attempt = _plan(client, name, description, is_own_name=name == index)
                    _run(client, attempt, description, lease, workers, on_copied)
                    name = attempt.target
        kept = attempt.clone or attempt.source if attempt else None
        return Reorganized(name, kept, client.count(index=name)["count"])


def _choose_source(client: OpenSearch, index: str) -> tuple[str, Description]:
    require_existing(client, index)
    described = describe_indices(client, index)
    if len(described) != 1 or "*" in index:
        raise ClassmarkError(
            f'"{index}" is not one index. Reorganize these one by one: {", ".join(described)}.'
        )
    return described.popitem()


def _check(client: OpenSearch, index: str, source: str, description: Description, swap: bool) -> None:
    if "data_stream" in description:
        raise ClassmarkError(
            f'"{index}" belongs to a data stream. To sort its future indices, attach the stream with --sort.'
        )
    if "sort" in description["settings"]["index"]:
        raise ClassmarkError(f'"{index}" has a sort of its own. Routing works on it as it is.')
    if source == index and not swap:
        raise ClassmarkError(
            f'"{index}" is an index, not an alias, and no alias can share its name. '
            "Add --swap to replace it by an alias in one step; a clone of it is kept."
        )
    if Index.from_reply(source, description).binding is None:
        raise not_attached(index)
    require_whole_documents(client, source, description)


def _plan(client: OpenSearch, source: str, description: Description, *, is_own_name: bool) -> _Attempt:
    settings = read_settings(client, source)
    return _Attempt(
        source,
        description["settings"]["index"]["uuid"],
        derived_name(source, "sorted"),
        derived_name(source, "unsorted") if is_own_name else None,
        derived_name(source, "moving"),
        {name: settings.get(name) for name in (_BLOCK, HIDDEN)},
        read_lifecycle(client, source, settings),
    )


def _run(
    client: OpenSearch,
    attempt: _Attempt,
    description: Description,
    lease: Lease,
    workers: int,
    on_copied: Callable[[int], None],
) -> None:
    source, target = attempt.source, attempt.target
    if (annotator := Catalog(client).annotator(source)) is None:
        raise not_attached(source)
    sweep = Sweep(client, source, description["settings"]["index"])
    put_blob(client, record_name(source), msgspec.json.encode(attempt))
    try:
        create_target(
            client, target, read_settings(client, source), description["mappings"], attempt.lifecycle
        )
        with closing(Mirror(sweep, target, annotator, workers, on_copied)) as mirror:
            _fill(client, sweep, mirror, target)
            lease.renew()
            begin_pause(client, source)
            last = _drain(client, sweep, mirror, target)
        writes = VersionCheck(client, description).inherited + sum(number + 1 for number in last.values())
        note_inherited_writes(client, read_settings(client, target)["index.uuid"], writes)
        lease.renew()
        _switch(client, attempt)
    except BaseException:
        try:
            lease.renew()
        except ClassmarkError:  # a later run took this one for dead, and the index is now that run's concern
            if not _has_switched(client, attempt):
                delete_target(client, target)
        else:
            _recover(client, source)
        raise
    _complete(client, attempt)


def _catch_up(client: OpenSearch, mirror: Mirror, source: str, target: str, upto: Position) -> int:
    # Read after `upto`, so that it has every field those writes added.
    mappings = client.indices.get_mapping(index=source)[source]["mappings"]
    client.indices.put_mapping(index=target, body=mappings)
    return mirror.catch_up(upto)


def _fill(client: OpenSearch, sweep: Sweep, mirror: Mirror, target: str) -> None:
    """Copy until little is left."""
    _catch_up(client, mirror, sweep.index, target, sweep.horizon().settled)
    client.indices.refresh(index=target, params={**PATIENT})
    restore_settings(client, target, read_settings(client, sweep.index))
    for _ in range(CATCH_UPS):
        if _catch_up(client, mirror, sweep.index, target, sweep.horizon().settled) <= CLOSE_ENOUGH:
            break


def _drain(client: OpenSearch, sweep: Sweep, mirror: Mirror, target: str) -> Position:
    """Block writes and copy the rest. Returns how far the source's shards had come."""
    source = sweep.index
    # Unlike the setting, this call returns only once writes in flight are done.
    blocked = client.indices.add_block(index=source, block="write")
    if not (blocked["acknowledged"] and all(one.get("blocked") for one in blocked["indices"])):
        raise ClassmarkError(f'Writes to "{source}" could not be paused. Try again once it is healthy.')
    _catch_up(client, mirror, source, target, last := sweep.horizon().newest)
    client.indices.refresh(index=target, params={**PATIENT})
    expected, copied = (client.count(index=name)["count"] for name in (source, target))
    if copied != expected:
        raise ClassmarkError(f'The copy has {copied:,} documents and "{source}" {expected:,}. Try again.')
    return last


def _switch(client: OpenSearch, attempt: _Attempt) -> None:
    """Move every name to the target in one step. It is still hidden, and found through those alone."""
    source, target = attempt.source, attempt.target
    is_hidden = attempt.settings_before[HIDDEN] == "true"
    client.indices.put_alias(index=source, name=attempt.stand_in, body={"is_hidden": is_hidden})
    client.indices.put_settings(index=source, body={HIDDEN: True})
    aliases = client.indices.get_alias(index=source)[source]["aliases"]
    actions: list[dict[str, Any]] = [
        {"add": {**details, "index": target, "alias": alias}} for alias, details in aliases.items()
    ]
    if attempt.clone:
        # Replicas would have to be copied while writes wait.
        alone = {"index.number_of_replicas": 0, "index.auto_expand_replicas": "false"}
        hidden = {"settings": {HIDDEN: True, _BLOCK: True, **alone}}
        client.indices.clone(index=source, target=attempt.clone, body=hidden)
        await_shards(client, attempt.clone)  # it recovers from its source, which must not go before then
        actions += [{"remove_index": {"index": source}}, {"add": {"index": target, "alias": source}}]
    else:
        actions += [{"remove": {"index": source, "alias": alias}} for alias in aliases]
    open_target(client, target, read_settings(client, source) | attempt.settings_before)
    client.indices.update_aliases(body={"actions": actions})


def _recover(client: OpenSearch, source: str) -> _Attempt | None:
    """Settle the run on record, if there is one. Returns it if it had moved the names."""
    if (record := get_blob(client, record_name(source))) is None:
        return None
    attempt = msgspec.json.decode(record, type=_Attempt)
    if _has_switched(client, attempt):
        _complete(client, attempt)
        return attempt
    _undo(client, attempt)
    return None


def _has_switched(client: OpenSearch, attempt: _Attempt) -> bool:
    settled_health(client)  # a switch that was asked for may still be waiting its turn
    names = client.indices.get_alias(index=attempt.target, params={"ignore": 404}).get(attempt.target, {})
    return attempt.has_switched or attempt.stand_in in names.get("aliases", {})


def _complete(client: OpenSearch, attempt: _Attempt) -> None:
    with end_pause(client, attempt.source):
        switched = msgspec.structs.replace(attempt, has_switched=True)
        put_blob(client, record_name(attempt.source), msgspec.json.encode(switched))
        client.indices.put_settings(index=attempt.target, body={HIDDEN: attempt.settings_before[HIDDEN]})
        client.indices.delete_alias(index=attempt.target, name=attempt.stand_in, params={"ignore": 404})
        release(client, attempt.clone or attempt.source, attempt.lifecycle)
        hand_over(client, attempt.target, attempt.lifecycle)
    delete_blob(client, record_name(attempt.source))


def _undo(client: OpenSearch, attempt: _Attempt) -> None:
    source = attempt.source
    # The target goes first, so that no switch can follow once writes are let in again.
    delete_target(client, attempt.target)
    is_same_index = read_settings(client, source)["index.uuid"] == attempt.uuid
    if is_same_index:
        client.indices.put_settings(index=source, body=attempt.settings_before)
    with end_pause(client, source):
        client.indices.delete_alias(index=source, name=attempt.stand_in, params={"ignore": 404})
        if attempt.clone and is_same_index:
            client.indices.delete(index=attempt.clone, params={"ignore": 404})
    delete_blob(client, record_name(source))
