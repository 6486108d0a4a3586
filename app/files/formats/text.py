"""Files of text: tells the formats apart by how they begin, and reads the two that are bare lines."""

import io
import re
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import IO

from classmark.engine.errors import ClassmarkError
from classmark.files.formats import annif, json_rows
from classmark.files.formats.json_rows import as_documents
from classmark.files.formats.tables import SINGLE_COLUMN, find_layout, read_grid, table_rows
from classmark.files.rows import WRONG_ENCODING, Broken, Names, Row, Rows, is_decoded

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv"}
_VOCABULARY_SUFFIXES = {".ttl", ".nt", ".rdf"}
_CHUNK = 2**16
_JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$')
_FASTTEXT_LINE = re.compile(r'(.*[ \t])?"?(__label__[^\s,]++,?)+(\s|$)')
# A label, and the punctuation that parts it from what follows.
_FASTTEXT_LABEL = re.compile(r'__label__(\S+?)"?(?:\s*+[,;|])?(?=\s|$|"?__label__)')


def text_rows(text: IO[str], name: str, suffix: str, names: Names) -> Rows:
    if suffix in _VOCABULARY_SUFFIXES:
        raise ClassmarkError(f"{name} is a vocabulary, and holds no documents. Give it with --taxonomy.")
    head = text.read(_CHUNK)
    is_json = suffix in JSON_SUFFIXES or _JSON.match(head)
    if is_json and json_rows.spans_lines(head):
        rows = json_rows.stream_rows(head, iter(partial(text.read, _CHUNK), ""), name)
        return as_documents(json_rows.unwrapped(rows, name, names))
    head += text.readline()
    lines = chain(io.StringIO(head), text)
    if is_json:
        return as_documents(json_rows.unwrapped(json_rows.line_rows(lines, name), name, names))
    if _FASTTEXT_LINE.match(head.lstrip()):
        return _line_rows(lines, name, names, labelled=True)
    if annif.is_corpus(head, names):
        return annif.corpus_rows(lines, name, names)
    layout = find_layout(head, names) or (SINGLE_COLUMN if suffix in TABLE_SUFFIXES else None)
    return table_rows(read_grid(lines, name, layout), names) if layout else _line_rows(lines, name, names)


def _line_rows(lines: Iterable[str], name: str, names: Names, *, labelled: bool = False) -> Rows:
    """One text a line. In fastText's format, the words that begin `__label__` are its labels."""
    text, label = names["text"][0], names.get("label", ("labels",))[0]
    for number, line in enumerate(lines, 1):
        where = f"{name}:{number}"
        if not is_decoded(line):
            yield Broken(where, WRONG_ENCODING)
        elif labelled and line.strip():
            pieces = _FASTTEXT_LABEL.split(line)
            yield Row(where, {text: "".join(pieces[::2]).strip(), label: pieces[1::2]})
        elif line.strip():
            yield Row(where, {text: line.strip()})
