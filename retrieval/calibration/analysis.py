"""Learns how an index's analyzers read words, so that routing reads a query as the index does.

A query's word then stands for all the words that it matches, by a stem or as a synonym, and a stop word for
none. That is worked into the routing matrix, so a search pays nothing for it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from opensearchpy import AuthorizationException, OpenSearch, RequestError
from scipy import sparse

from classmark.engine.text.keyword_table import KeywordTable, find_rows
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.mappings.binding.definition import Definition
from classmark.mappings.document.sources import SourceFields
from classmark.retrieval.cells.matrix import TITLE_SALT

MOST_WORDS = 200_000  # the commonest. Rarer ones stand for themselves
_MOST_STEMMED = 50_000  # an index with more words has seen most of their forms
_AT_ONCE = 1000  # the cluster gives at most 10,000 tokens
_MOST_TOKENS = 3  # for a word, on average. An analyzer that makes more cuts words into n-grams
_MOST_MATCHED = 50
_STANDARD = {("standard", "standard")}

Pairs = set[tuple[str, str]]
"""Analyzers: each of the index's, with the one that searches it."""


class Matches(NamedTuple):
    """Keyword i finds the documents of each keyword j for which `found[i, j]`."""

    found: sparse.csr_array
    dropped: NDArray[np.bool_]


class Analysis:
    def __init__(
        self, client: OpenSearch, index: str, definition: Definition, fields: SourceFields, log: Sequence[str]
    ) -> None:
        self._client, self._index = client, index
        whole = {pair for path in fields.title_and_text for pair in definition.analyzers(path)}
        in_titles = definition.analyzers(fields.title) if fields.title else set()
        views = (np.uint64(0), whole), (TITLE_SALT, in_titles)
        self._views = [(salt, pairs) for salt, pairs in views if pairs - _STANDARD]
        self._spellings: dict[int, str] = {}
        self._tokens: dict[tuple[str, int], list[str]] = {}  # by analyzer and number of spelling
        self._asked = [*_synonyms(definition.settings.get("analysis", {})), *log]

    def read(self, texts: Iterable[str], limit: int) -> None:
        """Note how the words of some documents are spelt."""
        if self._views:
            words = read_vocabulary(texts, limit)
            for number, hashed in enumerate(words.hashes.tolist()):
                if hashed not in self._spellings:
                    self._spellings[hashed] = words.spell(number)

    def query_keys(self) -> NDArray[np.uint64]:
        """Keywords that may be in queries and in no document: those of the log, synonyms, and stems."""
        texts = [*self._asked, *sorted(self._stems())] if self._views else []
        self.read(texts, 10_000)
        hashes = read_vocabulary(texts, 10_000).hashes
        return np.concatenate([hashes[:0], *(hashes ^ salt for salt, _ in self._views)])

    def matches(self, table: KeywordTable, keywords: int, first: NDArray[np.uint64]) -> Matches | None:
        """For a table with the commonest keywords first. Those of `first` are analyzed in any case."""
        hashes = np.array(list(self._spellings), np.uint64)
        spellings, tokens = list(self._spellings.values()), self._tokens
        found, dropped = sparse.csr_array((keywords, keywords), dtype=np.bool_), np.zeros(keywords, np.bool_)
        unread = np.ones(keywords, np.bool_)
        for salt, pairs in self._views:
            rows = find_rows(table, hashes ^ salt)
            order = np.argsort(np.where(np.isin(hashes ^ salt, first), -1, rows), kind="stable")
            words = order[rows[order] >= 0][:MOST_WORDS].tolist()
            silent = np.ones(len(words), np.bool_)
            for pair in sorted(pairs):
                if not all(self._analyze(name, words, spellings) for name in pair):
                    continue
                numbers: dict[str, int] = {}
                indexed, searched = ([tokens[name, word] for word in words] for name in pair)
                for token in (token for some in (indexed, searched) for each in some for token in each):
                    numbers.setdefault(token, len(numbers))
                held, asked = (
                    _incidence(some, rows[words], numbers, keywords) for some in (indexed, searched)
                )
                broad = np.asarray(held.sum(axis=0) > _MOST_MATCHED)  # such as the digit of many words
                found += asked @ sparse.diags_array(~broad, dtype=np.bool_) @ held.T
                silent &= np.array([not each for each in searched], np.bool_)
                unread[rows[words]] = False
            dropped[rows[words]] = silent & ~unread[rows[words]]
        if unread.all():
            return None
        return Matches(
            sparse.csr_array(found + sparse.diags_array(~dropped, dtype=np.bool_), dtype=np.int32), dropped
        )

    def _stems(self) -> set[str]:
        """A form of a word that no document has is then known by its beginning."""
        spellings = list(self._spellings.values())
        words = list(range(min(len(spellings), _MOST_STEMMED)))
        searching = {name for _, pairs in self._views for _, name in pairs - _STANDARD}
        analyzers = [name for name in sorted(searching) if self._analyze(name, words, spellings)]
        stems = {token for name in analyzers for word in words for token in self._tokens[name, word]}
        return stems.difference(spellings)

    def _analyze(self, analyzer: str, words: list[int], spellings: list[str]) -> bool:
        """Add each word's tokens. False if we may not ask, or if the analyzer does not keep words whole."""
        tokens = self._tokens
        new = [word for word in words if (analyzer, word) not in tokens]
        for start in range(0, len(new), _AT_ONCE):
            batch = new[start : start + _AT_ONCE]
            texts = [spellings[word] for word in batch]
            try:
                reply = self._client.indices.analyze(
                    index=self._index, body={"analyzer": analyzer, "text": texts}
                )
            except (AuthorizationException, RequestError):
                return False
            if len(reply["tokens"]) > _MOST_TOKENS * len(batch) + 100:
                return False
            # Offsets count UTF-16 units, with one between texts.
            ends = np.cumsum([len(text.encode("utf-16-le")) // 2 + 1 for text in texts])
            owners = np.searchsorted(
                ends[:-1], [token["start_offset"] for token in reply["tokens"]], side="right"
            )
            tokens |= {(analyzer, word): [] for word in batch}
            for owner, token in zip(owners.tolist(), reply["tokens"], strict=True):
                tokens[analyzer, batch[owner]].append(token["token"])
        return True


def _incidence(
    tokens: Sequence[list[str]], rows: NDArray[np.int32], numbers: Mapping[str, int], keywords: int
) -> sparse.csr_array:
    columns = [numbers[token] for each in tokens for token in each]
    places = np.repeat(rows, [len(each) for each in tokens]), np.array(columns, np.int64)
    return sparse.csr_array((np.ones(len(columns), np.bool_), places), (keywords, len(numbers)))


def _synonyms(analysis: Mapping[str, Any]) -> Iterator[str]:
    for one in analysis.get("filter", {}).values():
        rules = one.get("synonyms", [])
        yield from [rules] if isinstance(rules, str) else rules
