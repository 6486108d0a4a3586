"""Subject vocabularies: tells SKOS and Annif's two tables from other files, and reads the tables."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import URI, Taxonomy, bare, is_uri
from classmark.files.formats.annif import is_heading
from classmark.files.formats.concepts import Concept, Wording, taxonomy_of
from classmark.files.formats.tables import Layout, Line, find_header, find_layout, read_grid
from classmark.files.opening import as_text, format_suffix, name_of, open_bytes
from classmark.files.rows import Broken, Names, refuse

_HEAD, _SAMPLED_LINES = 2**16, 100
_XML = re.compile(r"\s*<(\?xml|!|\w+:RDF\b|RDF\b)")
_HTML = re.compile(r"\s*<(!doctype\s+)?html\b", re.IGNORECASE)
_TURTLE = re.compile(
    r"(\s*#.*\n)*+\s*(@prefix\b|@base\b|(?i:prefix)\s+\S*:\s*<|(?i:base)\s+<|(<\S*>|_:\S+)\s+(<\S*>|a)\s+[<\"_])"
)
_ANNIF_ROW = re.compile(rf'\s*"?{URI}"?[ ]*(?:(\t)|$)|\s*"?<\S+?>"?([,;])')
_ANNIF_COLUMNS = {"text": ("uri",)}
_LABEL_COLUMN = re.compile(r"(?:label|name)(?:[_ ](\S+))?", re.IGNORECASE)


def read_thesaurus(path: str, language: str | None, encoding: str | None, columns: Names) -> Taxonomy | None:
    """None if the file is in none of these formats. A header with other `columns` makes it a plain table."""
    name, suffix = name_of(path), format_suffix(path)
    with open_bytes(path) as stream:
        content = stream.read()
    text = as_text(io.BufferedReader(io.BytesIO(content)), encoding).read()
    if _HTML.match(text):
        raise ClassmarkError(f"{name} is a web page. Download the vocabulary itself, as Turtle or RDF/XML.")
    is_turtle = not _XML.match(text) and (suffix in (".ttl", ".nt", ".n3") or _TURTLE.match(text[:_HEAD]))
    concepts: Iterable[Concept] | None
    if is_turtle or _XML.match(text) or suffix in (".rdf", ".owl"):
        from classmark.files.formats.skos import skos_concepts

        concepts = skos_concepts(text if is_turtle else content, name)
    elif suffix == ".jsonld" or (text.lstrip().startswith(("{", "[")) and '"@context"' in text[:_HEAD]):
        raise ClassmarkError(f"{name} is JSON-LD. Export the vocabulary as Turtle, N-Triples or RDF/XML.")
    else:
        concepts = _headed_concepts(text, name) or _listed_concepts(text, name, columns)
    return None if concepts is None else taxonomy_of(concepts, language, name)


def _lines(text: str, name: str, layout: Layout) -> Iterator[Line]:
    for line in read_grid(io.StringIO(text), name, layout):
        if isinstance(line, Broken):
            refuse(line)
        if "".join(line.cells).strip():
            yield Line(line.where, [cell.strip() for cell in line.cells])


def _listed_concepts(text: str, name: str, columns: Names) -> Iterable[Concept] | None:
    """Annif's TSV has an address and a name a line. A title may stand above them."""
    lines = [line for line in text[:_HEAD].splitlines() if line.strip("\t,; ")][:_SAMPLED_LINES]
    rows = {place: row for place, row in enumerate(map(_ANNIF_ROW.match, lines)) if row}
    separator = next(filter(None, (row[1] or row[2] for row in rows.values())), None)
    if not separator or 2 * len(rows) < len(lines):
        return None
    if any(is_heading(line, columns, separator) for line in lines[: min(rows)]):
        return None
    return _concepts(islice(_lines(text, name, Layout(separator, 2)), min(rows), None), 0, {1: ""})


def _headed_concepts(text: str, name: str) -> Iterable[Concept] | None:
    """Annif's CSV has the columns uri, label_en and the like."""
    layout = find_layout(text[:_HEAD], _ANNIF_COLUMNS) if "uri" in text[:_HEAD].lower() else None
    lines = list(_lines(text, name, layout)) if layout and "\0" not in text[:16] else []  # not a workbook
    if not (header := find_header([line.cells for line in lines[:_SAMPLED_LINES]], _ANNIF_COLUMNS)):
        return None
    heading = [cell.lower() for cell in lines[header.position].cells]
    labels = {place: it[1] or "" for place, it in enumerate(map(_LABEL_COLUMN.fullmatch, heading)) if it}
    if not labels or "uri" not in heading or not {"code", "parent", "description"}.isdisjoint(heading):
        return None
    return _concepts(lines[header.position + 1 :], heading.index("uri"), labels)


def _concepts(lines: Iterable[Line], uri: int, labels: dict[int, str]) -> Iterator[Concept]:
    """A row with no name is a deprecated concept, as in Annif. Further rows give a concept's other names."""
    rows: dict[str, list[list[Wording]]] = {}
    for where, cells in lines:
        code = bare(cells[uri]) if uri < len(cells) else ""
        if not code or (len(code.split()) > 1 and not is_uri(code)):
            refuse(Broken(where, "There is no concept's address here. Write <uri>, a tab and the name."))
        terms = [Wording.of(cells[at], tag) for at, tag in labels.items() if at < len(cells) and cells[at]]
        rows.setdefault(code, []).extend([terms] if terms else [])
    for code, named in rows.items():
        if named:
            yield Concept(code, named[0], [term for terms in named[1:] for term in terms])
        else:
            yield Concept(code, (), successors=())
