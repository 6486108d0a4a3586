"""`DATA` as records (an id, a title, a text and labels), and as the columns that a model reads."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import listed_uris
from classmark.files.columns import PartFinder, checked
from classmark.files.fields import Fields
from classmark.files.opening import STANDARD_INPUT, name_of
from classmark.files.reader import locate, read_rows
from classmark.files.rows import Broken, refuse
from classmark.mappings.document.sources import field_columns, text_at
from classmark.model.labels import Cell, as_cell, fold_name, settle_labels

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
_BATCH_CHARACTERS = 2**23
_SUBJECT_COLUMNS = [
    case(it) for it in ("subjects", "subject", "uris") for case in (str, str.title, str.upper)
]


class Record(msgspec.Struct, frozen=True, gc=False):
    id: str | int | None
    title: str
    text: str
    labels: tuple[str, ...]
    source: dict[str, Any]  # all its fields, as the file has them
    where: str  # "file:line"


def read_records(
    paths: Paths,
    fields: Fields = Fields(),  # noqa: B008 (frozen)
    *,
    labelled: bool = False,
    may_lack_labels: bool = False,
    classes: Collection[str] = (),
    on_broken: Callable[[Broken], None] = refuse,
) -> Iterator[Record]:
    """Stream the records of files, folders or standard input (`-`, or no path).

    Only with `labelled` are labels read. That takes all records at once, to settle how the labels are
    parted and spelt (as in `classes`, if given), and refuses a file with none unless it `may_lack_labels`.
    An unreadable line is refused, or passed to `on_broken`.
    """
    files = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files and sys.stdin.isatty():
        raise ClassmarkError("There is nothing to read. Name a file, or pipe one in.")
    for file in files:
        locate(file)  # before any work is done on the files ahead of it
    files = files or [STANDARD_INPUT]
    needs_labels = labelled and (not may_lack_labels or fields.label is not None)
    each_needs = needs_labels and not (may_lack_labels and len(files) > 1)
    found = chain.from_iterable(_read_file(file, fields, labelled, each_needs, on_broken) for file in files)
    if not labelled:
        return map(itemgetter(0), found)
    names = ", ".join(map(name_of, files))
    if not (everything := list(found)):
        raise ClassmarkError(f"{names}: there are no records. Check that the export worked.")
    records, cells, from_table = zip(*everything, strict=True)
    labels = settle_labels(cells, fields.label_separator, classes, has_lists=not any(from_table))
    if needs_labels and not any(labels):
        raise ClassmarkError(f"{names}: there are no labels. Fill them in, or name their --label-field.")
    return (msgspec.structs.replace(record, labels=it) for record, it in zip(records, labels, strict=True))


def _read_file(
    file: str, fields: Fields, labelled: bool, needs_labels: bool, on_broken: Callable[[Broken], None]
) -> Iterator[tuple[Record, Cell, bool]]:
    """Each record, its labels as written, and whether a table held them."""
    finder = PartFinder(fields.names)
    rows = checked(
        read_rows(file, fields.names, fields.encoding), name_of(file), fields, labelled=needs_labels
    )
    for row in rows:
        if isinstance(row, Broken):
            on_broken(row)
            continue
        title, text, label, identifier, *more = finder.parts(row.values)
        if label is None and labelled and not fields.label:
            label = row.values.get("label")  # beside an empty `labels`
            label = _addressed_subjects(row.values) if label is None else label
        if more:
            text = [it for it in (text, *more) if it]
        try:
            cell = as_cell(label) if labelled else ()
        except ClassmarkError as error:
            on_broken(Broken(row.where, str(error)))
            continue
        yield (
            Record(_id(identifier), _text(title), _text(text), (), row.values, row.where),
            cell,
            row.from_table,
        )


def _addressed_subjects(values: dict[str, Any]) -> list[str] | None:
    """A column of subjects holds labels if it holds addresses. An email's subject does not."""
    cells = (cell for key in _SUBJECT_COLUMNS if isinstance(cell := values.get(key), str))
    return next(filter(None, map(listed_uris, map(str.strip, cells))), None)


def _text(value: Any) -> str:
    """Read as indexing reads it, so that training and classifying see the same text."""
    return value if isinstance(value, str) else "" if value is None else text_at(value, "")


def _id(value: object) -> str | int | None:
    if isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, dict) and len(value) == 1:  # MongoDB's {"$oid": ...}
        return _id(*value.values())
    return value if value is None or type(value) is int else msgspec.json.encode(value).decode()


def batches(records: Iterable[Record], count: int) -> Iterator[list[Record]]:
    """Records in lists that end at `count` records, or sooner if their texts are long."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.text)
        if len(batch) == count or size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Documents(NamedTuple):
    texts: list[str]
    titles: list[str]
    fields: dict[str, list[str]]  # the others that rules read


def documents_of(records: Sequence[Record], rule_paths: Iterable[str]) -> Documents:
    """As with the other fields of a file, the path `author` also finds a column `Author`."""
    sources = [record.source for record in records]
    columns = field_columns(sources, rule_paths)
    for key in dict.fromkeys(key for source in sources for key in source) if columns else ():
        for path in (path for path in columns if path != key and fold_name(path) == fold_name(key)):
            pairs = zip(columns[path], field_columns(sources, [key])[key], strict=True)
            columns[path] = [exact or loose for exact, loose in pairs]
    return Documents([it.text for it in records], [it.title for it in records], columns)
