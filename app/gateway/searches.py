"""`_search` and `_msearch`. Whenever routing cannot finish, the cluster gets the request as it came.

Only the top level of a body or a response is rebuilt. The query, the hits and all else keep their bytes.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.gateway import fieldless, msearch
from classmark.http.context import Gateway, log
from classmark.http.messages import Call, Refusal, Relayed, Reply
from classmark.http.surrogates import masked, unmasked
from classmark.http.unrouted import likeness_of
from classmark.mappings.cluster.connection import ClusterError
from classmark.mappings.cluster.filter_path import filter_reply
from classmark.retrieval.query.requests import Request, Response, raw_members
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry
from classmark.retrieval.routing.pages import WRAPPING_MAY_CAUSE, Send, Steps, run
from classmark.retrieval.routing.plan import KEY, Plan
from classmark.retrieval.routing.state import Mode, check_mode

HEADER = "X-Classmark-Route"
LARGEST_SEARCH = 1 << 20  # bytes
_LONGEST_HEADER = 1000

_raw_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_any_object = msgspec.json.Decoder(dict[str, Any]).decode


def handle(gateway: Gateway, call: Call) -> Reply:
    can_route = gateway.can_route.is_set()
    likeness = likeness_of(call) if can_route else None
    if gateway.unrouted.holds(likeness, gateway.catalog):
        gateway.metrics.searches("whole").inc()
        return gateway.send(call)
    params, mode = call.params, None
    if KEY in params:
        mode, call = _mode(params.pop(KEY)), call.without_param(KEY)
    content = gateway.content(call)
    is_readable = call.wants_json and (not content or call.is_json)
    if mode == "off" or content is None or not is_readable:
        return fieldless.handle(gateway, call)
    if not can_route:
        gateway.metrics.searches("whole").inc()
        return fieldless.handle(gateway, call)
    *named, endpoint = call.segments
    searches = _Searches(gateway, call, mode)
    route = searches.one if endpoint == "_search" else searches.many
    try:
        reply = route(named[0] if named else params.get("index", ""), content, params)
    except (Refusal, Relayed):
        raise
    except Exception as fault:
        if not isinstance(fault, ClassmarkError):
            log.debug("Routing failed", exc_info=True)
        message = f"Searched whole, as routing failed: {fault}"
        if isinstance(fault, ClusterError):  # what the cluster told us may name what the caller may not see
            gateway.warn("routing", message)
            message = "Searched whole, as routing failed. The gateway's log has the cause."
        return gateway.admit(searches.send(call), "routing", message)
    if reply is None:
        reply = searches.send(call)
        if mode is None and reply.status == 200 and (inquiry := searches.settled_whole()):
            gateway.unrouted.add(likeness, inquiry)
    elif reply.status == 200:
        reply = unmasked(reply.with_json(reply.content(), call) if "pretty" in params else reply)
    if reply.status == 200:
        searches.audit()
    return reply


class _Searches:
    """Those of one request. Each method gives None for what must run whole."""

    def __init__(self, gateway: Gateway, call: Call, mode: Mode | None) -> None:
        self._gateway, self._call, self._mode = gateway, call, mode
        self._executor, self._metrics = gateway.executor(call), gateway.metrics
        self._replies: list[Reply] = []
        self._inquiries: list[Inquiry] = []
        self._plans: dict[int, Plan] = {}
        self._names_fields = False

    def one(self, expression: str, content: bytes, params: dict[str, str]) -> Reply | None:
        def send(requests: dict[int, Request]) -> list[Response | None]:
            body, sent_params = requests[0]
            reply = self._send_routed(fieldless.with_json(self._call, msgspec.json.encode(body), sent_params))
            return [_opened(reply.content()) if reply else None]

        steps = self._steps(expression, content, params)
        for inquiry in self._inquiries:  # what is made from its query then needs no second look either
            with suppress(ClassmarkError):
                self._names_fields = not self._executor.off_our_fields(expression, inquiry.body, params)
        if not (answers := self._run({0: steps}, send)):
            return None
        answer = msgspec.json.encode(answers[0])
        if "filter_path" in params:
            answer = msgspec.json.encode(
                raw_members(filter_reply(answer, params["filter_path"])) | {KEY: answers[0][KEY]}
            )
        reply = self._replies[-1].with_body(answer)
        return reply.with_header(HEADER, _header(answers[0][KEY]))

    def many(self, expression: str, content: bytes, params: dict[str, str]) -> Reply | None:
        if "filter_path" in params:
            return None
        pairs = msearch.pairs_of(content)
        searches = {
            number: None if own is None else self._steps(own.get("index", expression), body, params | own)
            for number, (own, body) in enumerate((msearch.options_of(head), body) for head, body in pairs)
        }
        settled: list[bytes | None] = [None] * len(pairs)

        def send(requests: dict[int, Request]) -> list[Response | None]:
            """The searches that run whole go along with the first batch."""
            sent = {} if self._replies else dict(enumerate(pairs))
            sent |= {at: (pairs[at][0], msgspec.json.encode(body)) for at, (body, _) in requests.items()}
            if not (reply := self._send_routed(self._call.with_body(msearch.joined(list(sent.values()))))):
                return [None] * len(requests)
            responses = dict(zip(sent, msearch.responses_of(reply), strict=True))
            for at in sent.keys() - requests.keys():
                settled[at] = bytes(responses[at])
            return [_opened(responses[at]) for at in requests]

        answers = self._run(searches, send)
        if not self._replies:
            return None
        for at, answer in answers.items():
            settled[at] = msgspec.json.encode(answer)
        reply = msearch.completed(self._send_masked, self._call, pairs, self._replies[0], settled)
        is_routed = answers and reply.status == 200
        return reply.with_header(HEADER, _header(answers[min(answers)][KEY])) if is_routed else reply

    def send(self, call: Call) -> Reply:
        if self._names_fields:
            return self._gateway.send(call)
        return fieldless.handle(self._gateway, call, executor=self._executor)

    def audit(self) -> None:
        for number, inquiry in enumerate(self._inquiries):
            self._executor.audit(inquiry, self._plans.get(number))

    def settled_whole(self) -> Inquiry | None:
        """The one search, if the likes of it can be passed on unread."""
        inquiry = self._inquiries[0] if self._names_fields else None
        return inquiry if inquiry and self._executor.is_settled_whole(inquiry) else None

    def _steps(self, expression: str, content: bytes, params: dict[str, str]) -> Steps | None:
        try:
            body, raw = _read(content)
            self._inquiries.append(inquiry := self._executor.read(expression, body, params, self._mode))
            plan = self._plans[len(self._inquiries) - 1] = self._executor.plan(inquiry)
            return self._executor.steps(inquiry, plan, raw)
        except RunsWhole:
            return None

    def _send_masked(self, call: Call) -> Reply:
        reply = self.send(call)
        return masked(reply) if reply.status == 200 else reply

    def _send_routed(self, call: Call) -> Reply | None:
        reply = self._send_masked(call)
        if reply.status in WRAPPING_MAY_CAUSE:
            return None
        if reply.status != 200:
            raise Relayed(reply)
        self._replies.append(reply)
        return reply

    def _run(self, searches: dict[int, Steps | None], send: Send) -> dict[int, dict[str, Any]]:
        planned = {number: steps for number, steps in searches.items() if steps}
        answers = run(planned, send)
        for number in searches:
            report = answers[number][KEY] if number in answers else {}
            self._metrics.searches(report.get("mode", "run_again" if number in planned else "whole")).inc()
            if report:
                self._metrics.share(report["mode"]).observe(report["share"])
            if "kept" in report:
                self._metrics.kept.observe(report["kept"])
        return answers


def _read(content: bytes) -> tuple[dict[str, Any], dict[str, msgspec.Raw]]:
    """The body as values, and as its members' own bytes."""
    if len(content) > LARGEST_SEARCH:
        raise RunsWhole("its body is very large")
    content = content or b"{}"
    try:
        body, raw = _any_object(content), raw_members(content)
        rebuilt, original = (
            msgspec.json.format(one, indent=-1) for one in (msgspec.json.encode(raw), content)
        )
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise RunsWhole("its body is not plain JSON") from None
    if rebuilt != original:  # a repeated key, which the cluster must get to refuse
        raise RunsWhole("its body cannot be rebuilt as it is")
    return body, raw


def _opened(response: bytes | msgspec.Raw) -> dict[str, Any]:
    """The response, parsed only as far as settling it needs."""
    opened: dict[str, Any] = raw_members(response)
    if "hits" in opened:
        opened["hits"] = hits = raw_members(opened["hits"])
        opened["hits"]["hits"] = _raw_items(hits["hits"])
        if "total" in hits:
            opened["hits"]["total"] = _any_object(hits["total"])
    if "_shards" in opened:
        opened["_shards"] = _any_object(opened["_shards"])
    return opened


def _header(report: Response) -> str:
    """Class codes are users' text, and there may be more than a header holds."""
    codes = quote(",".join(report["classes"])[:_LONGEST_HEADER], safe=",")
    if len(codes) >= _LONGEST_HEADER:
        codes = codes[:_LONGEST_HEADER].rpartition(",")[0]
    return f"{report['mode']}; share={report['share']:.4f}; classes={codes}"


def _mode(asked: str) -> Mode:
    try:
        return check_mode(asked)
    except ClassmarkError as error:
        raise Refusal(400, "mode", str(error)) from None
