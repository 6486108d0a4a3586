"""The steps of a search, for the gateway, the library and the console alike.

A search is planned, kept off our fields, sent, and settled. Sending is left to whoever holds the search,
as bytes or as values, alone or in a batch.
"""

import time
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.mappings.cluster.connection import Caller, path_of
from classmark.retrieval.query.fieldless import Searched, encode_exactly, rewritten
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.filter_counts import Asker
from classmark.retrieval.routing.plan import KEY, Plan, filtered
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.routing.policy import TOP
from classmark.retrieval.routing.state import Mode

Body = Mapping[str, Any]
Params = Mapping[str, str]
Request = tuple[dict[str, Any], dict[str, str]]
Steps = Generator[Request, Body, dict[str, Any] | None]
"""Yields each request of one search, and is sent its response. Returns the answer, or None to run whole."""
Send = Callable[[dict[int, Request]], Iterable[Body | None]]
"""Gives each request's response, or None after a status that our wrapping may have caused."""

WRAPPING_MAY_CAUSE = (400, 500)
"""After these statuses a routed search runs whole, and gets its own error if it has one."""
SAMPLES_A_SECOND = 10
_LONGEST_EXPRESSION = 3000  # the cluster takes a request line of 4 kB


def run(searches: Mapping[int, Steps], send: Send) -> dict[int, dict[str, Any]]:
    """The answers of the numbered searches, less those that must run whole."""
    answers = {}
    waiting = {number: next(steps) for number, steps in searches.items()}
    while waiting:
        responses, waiting = list(zip(waiting, send(waiting), strict=True)), {}
        for number, response in responses:
            try:
                if response is not None and "error" not in response:
                    waiting[number] = searches[number].send(response)
            except StopIteration as end:
                if end.value is not None:
                    answers[number] = end.value
    return answers


class ShadowSampler:
    """Picks every search under light traffic, and a bounded sample under heavy."""

    def __init__(self) -> None:
        self._second = self._taken = 0

    def takes_one(self) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._taken = second, 0
        self._taken += 1
        return self._taken <= SAMPLES_A_SECOND


class _HitAddress(msgspec.Struct, frozen=True, rename=lambda name: f"_{name}"):
    index: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Executor:
    """Serves one caller. `admits` is asked once, and says whether to count documents for them."""

    planner: Planner
    caller: Caller
    sampler: ShadowSampler
    admits: Callable[[Hashable], bool] = lambda _: True

    def plan(
        self,
        expression: str,
        body: Body,
        params: Params,
        mode: Mode | None,
        keep: float | None = None,
    ) -> Plan:
        """Raises `RunsWhole`, with the reason, for a search that is not routed."""
        asker = Asker(self._count_if_admitted, self.caller.identity)
        return self.planner.plan(asker, expression, body, params, mode, keep)

    def off_our_fields(
        self, expression: str, body: Body, params: Params, *, afresh: bool = False
    ) -> tuple[dict[str, Any], dict[str, str]] | None:
        """The body and parameters to send, or None if no query of theirs would reach our fields."""
        return rewritten(body, params, partial(self._searched, expression, body, params, afresh))

    def steps(self, expression: str, plan: Plan, body: Body, params: Params) -> Steps:
        """The body's values, and the hits of the responses, may be bytes that encode as they are."""
        response = yield plan.request(body, params)
        settled = plan.settle(response)
        if settled and plan.mode == "shadow":
            with suppress(RunsWhole):
                settled[KEY] |= self._sample(expression, plan, settled.get("hits", {}).get("hits", []))
        return settled

    def _searched(self, expression: str, body: Body, params: Params, afresh: bool) -> Searched:
        """The fields of the indices that a request reads."""
        if "pit" not in body:
            return self.planner.fields.searched(expression, params.get("expand_wildcards"), afresh=afresh)
        names = ""
        with suppress(RunsWhole):  # the search itself will be refused
            asker = Asker(self._count, self.caller.identity)
            names = ",".join(self.planner.counts.indices_at(asker, body["pit"]["id"]))
        if not names:
            return Searched({})
        return self.planner.fields.searched(names if len(names) < _LONGEST_EXPRESSION else "", "open,hidden")

    def _sample(self, expression: str, plan: Plan, hits: Any) -> dict[str, float]:
        """The share of the best hits that routing would have kept, if this search is sampled."""
        read: Any = msgspec.json.decode if isinstance(hits, msgspec.Raw) else msgspec.convert
        top = {hit for hit in read(hits, type=list[_HitAddress])[:TOP] if hit.index and hit.id}
        if not top or not self.sampler.takes_one():
            return {}
        each = [
            {"bool": {"filter": [{"term": {"_index": hit.index}}, {"ids": {"values": [hit.id]}}]}}
            for hit in top
        ]
        # A look-up of ten documents, where running the routed search would double the cluster's work.
        body = {"size": 0, "query": filtered({"bool": {"should": each}}, plan.restrictions)}
        return {"kept": min(self._count(expression, body)["hits"]["total"]["value"] / len(top), 1.0)}

    @cached_property
    def _is_admitted(self) -> bool:
        return self.admits(self.caller.identity)

    def _count_if_admitted(self, expression: str, body: dict[str, Any]) -> Any:
        if not self._is_admitted:
            raise RunsWhole("its caller is new, and new callers have not been coming back")
        return self._count(expression, body)

    def _count(self, expression: str, body: dict[str, Any]) -> Any:
        """A search of our own, with the caller's credentials. It may hold conditions of theirs."""
        path, params = path_of(expression or "_all", "_search"), {"ignore_unavailable": "true"}
        if "pit" in body:
            path, params = "/_search", {}
        bodies = [body]
        with suppress(ClassmarkError):  # the caller's own search meets the same fault, and reports it
            if changed := self.off_our_fields(expression, body, params):
                bodies.insert(0, changed[0])
        for sent in bodies:
            status, content = self.caller.send("POST", path, params, encode_exactly(sent))
            if status == 200:
                return msgspec.json.decode(content)
            if status != 400:
                break
        raise RunsWhole("the cluster would not count its conditions")
