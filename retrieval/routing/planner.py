"""Decides, for one search and one option, which part of each index it reads."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classmark.engine.distance import Vector
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import Index
from classmark.mappings.cluster.connection import ClusterError
from classmark.retrieval.boost.booster import REORDERED, Booster
from classmark.retrieval.boost.feedback import gains
from classmark.retrieval.cells.router import Circumstances, likeliest, tiny_router
from classmark.retrieval.query.field_catalog import FieldCatalog
from classmark.retrieval.query.query_types import QueryEvidence
from classmark.retrieval.query.requests import Request, read_search
from classmark.retrieval.query.syntax import Query
from classmark.retrieval.route import Route, RunsWhole
from classmark.retrieval.routing.filter_counts import Asker, FilterCounts
from classmark.retrieval.routing.inquiry import Inquiry, Target
from classmark.retrieval.routing.keywords import keyword_options, keywords_for, warm_up_keywords
from classmark.retrieval.routing.pins import pin_key, pinned_route
from classmark.retrieval.routing.plan import Plan, Restriction, out_of_vocabulary_query
from classmark.retrieval.routing.state import MODES, Mode, RoutingState
from classmark.retrieval.routing.tables import TableCatalog
from classmark.retrieval.verdicts.options import SPLIT, Option

MOST_INDICES = 12  # routed in one search; the smaller ones beyond these are searched whole
_MOST_REWARDS = 6
_SUBJECTS, _UNLIKELIER = 3, 5  # a boosted search reports so many classes, down to a fifth of the first
_OUTGROWN = 0.3  # of a class's counted documents


class _Leg(NamedTuple):
    restriction: Restriction
    skipped: float  # documents


class Planner:
    """Safe for threads. `on_change` hears how far a calibrated index has changed, in one caller's view."""

    def __init__(
        self,
        catalog: Catalog,
        on_change: Callable[[Index, RoutingState, float], None] = lambda *_: None,
        directory: Path | None = None,
    ) -> None:
        self.catalog, self._on_change = catalog, on_change
        self.counts, self.fields = FilterCounts(), FieldCatalog(catalog)
        self.tables = TableCatalog(catalog.client, directory)

    def read(
        self,
        asker: Asker,
        expression: str,
        body: Mapping[str, Any],
        params: Mapping[str, str],
        mode: Mode | None,
    ) -> Inquiry:
        """Raises `RunsWhole` for a search that no plan could apply to."""
        search, indices = read_search(body, params), self._indices(expression)
        targets = self.tables.targets(indices)
        if isinstance(body.get("pit"), dict) and any(target.state.pins for target in targets):
            names = self.counts.indices_at(asker, str(body["pit"].get("id")))
            indices = tuple(index for index in indices if index.name in names)
            targets = [target for target in targets if target.index.name in names]
        if not targets:
            raise RunsWhole("no model is attached")
        if mode is None:
            deciding = [target for target in targets if target.state.table] or targets
            mode = min((target.state.mode for target in deciding), key=MODES.index)
            targets = [target for target in targets if target.state.mode == mode or not target.state.table]
        if mode == "off":
            raise RunsWhole("routing is off")
        largest = sorted(targets, key=lambda target: -target.state.documents)[:MOST_INDICES]
        for target in largest:
            if target.state.table:  # it must be renewed even if every search runs whole
                self._on_change(target.index, target.state, 0.0)
        return Inquiry(expression, body, params, search, mode, asker, tuple(largest), indices)

    def pinned(self, inquiry: Inquiry) -> Plan | None:
        search = inquiry.search
        if inquiry.mode == "boost" and (search.is_cursor or search.is_rescored or search.cut_by_score):
            return None
        legs = []
        for target in inquiry.targets:
            pins = target.state.pins
            if codes := pins and pins.get(pin_key(inquiry.query_for(target).text)):
                legs.append(self._leg(inquiry, target, *self._pinned(inquiry, target, codes)))
        return replace(self._plan(inquiry, legs), pinned=True) if legs else None

    def boosting(self, inquiry: Inquiry) -> Plan:
        search, lead, words = inquiry.search, inquiry.lead, inquiry.query.text
        if search.explains:
            raise RunsWhole("the cluster could not explain its scores")
        probabilities, router = lead.probabilities(words, self._visible(inquiry, lead)), lead.router()
        likely = probabilities * (probabilities >= probabilities.max() / _UNLIKELIER)
        subjects = tuple(router.classes[rank] for rank in likeliest(likely, _SUBJECTS))
        fields = {target.index.name: target.binding.fields for target in inquiry.targets}
        booster = Booster.of(search, Request(dict(inquiry.body), dict(inquiry.params)), router, words, fields)
        return Plan(
            search, inquiry.mode, booster=booster if search.start < REORDERED else None, subjects=subjects
        )

    def options(self, inquiry: Inquiry) -> list[Option]:
        """Those that its shape may earn, beside classes."""
        return [SPLIT] if inquiry.search.counts else keyword_options(inquiry)

    def plan(self, inquiry: Inquiry, option: Option, keep: float | None = None) -> Plan:
        """Raises `RunsWhole` if it does not apply. A `keep` replaces the calibrated one, pay or not."""
        self._check_page(inquiry)
        plan = self._plan(inquiry, [])
        try:
            if option.width is not None or inquiry.counts_route:
                plan = self._plan(inquiry, self._legs(inquiry, option, keep))
        except RunsWhole:
            if option.kind == "classes":
                raise
        if inquiry.counts_route:
            plan = replace(
                plan, counted=plan.restrictions, restrictions=plan.restrictions * (option.width is not None)
            )
        if not (option.reach or option.keywords):
            return plan
        # An analyzer of the index's own may join the keywords into terms that the whole query lacks.
        is_stock = not any(
            "analysis" in self.tables.definition(one.index).settings for one in inquiry.targets
        )
        keywords = keywords_for(inquiry, option)
        return replace(plan, keywords=keywords, matches_no_more=is_stock or not keywords.rescored)

    def _check_page(self, inquiry: Inquiry) -> None:
        search = inquiry.search
        last_hits = (self.tables.definition(target.index).last_hit for target in inquiry.targets)
        if search.start and search.start + search.size > min(last_hits):
            raise RunsWhole("it pages past the last hit that the cluster shows")

    def _indices(self, expression: str) -> tuple[Index, ...]:
        try:
            return self.catalog.indices(expression)
        except ClusterError as error:
            if error.status in (400, 403, 404):
                raise RunsWhole("it names no index that can be searched") from None
            raise

    def _plan(self, inquiry: Inquiry, legs: list[_Leg]) -> Plan:
        share = 1.0
        if legs:
            names = [index.name for index in inquiry.indices]
            everything = ",".join(names) if len(names) <= MOST_INDICES else inquiry.expression
            share -= sum(leg.skipped for leg in legs) / max(
                self.counts.documents(inquiry.asker, everything), 1
            )
        return Plan(inquiry.search, inquiry.mode, tuple(leg.restriction for leg in legs), max(share, 0.0))

    def _legs(self, inquiry: Inquiry, option: Option, keep: float | None) -> list[_Leg]:
        legs, reasons = [], []
        for target in inquiry.targets:
            wanted = Circumstances(keep or target.state.keep, must_pay=keep is None, caution=option.caution)
            try:
                legs.append(self._leg(inquiry, target, *self._inferred(inquiry, target, wanted)))
            except RunsWhole as reason:
                reasons.append(reason)
        if not legs:
            raise reasons[0]
        return legs

    def _leg(self, inquiry: Inquiry, target: Target, route: Route, classified: float) -> _Leg:
        name = None if inquiry.is_alone else target.index.name
        exception = out_of_vocabulary_query(route, inquiry.query_for(target))
        restriction = Restriction(route, name, self.tables.definition(target.index).has_runs, exception)
        return _Leg(restriction, (1 - route.share) * classified)

    def _pinned(self, inquiry: Inquiry, target: Target, codes: list[str]) -> tuple[Route, float]:
        documents = self._visible(inquiry, target)
        model = self.catalog.model(target.binding.model)
        about = f"{model.id}:{documents.bit_length()}"
        sizes = self.counts.qualifying(inquiry.asker, target.index.name, [], about, model.classes).by_class
        return pinned_route(model, codes, sizes, self.tables.definition(target.index).has_runs), float(
            sizes.sum()
        )

    def _inferred(self, inquiry: Inquiry, target: Target, wanted: Circumstances) -> tuple[Route, float]:
        index, census, router = target.index, target.state.census, target.router()
        evidence, visible = inquiry.query_for(target), self._visible(inquiry, target)
        table = str(target.state.table)
        written, added, changed = self.counts.growth(inquiry.asker, index, census, table, router.classes)
        self._on_change(index, target.state, changed)
        if changed > 1:
            raise RunsWhole("most of the index is newer than its calibration")
        outgrown = written.by_class > _OUTGROWN * router.class_sizes if written.documents else None
        circumstances = replace(
            wanted,
            favours_title=evidence.favours(target.binding.fields.title, target.binding.fields.text),
            outgrown=outgrown,
            changed=changed,
        )
        kinds = _conditions(evidence, inquiry.search.post_filter)

        def route(in_part: bool) -> Route:
            """`in_part` says that something besides the query keeps documents from this caller."""
            if not (in_part or any(kinds)):
                return router.route(evidence.text, circumstances)
            everything = np.ones_like(router.class_sizes)
            shares = [
                self._qualifying(inquiry, target, one) if one or in_part else everything for one in kinds
            ]
            return router.route(evidence.text, replace(circumstances, conditions=shares))

        found = route(_through_filter(inquiry, target))
        # Counted documents that the caller does not see, as under document-level security, act as a filter.
        # They are counted once they could be more of the route than it is allowed to lose.
        unseen = census.documents - (visible - written.documents)
        if unseen > (1 - wanted.keep) * found.share * census.classified:
            found = route(in_part=True)
        # New documents of a class that has not outgrown its count are taken to lie where the old ones do.
        spread = 0.0 if outgrown is None else float(written.by_class[~outgrown].sum())
        return found, census.classified + min(spread, added)

    def _visible(self, inquiry: Inquiry, target: Target) -> int:
        """A cluster may pass over a forbidden index in silence, and its route must not be told then."""
        if documents := self.counts.documents(inquiry.asker, target.index.name):
            return documents
        raise RunsWhole("it finds no documents there")

    def _qualifying(self, inquiry: Inquiry, target: Target, conditions: list[Query]) -> Vector:
        if not inquiry.is_alone:
            conditions = [*conditions, {"term": {"_index": target.index.name}}]
        about, router = str(target.state.table), target.router()
        found = self.counts.qualifying(inquiry.asker, inquiry.expression, conditions, about, router.classes)
        return np.minimum(found.by_class / np.maximum(router.class_sizes, 1), 1, dtype=np.float32)


def warm_up_routing() -> None:
    router = tiny_router()
    router.route("known not", Circumstances(0.95))
    router.class_probabilities("known", 1)
    gains(router, "known", ["known"], [1.0])
    warm_up_keywords()


def _conditions(evidence: QueryEvidence, post_filter: Query | None) -> list[list[Query]]:
    """What each kind of answer meets: the filters, and the filters with each reward."""
    if len(evidence.rewards) > _MOST_REWARDS:
        raise RunsWhole("many conditions besides its words rank it")
    filters = [*evidence.filters, *filter(None, [post_filter])]
    return [filters, *([*filters, reward] for reward in evidence.rewards)]


def _through_filter(inquiry: Inquiry, target: Target) -> bool:
    """Whether the search may reach the index through a filtered alias, which a count then passes too."""
    aliases = target.index.alias_filters
    return bool(aliases) and (inquiry.expression in aliases or not inquiry.is_alone)
