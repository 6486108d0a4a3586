"""A table of classes: each one's code, and its parent, display name or both."""

import os

from classmark.engine.errors import ClassmarkError
from classmark.files.columns import PartFinder
from classmark.files.opening import name_of
from classmark.files.reader import read_rows
from classmark.files.rows import Broken, refuse
from classmark.model.labels import as_label

_NAMES = {"label": ("code", "class", "label", "id"), "id": ("parent", "parent_code"), "text": ("name",)}


def read_taxonomy(
    path: str | os.PathLike[str], encoding: str | None = None
) -> tuple[dict[str, str], dict[str, str]]:
    """Parents and display names, by code."""
    finder = PartFinder(_NAMES)
    parents: dict[str, str] = {}
    names: dict[str, str] = {}
    for row in read_rows(os.fspath(path), _NAMES, encoding):
        if isinstance(row, Broken):
            refuse(row)
        code, parent, name = map(as_label, finder.parts(row.values))
        if not code:
            refuse(Broken(row.where, "There is no code here. Give the table the columns code, parent, name."))
        for what, known, value in (("parent", parents, parent), ("name", names, name)):
            if value and known.setdefault(code, value) != value:
                refuse(Broken(row.where, f'"{code}" already has the {what} "{known[code]}". Keep one.'))
    if not parents and not names:
        raise ClassmarkError(f'{name_of(os.fspath(path))} gives no class a "parent" or a "name". Add them.')
    return parents, names
