"""The two files beside a discovered model: its classes, for people to edit, and the documents in each.

A row's `found_as` leads to its documents, however it is renamed. They are kept by fingerprint, with no text.
"""

import csv
import io
import os
from collections.abc import Callable, Mapping
from itertools import count, filterfalse
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import REST
from classmark.engine.modelfile import write_whole

if TYPE_CHECKING:
    from classmark.model.unlabelled.discovery import Discovery

FOUND_AS = "found_as"
_FORMULA_STARTS = ("=", "+", "-", "@")


def classes_path(model: str | os.PathLike[str]) -> Path:
    return Path(f"{os.fspath(model)}.classes.csv")


def save_discovery(
    discovery: "Discovery", path: str | os.PathLike[str], tell: Callable[[str], None] = lambda _: None
) -> Path:
    """Write the model and the two files, and return the path of the classes.

    An earlier table may hold an hour's edits, so it is kept, and so are the members that it refers to.
    """
    members = Path(f"{os.fspath(path)}.members.{discovery.model.id[:8]}.json")
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(("name", "documents", "description", "example", FOUND_AS))
    for it in discovery.classes:
        cells = it.name, str(it.size), ", ".join(it.keywords), "".join(it.examples[:1])
        safe = (f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in cells)
        writer.writerow((*safe, f"{it.name} in {members.name}"))
    # With the mark, Excel reads it as UTF-8.
    content, classes = table.getvalue().encode("utf-8-sig", "replace"), classes_path(path)
    if classes.is_file() and (earlier := classes.read_bytes()) != content:
        kept = next(filterfalse(Path.exists, (classes.with_suffix(f".{n}.csv") for n in count(1))))
        write_whole(kept, earlier)
        tell(f"The earlier {classes} is now {kept}.")
    discovery.model.save(path)
    write_whole(members, msgspec.json.encode({it.name: it.members for it in discovery.classes}))
    write_whole(classes, content)
    return classes


def read_members(folder: Path, found: Mapping[str, str]) -> tuple[dict[int, str], dict[str, str]]:
    """From the code of each `found_as`: the code of each document, and of each class by its first name."""
    by_file: dict[str, dict[str, str]] = {}
    for found_as, code in found.items():
        name, _, file = found_as.partition(" in ")
        by_file.setdefault(file, {})[name] = code
    members: dict[int, str] = {}
    renamed: dict[str, str] = {}
    for file, codes in by_file.items():
        remedy = f"or empty the column {FOUND_AS} to learn from the names and descriptions alone."
        try:
            classes = msgspec.json.decode((folder / Path(file).name).read_bytes(), type=dict[str, list[int]])
        except (OSError, ValueError, msgspec.DecodeError):
            raise ClassmarkError(
                f'The classes refer to "{file}", which is missing or damaged. Put the file that `discover` '
                f"wrote beside them, {remedy}"
            ) from None
        if unknown := sorted(codes.keys() - classes.keys()):
            raise ClassmarkError(f'{file} has no class "{unknown[0]}". Restore that cell, {remedy}')
        renamed |= {name: codes.get(name, REST) for name in classes}
        members |= {member: renamed[name] for name, some in classes.items() for member in some}
    if len(set(renamed.values())) == 1:
        raise ClassmarkError("The classes are all merged into one. Give at least two different names.")
    return members, renamed
