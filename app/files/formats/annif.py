"""Annif's corpora: lines of a text and its subjects, and folders with a file of subjects for each text."""

from collections.abc import Collection, Iterable
from pathlib import Path

from classmark.engine.taxonomy import listed_uris
from classmark.files.opening import as_text, name_of, open_bytes
from classmark.files.rows import WRONG_ENCODING, Broken, Names, Row, Rows, is_decoded
from classmark.model.labels import fold_name

_SAMPLED_LINES, _SAMPLED_FILES = 100, 10
_SUBJECT_SUFFIXES = (".tsv", ".key")


def _split_line(line: str) -> tuple[str, str]:
    text, tab, subjects = line.rstrip().rpartition("\t")
    return (text.strip(), subjects.strip().strip('"')) if tab else (line.strip(), "")


def is_heading(line: str, names: Names, separator: str = "\t") -> bool:
    wanted = {fold_name(name) for aliases in names.values() for name in aliases}
    cells = [cell.strip().strip('"') for cell in line.split(separator)]
    return not (wanted.isdisjoint(map(fold_name, cells)) or any(map(listed_uris, cells)))


def is_corpus(head: str, names: Names) -> bool:
    """Whether lines are `text<TAB><uri> <uri>`, and no header or column number says how to read them."""
    lines = [line for line in head.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES] if line.strip()]
    ends = [_split_line(line)[1] for line in lines]
    found = [bool(listed_uris(end)) for end in ends]
    if not any(found) or names["text"][0].isdigit():
        return False
    # Any text may end in a bare address. Brackets are Annif's own, so there few lines need have subjects.
    judged = sum(map(bool, ends)) if ends[found.index(True)].startswith("<") else len(lines)
    return 2 * sum(found) >= judged and not any(is_heading(it, names) for it in lines[: found.index(True)])


def corpus_rows(lines: Iterable[str], name: str, names: Names) -> Rows:
    text_key, label_key = names["text"][0], names.get("label", ("labels",))[0]
    for number, line in enumerate(lines, 1):
        where, (text, subjects) = f"{name}:{number}", _split_line(line)
        labels = listed_uris(subjects)
        if not is_decoded(line):
            yield Broken(where, WRONG_ENCODING)
        elif subjects and not labels:
            yield Broken(where, "What follows the last tab is not a list of subjects. Write <uri> <uri>.")
        elif text or labels:
            yield Row(where, {text_key: text, label_key: labels})


def subject_files(folder: Path, files: Collection[str], names: Names) -> dict[str, Path]:
    """For each `.txt` that has one, the `.tsv` or `.key` file of the same name. Empty unless most have."""
    by_name, found = {file.lower(): file for file in files}, {}
    texts = [file for file in files if file.lower().endswith(".txt")]
    for file in texts:
        beside = (by_name.get(file.lower().removesuffix(".txt") + suffix) for suffix in _SUBJECT_SUFFIXES)
        if subjects := next(filter(None, beside), None):
            found[file] = folder / subjects
    if 2 * len(found) <= len(texts):
        return {}
    # Tables of records may share their names with texts. A subject's name alone may also be a column's.
    tables = [path for path in list(found.values())[:_SAMPLED_FILES] if path.suffix.lower() == ".tsv"]
    return {} if tables and all(is_heading(_lines(path, None)[0], names) for path in tables) else found


def _lines(path: Path, encoding: str | None) -> list[str]:
    with open_bytes(str(path)) as stream:
        return as_text(stream, encoding).read().strip().split("\n")


def read_subjects(path: Path, encoding: str | None) -> list[str] | Broken:
    """A line has a subject's address, its name, or both with a tab between."""
    labels = []
    for number, line in enumerate(_lines(path, encoding), 1):
        cells = [cell.strip() for cell in line.split("\t") if cell.strip()]
        found = [uri for cell in cells for uri in listed_uris(cell)] or cells[:1]
        if not all(map(is_decoded, found)):
            return Broken(f"{name_of(str(path))}:{number}", WRONG_ENCODING)
        labels += found
    return labels
