"""The one reader: any path, in any format, as rows."""

import io
import os
import zipfile
from pathlib import Path
from typing import IO

from classmark.engine.errors import ClassmarkError
from classmark.files.formats.annif import read_subjects, subject_files
from classmark.files.formats.parquet import parquet_rows
from classmark.files.formats.text import JSON_SUFFIXES, TABLE_SUFFIXES, text_rows
from classmark.files.opening import (
    STANDARD_INPUT,
    as_text,
    damaged,
    format_suffix,
    name_of,
    open_bytes,
    unpacked,
)
from classmark.files.rows import WRONG_ENCODING, Broken, Names, Row, Rows, is_decoded

_RECORD_SUFFIXES = {*JSON_SUFFIXES, *TABLE_SUFFIXES, ".parquet", ".xlsx", ".xls", ".ods"}
_NOT_TEXT = "This is not a text file. Extract its text, or move it away."
_ZIP, _OLD_EXCEL, _PARQUET, _PDF = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF"


def locate(path: str) -> tuple[str, str | None]:
    """The file and the sheet that `book.xlsx#Sheet` names. Refuses a path that does not exist."""
    if path == STANDARD_INPUT or os.path.exists(path):  # noqa: PTH110 (Path.exists can raise)
        return path, None
    file, _, sheet = path.rpartition("#")
    if not os.path.isfile(file):  # noqa: PTH113
        raise ClassmarkError(f"{name_of(path)} does not exist. Check the path.")
    return file, sheet


def read_rows(path: str, names: Names, encoding: str | None) -> Rows:
    file, sheet = locate(path)
    if file != STANDARD_INPUT and Path(file).is_dir():
        yield from _folder_rows(Path(file), names, encoding)
        return
    with open_bytes(file) as stream:
        yield from _stream_rows(stream, name_of(file), names, encoding, sheet)


def _stream_rows(
    stream: io.BufferedReader, name: str, names: Names, encoding: str | None, sheet: str | None = None
) -> Rows:
    start = stream.peek(262)
    if start.startswith(_PDF) or start[257:262] == b"ustar":
        raise ClassmarkError(f"{name} is a PDF or a tar archive. Extract its text or its files first.")
    if not start.startswith((_ZIP, _OLD_EXCEL, _PARQUET)):
        yield from text_rows(as_text(stream, encoding), name, format_suffix(name), names)
        return
    # These formats keep their index at the end, which only a plain file can jump to.
    whole: IO[bytes] = stream if stream.seekable() else io.BytesIO(stream.read())
    if start.startswith(_PARQUET):
        yield from parquet_rows(whole, name)
    elif start.startswith(_ZIP) and not _is_workbook(whole, name):
        yield from _archive_rows(whole, name, names, encoding)
    else:
        from classmark.files.formats.workbooks import workbook_rows

        whole.seek(0)
        yield from workbook_rows(whole, name, names, sheet)


def _is_workbook(stream: IO[bytes], name: str) -> bool:
    try:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(zipfile.ZipFile(stream).namelist())
    except zipfile.BadZipFile as error:
        raise damaged(name, error) from None


def _archive_rows(stream: IO[bytes], name: str, names: Names, encoding: str | None) -> Rows:
    archive = zipfile.ZipFile(stream)
    members = [
        it.filename
        for it in archive.infolist()
        if not (it.is_dir() or any(map(_is_clutter, Path(it.filename).parts)))
    ]
    if len(members) != 1:
        raise ClassmarkError(f"{name} holds {len(members)} files. Unpack it and name those to read.")
    try:
        content = unpacked(archive.open(members[0]), name)
        yield from _stream_rows(content, f"{name}/{members[0]}", names, encoding)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise ClassmarkError(
            f"Cannot unpack {name} ({error}). Unpack it yourself and name the file."
        ) from None


def _is_clutter(name: str) -> bool:
    """What systems and tools leave among people's files."""
    return name.startswith((".", "~$", "__MACOSX")) or name.lower() in (
        "thumbs.db",
        "desktop.ini",
        "_success",
    )


def _folder_rows(folder: Path, names: Names, encoding: str | None) -> Rows:
    """Every file below, labelled by the folder it is in. Those in no format of records are a text each.

    In a folder of Annif's, the texts are the `.txt` files, and the file beside each has its labels.
    """
    label = names.get("label", ())
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_unreadable_folder):
        above = {it.resolve() for it in (Path(parent), *Path(parent).parents)}  # a link back would loop
        folders[:] = sorted(
            it for it in folders if not _is_clutter(it) and Path(parent, it).resolve() not in above
        )
        here = Path(parent)
        inside = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        labels = {label[0]: [name_of(inside[:-1])]} if label and inside else {}
        files = sorted(it for it in files if not _is_clutter(it))
        if subjects := subject_files(here, files, names):
            for file in (it for it in files if it.lower().endswith(".txt")):
                rows = _document_rows(str(here / file), name_of(inside + file), names, encoding)
                yield from _with_subjects(rows, subjects.get(file), label, encoding)
            continue
        for file in files:
            path = str(here / file)
            if format_suffix(file) in _RECORD_SUFFIXES:
                rows = read_rows(path, names, encoding)
            else:
                rows = _document_rows(path, name_of(inside + file), names, encoding)
            for row in rows:
                if isinstance(row, Row) and row.values.keys().isdisjoint(label):
                    row.values.update(labels)
                yield row


def _with_subjects(rows: Rows, path: Path | None, label: tuple[str, ...], encoding: str | None) -> Rows:
    subjects = read_subjects(path, encoding) if path else []
    for row in rows:
        if isinstance(row, Row) and isinstance(subjects, list):
            row.values.update(dict.fromkeys(label[:1], subjects))
        yield subjects if isinstance(subjects, Broken) else row


def _unreadable_folder(error: OSError) -> None:
    raise ClassmarkError(
        f"Cannot read the folder {error.filename} ({error.strerror}). Check its permissions."
    )


def _document_rows(path: str, identifier: str, names: Names, encoding: str | None) -> Rows:
    with open_bytes(path) as stream:
        binary = stream.peek(4).startswith((_ZIP, _OLD_EXCEL, _PDF))
        text = as_text(stream, encoding).read().strip()
    if binary or not is_decoded(text):
        yield Broken(name_of(path), _NOT_TEXT if binary or "\0" in text else WRONG_ENCODING)
    else:
        yield Row(name_of(path), {names["id"][0]: identifier, names["text"][0]: text})
