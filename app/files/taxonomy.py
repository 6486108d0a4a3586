"""A file of classes: a name a line, a table of codes, names, parents and descriptions, or a thesaurus."""

import os
from collections.abc import Iterable
from pathlib import Path

from classmark.engine.errors import ClassmarkError
from classmark.files.columns import PartFinder
from classmark.files.discovered import FOUND_AS, read_members
from classmark.files.formats.thesauri import read_thesaurus
from classmark.files.opening import name_of
from classmark.files.reader import locate, read_rows
from classmark.files.rows import Broken, refuse
from classmark.model.classlist import ClassList, name_fault, spelling_of
from classmark.model.labels import as_label

_NAMES = {
    "label": ("code", "class", "label", "id", "uri"),
    "id": ("parent", "parent_code"),
    "text": ("name",),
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
    for row in read_rows(path, _NAMES, encoding):
        if isinstance(row, Broken):
            refuse(row)
        values = row.values if row.headed or len(row.values) > 1 else {"name": row.values.get("1")}
        code, parent, name, description, found_as = map(as_label, finder.parts(values))
        has_codes = bool(code)
        if not has_codes and (found_as or not finder.keys(tuple(values))[0]):
            code, name = name, ""
        if not code:
            remedy = "List one name a line, or give the table a column `name` or `code`, with no empty cell."
            refuse(Broken(row.where, f"There is no code or name here. {remedy}"))
        if found_as:  # discovered classes are merged by giving them one name
            code = found[found_as] = spellings.get(spelling_of(code), code)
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
    above = {code: some if len(some) > 1 else some[0] for code, some in parents.items()}
    return ClassList(descriptions, above, names, *read_members(Path(file).parent, found))
