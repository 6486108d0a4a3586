"""Search bodies, and queries and relevance judgments as lines, tables, BEIR's files or TREC's."""

import json
import os
import re
from collections.abc import Iterable

from classmark.engine.errors import ClassmarkError
from classmark.files.columns import PartFinder
from classmark.files.opening import as_text, name_of, open_bytes
from classmark.files.reader import read_rows
from classmark.files.rows import Broken, Row, refuse
from classmark.retrieval.query.templates import EXAMPLE, Template, checked_template

_AS_JSON = f"Write one body, with no comments or trailing commas, and the placeholder in quotes: {EXAMPLE}"
LONGEST_SEARCH = 1 << 20  # characters
_REQUEST_LINE = re.compile(r"\A(\s*)(?:GET|POST) [^\s?]*_search *$", re.MULTILINE)
_QUERY_COLUMNS = {
    "id": ("query_id", "qid", "id", "_id", "topic_id"),
    "text": (
        "query",
        "text",
        "query_text",
        "question",
        "q",
        "queries",
        "top_queries",
        "search_term",
        "title",
    ),
}
_NUMBERED = re.compile(r"([A-Za-z_-]*)(\d+) +(.+)")
_TOPIC = re.compile(r"<num>\s*(?:Number:)?\s*([^\s<]+).*?<title>\s*(?:Topic:)?([^<]*)", re.DOTALL)

_QREL_COLUMNS = {
    "id": ("query_id", "qid", "query", "topic"),
    "text": ("corpus_id", "doc_id", "docno", "document_id", "document", "pid"),
    "grade": ("score", "relevance", "rel", "grade", "rating", "label"),
}
_GRADE = re.compile(r"(-?\d{1,6})(?:[.,]0+)?")


def read_template(path: str | os.PathLike[str], encoding: str | None = None) -> Template:
    """A search body with `{{query}}` in a string. A line such as `GET news/_search` may stand above it."""
    name = name_of(os.fspath(path))
    with open_bytes(os.fspath(path)) as stream:
        text = as_text(stream, encoding).read(LONGEST_SEARCH + 1)
    if len(text) > LONGEST_SEARCH:
        raise ClassmarkError(f"{name} is over {LONGEST_SEARCH:,} characters long. Give one search body.")
    try:
        text.encode()
        return checked_template(json.loads(_REQUEST_LINE.sub(r"\1", text, count=1)), name)
    except UnicodeError:
        raise ClassmarkError(f"{name} is not {encoding or 'UTF-8'}. Name its --encoding.") from None
    except (ValueError, RecursionError) as error:
        raise ClassmarkError(f"{name} is not JSON ({error}). {_AS_JSON}") from None


def read_queries(path: str | os.PathLike[str], encoding: str | None = None) -> dict[str, str]:
    """Each query's text by its id. Queries with no ids are numbered from 1."""
    queries: dict[str, str] = {}
    for row, key, text in _keyed_queries(path, encoding):
        if queries.setdefault(key, text) != text:
            refuse(Broken(row.where, f'The id "{key}" belongs to an earlier query. Give each its own.'))
    return queries


def read_query_log(path: str | os.PathLike[str], encoding: str | None = None) -> list[str]:
    """The texts alone. What stands beside them, such as a date or a user, may repeat."""
    return [text for _, _, text in _keyed_queries(path, encoding)]


def _keyed_queries(path: str | os.PathLike[str], encoding: str | None) -> list[tuple[Row, str, str]]:
    rows = [
        refuse(it) if isinstance(it, Broken) else it
        for it in read_rows(os.fspath(path), _QUERY_COLUMNS, encoding)
    ]
    pairs = list(_by_name(rows))
    if rows and rows[0].from_table and all(text is None for _, text in pairs):
        pairs = list(_by_shape(rows))
    lines = [text for identifier, text in pairs if identifier is None and isinstance(text, str)]
    if len(lines) == len(pairs) > 0 and (found := _ids_in_text(lines)):
        return [(rows[0], *pair) for pair in found.items()]
    queries = []
    for number, (row, (identifier, text)) in enumerate(zip(rows, pairs, strict=True), 1):
        if identifier is None and (text is None or text == ""):
            continue  # logs hold empty searches
        if not isinstance(text, str) or not text.strip():
            remedy = 'Put it in a field named "query", or remove the line.'
            refuse(Broken(row.where, f"There is no query here. {remedy}"))
        queries.append((row, str(number if identifier is None else identifier).strip(), text.strip()))
    if not queries:
        remedy = 'Write one a line, or put them in a field named "query".'
        raise ClassmarkError(f"{name_of(os.fspath(path))} has no queries. {remedy}")
    return queries


def _ids_in_text(lines: list[str]) -> dict[str, str]:
    """TREC topics, or lines that all begin with an id and a space, as when an editor has replaced tabs."""
    if lines[0] == "<top>":
        topics = (_TOPIC.search(topic) for topic in " ".join(lines).split("<top>"))
        return {topic[1]: topic[2].strip() for topic in topics if topic}
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    queries = {match[1] + match[2]: match[3] for match in numbered}
    return queries if len(queries) == len(lines) > 2 and len({match[1] for match in numbered}) == 1 else {}


def _by_name(rows: list[Row]) -> Iterable[list[object]]:
    finder = PartFinder(_QUERY_COLUMNS)
    return (finder.parts(row.values) for row in rows)


def _by_shape(rows: list[Row]) -> Iterable[list[object]]:
    """With no known header, the text is the wordiest column and the id is the first other one."""
    columns = [[row.values.get(key) or "" for row in rows] for key in rows[0].values]
    columns = [column for column in columns if any(column)]
    texts = max(reversed(columns), key=_wordiness)
    ids = next((column for column in columns if column is not texts), None)
    if ids and ids is not columns[0] and len(set(ids)) < len(ids):
        ids = None  # a log's counts
    return ([ids[place] or None if ids else None, text] for place, text in enumerate(texts))


def _wordiness(column: list[str]) -> tuple[int, int]:
    """Cells of several words first, then cells that are a word with no digit."""
    worded = [cell for cell in column if any(map(str.isalpha, cell))]
    return sum(" " in cell for cell in worded), sum(not any(map(str.isdigit, cell)) for cell in worded)


def read_qrels(path: str | os.PathLike[str], encoding: str | None = None) -> dict[str, dict[str, int]]:
    """Grades by query id and document id."""
    finder = PartFinder(_QREL_COLUMNS)
    qrels: dict[str, dict[str, int]] = {}
    for row in read_rows(os.fspath(path), _QREL_COLUMNS, encoding):
        if isinstance(row, Broken):
            refuse(row)
        cells = _cells(row, finder)
        grade = _GRADE.fullmatch(cells[-1]) if len(cells) in (3, 4) else None
        if grade is None:
            refuse(Broken(row.where, "Write a judgment as: query id, 0, document id, whole-number grade."))
        query, document = cells[0], cells[-2]
        if qrels.setdefault(query, {}).setdefault(document, int(grade[1])) != int(grade[1]):
            refuse(Broken(row.where, f'"{document}" already has another grade for "{query}". Keep one.'))
    if not qrels:
        raise ClassmarkError(f"{name_of(os.fspath(path))} has no judgments. Leave out --qrels to do without.")
    return qrels


def _cells(row: Row, finder: PartFinder) -> list[str]:
    values = finder.parts(row.values) if row.headed and len(row.values) > 1 else row.values.values()
    cells = [str(value).strip() for value in values if value is not None]
    return cells if len(cells) > 2 else " ".join(cells).split()
