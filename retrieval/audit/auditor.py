"""Picks the searches that are compared with their plain answers, and does that in the background.

A search is held, with the means to ask as its caller, only until it has been compared. Just figures remain.
"""

import logging
import random
import threading
import time
import zlib
from collections import deque
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from classmark.engine.errors import ClassmarkError
from classmark.retrieval.audit.comparison import Ask, compare
from classmark.retrieval.audit.judge import evidence_on
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.verdicts.evidence import SUSPECT, Comparison, Evidence
from classmark.retrieval.verdicts.options import Option
from classmark.retrieval.verdicts.store import Shapes

LOAD = 0.018  # that audits add to what a shape's searches cost the cluster
_SUSPECT_LOAD = 0.08
_SIGHTINGS = 5  # of a shape, before it is worth learning
_RECENT = 50  # queries of a shape that may not be on record yet. A query teaches only once
# Learning draws on a credit that traffic slowly restores, so that invented shapes cannot keep a cluster busy.
_CREDIT, _CREDIT_A_SEARCH = 3000.0, 0.01
_ALLOWANCE = 1000  # spent first, by each shape that a calibration judged, since those cannot be invented
_MOST_SHAPES = 2000
_MOST_WAITING = 8
_PAUSE_SECONDS = 0.002  # in which the reply leaves
_RECORD_SECONDS = 0.5

_log = logging.getLogger(__name__)


@dataclass
class _Seen:
    allowance: int
    searches: int = 0
    recent: deque[int] = field(default_factory=lambda: deque(maxlen=_RECENT))


class _Audit(NamedTuple):
    inquiry: Inquiry
    ask: Ask
    teaches: bool
    planning: float


class _Findings(NamedTuple):
    """Of one shape, not yet on record."""

    start: Evidence
    mode: str
    keep: float
    options: list[Option]
    comparisons: list[Comparison]

    def added_to(self, stored: Evidence | None) -> Evidence:
        held = stored if stored and stored.definition == self.start.definition else self.start
        return held.after(self.comparisons, self.mode, self.keep, self.options)


class Auditor:
    """Safe for threads. Its own runs only while there is work, and sends one search at a time."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._lock = threading.Lock()
        self._seen: dict[tuple[str | None, str], _Seen] = {}
        self._credit = _CREDIT
        self._waiting: deque[_Audit] = deque()
        self._is_working = False
        self._findings: dict[tuple[str, str], _Findings] = {}

    def offer(self, inquiry: Inquiry, evidence: Evidence, ask: Ask, planning: float) -> None:
        """Of a first page that the cluster has answered, and that took so many seconds to plan."""
        with self._lock:
            self._credit = min(self._credit + _CREDIT_A_SEARCH, _CREDIT)
            if len(self._waiting) >= _MOST_WAITING:
                return
            teaches = evidence.wants_queries(inquiry.mode) and self._teaches(inquiry, evidence)
            if teaches or random.random() < _rate(evidence, inquiry.mode):
                # A program may change its body for the next search.
                body, search = deepcopy((inquiry.body, inquiry.search))
                self._waiting.append(
                    _Audit(replace(inquiry, body=body, search=search), ask, teaches, planning)
                )
                if not self._is_working:
                    with suppress(RuntimeError):  # the system has no thread to spare just now
                        threading.Thread(target=self._work, name="classmark-audit", daemon=True).start()
                        self._is_working = True

    def _teaches(self, inquiry: Inquiry, evidence: Evidence) -> bool:
        key = inquiry.lead.state.table, evidence.status.id
        seen = self._seen[key] = self._seen.pop(key, _Seen(_ALLOWANCE))
        if len(self._seen) > _MOST_SHAPES:
            del self._seen[next(iter(self._seen))]
        seen.searches += 1
        query = _mark(inquiry)
        if seen.searches < _SIGHTINGS or query in seen.recent or query in evidence.queries:
            return False
        if evidence.is_calibrated and seen.allowance:
            seen.allowance -= 1
        elif self._credit >= 1:
            self._credit -= 1
        else:
            return False
        seen.recent.append(query)
        return True

    def _work(self) -> None:
        due = time.monotonic() + _RECORD_SECONDS
        while True:
            time.sleep(_PAUSE_SECONDS if self._waiting else 10 * _PAUSE_SECONDS)
            try:
                if self._waiting:
                    self._compare(self._waiting.popleft())
                if time.monotonic() >= due:
                    self._record()
                    due = time.monotonic() + _RECORD_SECONDS
            except (RunsWhole, ClassmarkError):  # a refusal is no evidence
                pass
            except Exception:
                _log.debug("An audit failed", exc_info=True)
            with self._lock:
                if not (self._waiting or self._findings):
                    self._is_working = False
                    return

    def _compare(self, audit: _Audit) -> None:
        inquiry = replace(audit.inquiry, targets=tuple(audit.inquiry.calibrated))
        state = inquiry.targets[0].state
        evidence = evidence_on(self._planner, inquiry, self._planner.tables.verdicts.shapes(str(state.table)))
        key = str(state.table), evidence.status.id
        if key not in self._findings:
            self._findings[key] = _Findings(
                evidence, state.mode, state.keep, self._planner.options(inquiry), []
            )
        found = self._findings[key]
        evidence = found.added_to(evidence)
        if taken := evidence.verdict(inquiry.mode):
            options = [taken] if evidence.wants_queries(inquiry.mode) or not audit.teaches else []
        else:
            options = evidence.contenders(inquiry.mode, found.keep, found.options)
            if not options and not audit.teaches:  # what was given up may have come to pay
                others = found.options if inquiry.mode == "auto" else []
                routes = [] if inquiry.search.counts else [evidence.route_to_try(found.keep)]
                options = [random.choice([*routes, *others])]
        if options and (
            comparison := compare(self._planner, inquiry, options, audit.ask, (), audit.planning)
        ):
            found.comparisons.append(replace(comparison, query=_mark(inquiry) if audit.teaches else None))

    def _record(self) -> None:
        findings, self._findings = self._findings, {}
        for table in {table for (table, _), found in findings.items() if found.comparisons}:

            def change(shapes: Shapes, table: str = table) -> Shapes:
                return {
                    key: found.added_to(shapes.get(key))
                    for (own, key), found in findings.items()
                    if own == table and found.comparisons
                }

            self._planner.tables.verdicts.update(table, change)


def _mark(inquiry: Inquiry) -> int:
    """Too few bits to tell what was asked."""
    return zlib.crc32(inquiry.query.text.encode(errors="replace")) & 0xFFFF


def _rate(evidence: Evidence, mode: str) -> float:
    """An audit runs the plain search, which costs as much as several routed ones, and one other."""
    load = _SUSPECT_LOAD if evidence.slip > SUSPECT else LOAD
    if taken := evidence.verdict(mode):
        return load / (1 + max(evidence.speed(taken), 1))
    return 0.0 if evidence.is_learning(mode) else load / 4
