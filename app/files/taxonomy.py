"""A file of classes: a name a line, a table of codes, names, parents and descriptions, or a thesaurus."""

import os
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

from classmark.engine.errors import ClassmarkError
from classmark.files.columns import PartFinder
from classmark.files.discovered import FOUND_AS, read_members
from classmark.files.formats.thesauri import read_thesaurus
from classmark.files.opening import format_suffix, name_of
from classmark.files.reader import locate, read_rows
from classmark.files.rows import Broken, Row, Rows, refuse
from classmark.model.classlist import ClassList, name_fault
from classmark.model.labels import as_label, fold_name

_NAMES = {
    "label": ("code", "class", "label", "id", "uri"),
    "id": ("parent", "parent_code"),
    "text": ("name", "category", "topic"),
    "title": ("description",),
    "found": (FOUND_AS,),
}


def class_list(
    taxonomy: str | os.PathLike[str] | Iterable[object] | ClassList, language: str | None = None
) -> ClassList:
    """From a file, a list of names, or a mapping from each name to its description."""
    if isinstance(taxonomy, str | os.PathLike):
        return read_taxonomy(taxonomy, language=language)
    return taxonomy if isinstance(taxonomy, ClassList) else ClassList.of(taxonomy)


def _rows(path: str, encoding: str | None) -> Rows:
    """In a plain text file of one column, a first name such as `Class` or `Parent` is no header."""
    rows = read_rows(path, _NAMES, encoding)
    head = list(islice(rows, 1))
    if head and isinstance(head[0], Row) and len(head[0].values) == 1 and format_suffix(path) == ".txt":
        return read_rows(path, {"text": ("1",)}, encoding)
    return chain(head, rows)


def _lack_of_name(columns: list[str], has_column: bool) -> str:
    if has_column:
        return "There is no code or name here. Fill it in, or delete the row."
    return (
        f"The table has no code or name among its columns ({', '.join(columns[:10])}). "
        "Give it a header such as `name,description`, or list one name a line."
    )


def read_taxonomy(
    path: str | os.PathLike[str], encoding: str | None = None, language: str | None = None
) -> ClassList:
    finder, path = PartFinder(_NAMES), os.fspath(path)
    file = locate(path)[0]
    if Path(file).is_file() and (thesaurus := read_thesaurus(file, language, encoding, _NAMES)):
        return ClassList.of_thesaurus(thesaurus)
    descriptions: dict[str, str] = {}
    parents: dict[str, tuple[str, ...]] = {}
    names: dict[str, str] = {}
    spellings: dict[str, str] = {}
    found: dict[str, str] = {}
    for row in _rows(path, encoding):
        if isinstance(row, Broken):
            refuse(row)
        values = {"name": row.values["1"]} if row.values.keys() == {"1"} else row.values
        if any(isinstance(part, list | dict) for part in finder.parts(values)):
            refuse(Broken(row.where, "This holds a list, where a class has a name. Give documents as DATA."))
        code, parent, name, description, found_as = map(as_label, finder.parts(values))
        has_codes = bool(code)
        if not has_codes and (found_as or not finder.keys(tuple(values))[0]):
            code, name = name, ""
        if not code:
            refuse(Broken(row.where, _lack_of_name(list(values), any(finder.keys(tuple(values))[0:3:2]))))
        if found_as:  # discovered classes are merged by giving them one name
            code = found[found_as] = spellings.get(fold_name(code), code)
            description = " ".join(filter(None, (descriptions.get(code), description)))
        is_repeated = code in descriptions and found_as
        if not is_repeated and (fault := name_fault(code, {} if has_codes else spellings)):
            refuse(Broken(row.where, fault))
        descriptions[code] = description or descriptions.get(code, "")
        if name and names.setdefault(code, name) != name:
            refuse(Broken(row.where, f'"{code}" already has the name "{names[code]}". Keep one.'))
        if parent and parent not in parents.setdefault(code, ()):  # a row for each, where it has several
            parents[code] += (parent,)
    if not descriptions:
        raise ClassmarkError(f"{name_of(path)} names no class. List one a line.")
    if len(descriptions) == 1 and not any(descriptions.values()) and min(descriptions).count(",") > 1:
        raise ClassmarkError(f"{name_of(path)} has only one line, with commas in it. List one name a line.")
    above = {code: some if len(some) > 1 else some[0] for code, some in parents.items()}
    return ClassList(descriptions, above, names, *read_members(Path(file).parent, found))
