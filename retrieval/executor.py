"""The steps of a search, for the gateway, the library and the console alike.

A search is read, planned, kept off our fields, sent, and perhaps audited. Sending is left to whoever holds
the search, as bytes or as values, alone or in a batch.
"""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from classmark.engine.errors import ClassmarkError
from classmark.mappings.cluster.connection import Caller, path_of
from classmark.retrieval.audit.auditor import Auditor
from classmark.retrieval.audit.judge import deciding, option_for, standing
from classmark.retrieval.query.fieldless import Searched, encode_exactly, rewritten
from classmark.retrieval.query.requests import Request, Response
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.filter_counts import Asker
from classmark.retrieval.routing.inquiry import Inquiry
from classmark.retrieval.routing.pages import WRAPPING_MAY_CAUSE, Steps, steps_of
from classmark.retrieval.routing.plan import KEY, Plan
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.routing.shadow import ShadowSampler
from classmark.retrieval.routing.state import Mode
from classmark.retrieval.verdicts.options import CLASSES, SPLIT

Body = Mapping[str, Any]
Params = Mapping[str, str]

_OF_MSEARCH = ("index", "max_concurrent_searches")
_LONGEST_EXPRESSION = 3000  # the cluster takes a request line of 4 kB


@dataclass(frozen=True)
class Executor:
    """Serves one caller. Without an `auditor`, their searches teach nothing."""

    planner: Planner
    caller: Caller
    auditor: Auditor | None = None
    sampler: ShadowSampler = field(default_factory=ShadowSampler)

    @property
    def asker(self) -> Asker:
        return Asker(self._count, self.caller.identity)

    def read(self, expression: str, body: Body, params: Params, mode: Mode | None) -> Inquiry:
        """This and `plan` raise `RunsWhole`, with the reason, for a search that is not routed."""
        return self.planner.read(self.asker, expression, body, params, mode)

    def plan(self, inquiry: Inquiry, keep: float | None = None, classes_only: bool = False) -> Plan:
        """With a `keep`, the route is for that share, and needs no proof."""
        if pinned := self.planner.pinned(inquiry):
            return pinned
        inquiry.check_routable()
        if inquiry.mode == "boost":
            return self.planner.boosting(inquiry)
        if inquiry.mode == "shadow" or keep:
            option = standing(self.planner, inquiry.for_hits).verdict("filter") or CLASSES[0]
        else:
            option = option_for(self.planner, inquiry, classes_only)
        for target in inquiry.calibrated if option != SPLIT else ():
            target.router()  # loading it is no part of a search
        started = time.perf_counter()
        plan = self.planner.plan(inquiry, option, keep)
        return replace(plan, seconds=time.perf_counter() - started)

    def is_settled_whole(self, inquiry: Inquiry) -> bool:
        """Whether it runs whole and teaches nothing, and would with any other words of the same length."""
        if any(target.state.pins for target in inquiry.targets):
            return False
        try:
            inquiry.check_routable()
            return all(evidence.is_whole(inquiry.mode) for _, evidence in deciding(self.planner, inquiry))
        except Exception as reason:
            return isinstance(reason, RunsWhole)

    def audit(self, inquiry: Inquiry, plan: Plan | None) -> None:
        """Offer a search that the cluster has answered. It is compared in the background, if at all."""
        is_first_page = not (inquiry.search.start or (plan and plan.pinned))
        if self.auditor and inquiry.mode in ("auto", "filter") and is_first_page:
            with suppress(Exception):  # its answer must reach the caller whatever happens here
                inquiry.check_routable()
                ask = partial(self.ask, inquiry.expression)
                for audited, evidence in deciding(self.planner, inquiry):
                    self.auditor.offer(audited, evidence, ask, plan.seconds if plan else 0.0)

    def ask(self, expression: str, request: Request) -> Response | None:
        """A search of our own, with the caller's credentials. It may hold text and conditions of theirs."""
        body = request.body
        params = {name: value for name, value in request.params.items() if name not in _OF_MSEARCH}
        path = "/_search" if "pit" in body else path_of(expression or "_all", "_search")
        requests = [(body, params)]
        with suppress(ClassmarkError):  # the caller's own search meets the same fault, and reports it
            if changed := self.off_our_fields(expression, body, params):
                requests.insert(0, changed)
        for sent, sent_params in requests:
            status, content = self.caller.send("POST", path, sent_params, encode_exactly(sent))
            if status == 200:
                response: Response = json.loads(content)  # a source may hold what msgspec refuses
                return response
            if status not in WRAPPING_MAY_CAUSE:
                raise RunsWhole(f"the cluster refused a search of ours (HTTP {status})")
        return None

    def off_our_fields(
        self, expression: str, body: Body, params: Params, *, afresh: bool = False
    ) -> tuple[dict[str, Any], dict[str, str]] | None:
        """The body and parameters to send, or None if no query of theirs would reach our fields."""
        return rewritten(body, params, partial(self._searched, expression, body, params, afresh))

    def steps(self, inquiry: Inquiry, plan: Plan, body: Body | None = None) -> Steps:
        """`body` is the inquiry's, with raw JSON for its values."""
        answer = yield from steps_of(plan, body or inquiry.body, inquiry.params)
        if answer and plan.mode == "shadow":
            with suppress(RunsWhole):
                kept = self.sampler.kept(inquiry.asker, inquiry.expression, plan, answer["hits"]["hits"])
                answer[KEY] |= {} if kept is None else {"kept": kept}
        return answer

    def _searched(self, expression: str, body: Body, params: Params, afresh: bool) -> Searched:
        """The fields of the indices that a request reads."""
        if "pit" not in body:
            return self.planner.fields.searched(expression, params.get("expand_wildcards"), afresh=afresh)
        names = ""
        with suppress(RunsWhole):  # the search itself will be refused
            names = ",".join(self.planner.counts.indices_at(self.asker, body["pit"]["id"]))
        if not names:
            return Searched({})
        return self.planner.fields.searched(names if len(names) < _LONGEST_EXPRESSION else "", "open,hidden")

    def _count(self, expression: str, body: dict[str, Any]) -> Any:
        params = {} if "pit" in body else {"ignore_unavailable": "true"}
        if counted := self.ask(expression, Request(body, params)):
            return counted
        raise RunsWhole("the cluster would not count its conditions")
