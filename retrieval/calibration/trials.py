"""The experiment behind calibration: count an index, then see where plain searches find their hits."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from classmark.engine.progress import Progress
from classmark.mappings.document.ordinal import Ranked
from classmark.retrieval.calibration.counting import (
    CHARACTERS_READ,
    CellCounts,
    CellCutter,
    Document,
    UsualLengths,
)
from classmark.retrieval.calibration.fitting import Trial
from classmark.retrieval.calibration.index_reader import IndexReader, share_to_count
from classmark.retrieval.calibration.proving import HeldOut
from classmark.retrieval.calibration.sample_queries import LOGGED, Drawn, draw_queries
from classmark.retrieval.cells.matrix import Reading
from classmark.retrieval.cells.policy import TOP, Length, Policy
from classmark.retrieval.cells.router import Router
from classmark.retrieval.query.syntax import Query

SOURCES = 1200  # documents that queries are drawn from
_FEWEST_SOURCES = 300  # do for a small index. They prove wider routes, where narrow ones would save no time
_ENOUGH_LOGGED = 300  # of one length, to do without drawn queries
_ENOUGH_TITLED = 150
_MOST_IN_TITLES = 700
_MOST_CLAUSES = 800  # clusters refuse a query of over 1,024
_HELD_OUT_AT_ONCE = 0.04  # of the documents
_MOST_READINGS = 8_000_000  # pairs of a query and a cell


class _Source(NamedTuple):
    """A document that queries are drawn from, with its exact copies, which are held out along with it."""

    copies: list[Document]
    cell: int


class Experiment:
    def __init__(
        self, reader: IndexReader, model: Ranked, classified: int, log: Sequence[str], track: Progress
    ) -> None:
        """Reads the index. `router` is then complete but for its policies."""
        self._reader, self._fields, self._log, self._track = reader, reader.fields, log, track
        analysis = reader.analysis(log)
        self._random = random.Random(0)
        glimpse = reader.sample(200)
        self._scales = UsualLengths.of(glimpse)
        characters = 1 + sum(len(one.title) + len(one.text) for one in glimpse) / max(len(glimpse), 1)
        share = share_to_count(classified, characters)
        cutter = CellCutter(model, int(share * classified))
        self._sources: list[_Source] = []
        self._most_sources = min(SOURCES, max(_FEWEST_SOURCES, classified // 10))
        tallies, counted = self._scales.tally([], 0), 0
        stream = track((one for page in reader.pages(share, characters) for one in page), "Counting")
        for cell, documents in _runs(stream, cutter):
            tallies += self._scales.tally(documents, cell)
            analysis.read((f"{one.title}\n{one.text}" for one in documents), CHARACTERS_READ)
            for document in documents:
                counted += 1
                self._consider(document, documents, cell, counted)
        self._sources = list({source.copies[0].id: source for source in self._sources}.values())
        self._random.shuffle(self._sources)
        cells = cutter.finish()
        self._counts = CellCounts(tallies, cells, analysis)
        self.router = Router(
            tuple(model.classes), classified, counted, reader.is_sorted, cells, self._counts.matrix()
        )

    def queries(self) -> dict[Length, list[Drawn]]:
        """The logged queries, and drawn ones for each length that the log has too few of."""
        lengths, logged = self._drawn.copy(), self._by_length([Drawn(LOGGED, text) for text in self._log])
        for length, queries in logged.items():
            lengths[length] = queries + (lengths[length] if len(queries) < _ENOUGH_LOGGED else [])
        most = max(_MOST_READINGS // 4 // len(self.router.cells.shares), 100)
        return {length: queries[:most] for length, queries in lengths.items()}

    def trials(self, lengths: dict[Length, list[Drawn]]) -> dict[tuple[Length, bool], list[Trial]]:
        """Trials by length, and by whether the search favours titles."""
        asked = [(length, False, query) for length, queries in lengths.items() for query in queries]
        if self._fields.title and self._fields.text:
            asked += [(key, True, query) for key, some in lengths.items() for query in some[:_MOST_IN_TITLES]]
        searches = [self.query(query.text, in_titles) for _, in_titles, query in asked]
        edges, trials = self.router.cells.edges, defaultdict(list)
        found = self._track(self._reader.top_hits(searches), "Searching")
        for (length, in_titles, query), hits in zip(asked, found, strict=True):
            own = self._copies.get(query.source, ())
            if len(top := np.array([ordinal for key, ordinal in hits if key not in own][:TOP])):
                placed = top[(top >= edges[0]) & (top < edges[-1])]
                places = np.searchsorted(edges, placed, side="right") - 1
                reading, style = self._folds[query.source].read(query.text), "" if in_titles else query.style
                trials[length, in_titles].append(Trial(style, reading, places, len(top) - len(placed)))
        return trials

    def described(self, length: Length) -> Iterator[tuple[Reading, int]]:
        """Drawn queries as read by routers that never counted their documents, and those documents' cells.

        Those made from titles will do alone if they are enough, since people choose words as titles do.
        """
        cells = {source.copies[0].id: source.cell for source in self._sources}
        titled = [query for query in self._by_subject[length] if query.style.startswith("title")]
        for query in titled if len(titled) >= _ENOUGH_TITLED else self._by_subject[length]:
            yield self._folds[query.source].read_subject(query.text), cells[str(query.source)]

    def held_out(
        self, lengths: dict[Length, list[Drawn]], policies: dict[str, Policy]
    ) -> dict[Length, list[HeldOut]]:
        folds = {id(router): router for router in self._folds.values()}
        routers = {key: replace(router, policies=policies) for key, router in folds.items()}
        return {
            length: [
                HeldOut(
                    one.text, routers[id(self._folds[one.source])], self._copies.get(one.source, frozenset())
                )
                for one in some
            ]
            for length, some in lengths.items()
        }

    def query(self, text: str, in_titles: bool = False) -> Query:
        fields = [self._fields.title] if in_titles else self._fields.title_and_text
        return {"multi_match": {"query": text, "fields": fields, "lenient": True}}

    def _by_length(self, queries: Sequence[Drawn]) -> defaultdict[Length, list[Drawn]]:
        lengths = defaultdict(list)
        for query in queries:
            if len((reading := self.router.read(query.text)).known):
                lengths[Length.of(reading)].append(query)
        return lengths

    def _consider(self, document: Document, neighbours: list[Document], cell: int, seen: int) -> None:
        """Reservoir sampling."""
        place = seen - 1 if seen <= self._most_sources else int(self._random.random() * seen)
        if place < self._most_sources:
            copies = [one for one in neighbours if one.text == document.text and one.title == document.title]
            self._sources[place : place + 1] = [_Source(copies, cell)]

    @cached_property
    def _drawn(self) -> defaultdict[Length, list[Drawn]]:
        sources = [source.copies[0] for source in self._sources]
        most_words = _MOST_CLAUSES // max(len(self._fields.title_and_text), 2)
        return self._by_length(
            draw_queries(sources, self.router.matrix, self.router.counted, most_words, self._random)
        )

    @cached_property
    def _by_subject(self) -> defaultdict[Length, list[Drawn]]:
        """By their length without stop words. Their readings are too large to keep for `described`."""
        lengths = defaultdict(list)
        for query in chain.from_iterable(self._drawn.values()):
            if (reading := self._folds[query.source].read_subject(query.text)).matches:
                lengths[Length.of(reading)].append(query)
        for some in lengths.values():
            self._random.shuffle(some)
        return lengths

    @cached_property
    def _copies(self) -> dict[str | None, frozenset[str]]:
        return {source.copies[0].id: frozenset(one.id for one in source.copies) for source in self._sources}

    @cached_property
    def _folds(self) -> dict[str | None, Router]:
        """For each source, a router that has not counted it: its own words would give it away."""
        routers: dict[str | None, Router] = {None: self.router}
        step = max(int(_HELD_OUT_AT_ONCE * self.router.counted), 1)
        for start in range(0, len(self._sources), step):
            fold = self._sources[start : start + step]
            left_out = [tally for source in fold for tally in self._scales.tally(*source)]
            router = replace(self.router, matrix=self._counts.matrix(left_out))
            routers |= {source.copies[0].id: router for source in fold}
        return routers


def _runs(documents: Iterable[Document], cutter: CellCutter) -> Iterator[tuple[int, list[Document]]]:
    """Each cell's documents, in several parts where very many share one ordinal."""
    for (cell, _), run in groupby(
        enumerate(documents), lambda pair: (cutter.cell_of(pair[1]), pair[0] >> 12)
    ):
        yield cell, [document for _, document in run]
