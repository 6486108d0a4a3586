"""What routing keeps and saves on all of arXiv.

- Indices: the baseline is an ordinary unsorted index, written and searched with no gateway. The routed one
  is attached, and filled and searched through a gateway. Both have one shard, and the query and request
  caches off. They are measured as loaded, and again once each is merged to one segment. The first site is
  then calibrated again, and the others keep their verdicts.
- Calibration is given the search bodies and no query log. Queries come from the test split: two or three
  words of a title, whole titles, and abstracts. The warm-up has other queries than those that are timed.
- Kept: the share of the baseline's top 10 that the routed search returns. The two indices order equal
  scores differently, so a hit that ties with the tenth counts as kept.
- Speed: the client's mean plain time over its mean routed time. The two take turns at going first.
  Audits run meanwhile, as they would for a user, but the frequent ones that confirm a verdict have ended.
  A second pass under `filter` shows classes alone.
"""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean, median
from typing import Any

import msgspec

import classmark
from benchmarks.gateway import LeanClient
from benchmarks.harness import Bench, Record, columns
from benchmarks.search_sites import (
    SEARCHES,
    STANDARD,
    STEMMED,
    WORDS,
    load,
    merge,
    queries_of,
    recombined,
    scratch_index,
)
from classmark.retrieval.query.templates import filled
from tests.gateway_fixtures import RunningGateway

HEADER = [
    *("Search", "Plain, ms", "`auto` takes", "Speed", "Added, ms", "Kept"),
    *("`filter`: speed", "Kept", "Searched"),
]
AUDITS = ["New shape", "Searches before it is routed", "Speed", "Audited", "Load added"]
PLAIN_ROWS = [("plain", length) for length in ("words", "titles", "abstracts")]
ROWS = [*PLAIN_ROWS, *((name, "titles") for name in SEARCHES if name != "plain")]
_WARM_UP = 0.15  # of the queries
_ROUND, _RECORDED_SECONDS = 50, 0.7
_PATIENCE = 5000  # searches of a new shape
_ONE_SHAPE = 60  # words. A shorter abstract may count as a query of middle length

Row = Sequence[object]


@dataclass(frozen=True)
class Answer:
    seconds: float
    scores: dict[str, float]
    numbers: Any
    route: Record


class Site:
    """A plain index and a routed one, and three ways to search them."""

    def __init__(self, bench: Bench, gateway_url: str, plain: str, routed: str) -> None:
        self.bench, self.client, self.plain, self.routed = bench, classmark.connect(bench.url), plain, routed
        self.direct, self.through = LeanClient(bench.url), LeanClient(gateway_url)
        self.queries = queries_of(bench.records("arxiv", "test"))

    def calibrate(self, names: Sequence[str], route_facets: bool = False) -> None:
        searches = [SEARCHES[name] for name in names]
        classmark.calibrate(self.client, self.routed, searches=searches, route_facets=route_facets)

    def table(self, title: str, rows: Sequence[tuple[str, str]], exact: bool = True) -> None:
        segments = [
            len(self.client.cat.segments(index=it, format="json")) for it in (self.plain, self.routed)
        ]
        heading = f"{title}. Segments: {segments[0]} plain, {segments[1]} routed"
        self.bench.table(heading, HEADER, (self._row(name, length, exact) for name, length in rows))

    def audits(self) -> list[Row]:
        """On shapes that calibration never saw. With a tie breaker, the cluster can skip no match."""
        unseen = {"A boosted text": {"fields": ["title", "text^2.5"]}, "A tie breaker": {"tie_breaker": 0.25}}
        return [(name, *self._audited(WORDS["multi_match"] | more)) for name, more in unseen.items()]

    def _audited(self, multi_match: Record) -> Row:
        texts = (it for it in self.queries["abstracts"][2000:] if len(it.split()) > _ONE_SHAPE)
        bodies = (filled({"query": {"multi_match": multi_match}}, text) for text in texts)
        routes = (_ask(self.through, self.routed, body).route for body in islice(bodies, _PATIENCE))
        if (learning := next((n for n, route in enumerate(routes) if route), None)) is None:
            return f"over {_PATIENCE:,}", "", "", ""
        settling, timed = list(islice(bodies, 100)), list(islice(bodies, 3000))
        for body in settling:  # until every worker has heard
            _ask(self.through, self.routed, body)
        before = self._compared()
        routed = fmean(_ask(self.through, self.routed, body).seconds for body in timed)
        plain = fmean(_ask(self.direct, self.routed, body).seconds for body in settling)
        audits = self._compared() - before
        load = audits * (plain + routed) / (len(timed) * routed)
        return learning, f"{plain / routed:.1f}x", f"{audits} of {len(timed):,}", f"{load:.1%}"

    def _compared(self) -> int:
        return sum(one.compared for one in classmark.status(self.client, self.routed).indices[0].shapes)

    def _confirm(self, name: str, length: str, mode: str) -> None:
        """Send other queries than the timed ones, until audits have become rare."""
        bodies = [filled(SEARCHES[name], text) for text in self.queries[length][-2000:]]
        for start in range(0, _ROUND if self.bench.quick else len(bodies), _ROUND):
            before = self._compared()
            for body in bodies[start : start + _ROUND]:
                _ask(self.through, self.routed, body, mode)
            time.sleep(_RECORDED_SECONDS)
            if self._compared() - before < _ROUND / 10:
                return

    def _turns(self, bodies: Sequence[Record], mode: str) -> tuple[list[Answer], list[Answer]]:
        """The plain answers and the gateway's, after the warm-up."""
        ways, answers = [(self.direct, self.plain, ""), (self.through, self.routed, mode)], ([], [])
        for turn, body in enumerate(bodies):
            for way in (turn % 2, 1 - turn % 2):  # so that neither gains by always following the other
                answers[way].append(_ask(*ways[way][:2], body, ways[way][2]))
        warm = round(len(bodies) * _WARM_UP / (1 + _WARM_UP))
        return answers[0][warm:], answers[1][warm:]

    def _row(self, name: str, length: str, exact: bool) -> Row:
        count = 40 if self.bench.quick else 1150 if name == "plain" and length != "abstracts" else 345
        bodies = [filled(SEARCHES[name], text) for text in self.queries[length][:count]]
        for mode in "", "filter":
            self._confirm(name, length, mode)
        # Apart, since a search is quicker on an index that has just read the same words.
        (plain, auto), (again, filtered) = self._turns(bodies, ""), self._turns(bodies, "filter")
        if exact and any(
            it.numbers != own.numbers for it, own in zip(auto + filtered, plain * 2, strict=True)
        ):
            raise RuntimeError(f"{name}, {length}: a total or a facet is not the plain search's")
        mean = [fmean(one.seconds for one in some) for some in (plain, auto, again, filtered)]
        added = median(one.seconds - own.seconds for one, own in zip(auto, plain, strict=True))
        return (
            f"{length}, {name}".removesuffix(", plain"),
            f"{1000 * mean[0]:.1f}",
            Counter(_plan(one.route) for one in auto).most_common(1)[0][0],
            f"{mean[0] / mean[1]:.2f}x",
            f"{1000 * added:+.2f}",
            _kept(plain, auto),
            f"{mean[2] / mean[3]:.2f}x",
            _kept(plain, filtered),
            f"{fmean(one.route.get('share', 1) for one in filtered):.1%}",
        )


def run(bench: Bench) -> None:
    records = bench.records("arxiv", "train", 8_000 if bench.quick else None)
    labelled, discovered = bench.model("arxiv"), classmark.discover(*columns(records)[::2]).model
    sites = [
        ("arXiv", STANDARD, labelled, 1, ROWS),
        ("Ten times arXiv", STANDARD, labelled, 10, PLAIN_ROWS[:2]),
        ("With stems, synonyms and nested fields", STEMMED, labelled, 1, PLAIN_ROWS),
        (f"With {len(discovered.classes)} discovered classes", STANDARD, discovered, 1, PLAIN_ROWS),
    ]
    client = classmark.connect(bench.url)
    with RunningGateway(bench.url) as gateway:
        for title, mappings, model, times, rows in sites:
            with scratch_index(client) as plain, scratch_index(client) as routed:
                load(client, bench.url, plain, mappings, None, recombined(records, times))
                load(client, gateway.url, routed, mappings, model, recombined(records, times))
                _measure(Site(bench, gateway.url, plain, routed), title, rows)


def _measure(site: Site, title: str, rows: Sequence[tuple[str, str]]) -> None:
    names = [name for name, _ in rows if name != "plain"]
    site.calibrate(names)
    site.table(f"{title}, as loaded", rows)
    merge(site.client, site.plain)
    merge(site.client, site.routed)
    if names:
        site.calibrate(names)
    site.table(f"{title}, merged", rows)
    if names and not site.bench.quick:
        site.bench.table("Audits, with abstracts as queries", AUDITS, site.audits())
        site.calibrate(["facets"], route_facets=True)
        site.table(f"{title}, merged, under `--route-facets`", [("facets", "titles")], exact=False)


def _ask(caller: LeanClient, index: str, body: Record, mode: str = "") -> Answer:
    target = f"/{index}/_search?request_cache=false" + (f"&classmark={mode}" if mode else "")
    seconds = caller.seconds("POST", target, msgspec.json.encode(body | {"_source": False}))
    response = msgspec.json.decode(caller.content)
    scores = {hit["_id"]: hit["_score"] for hit in response["hits"]["hits"]}
    numbers = response["hits"]["total"], response.get("aggregations")
    return Answer(seconds, scores, numbers, response.get("classmark", {}))


def _plan(route: Record) -> str:
    return " and ".join(name for name in ("classes", "keywords") if route.get(name)) or (
        "split" if route else "whole"
    )


def _kept(plain: Sequence[Answer], routed: Sequence[Answer]) -> str:
    def share(own: dict[str, float], other: dict[str, float]) -> float:
        last = min(own.values())
        same = sum(key in own or score == last for key, score in other.items())
        lost = sum(score > last and key not in other for key, score in own.items())
        return min(same, len(own) - lost) / len(own)

    return f"{fmean(share(a.scores, b.scores) for a, b in zip(plain, routed, strict=True) if a.scores):.1%}"
