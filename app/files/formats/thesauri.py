"""Subject vocabularies: tells SKOS and Annif's two tables from other files, and reads the tables."""

import io
import re
from collections.abc import Iterable, Iterator

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import URI, Taxonomy, bare, is_uri
from classmark.files.formats.concepts import Concept, Term, taxonomy_of
from classmark.files.formats.tables import Layout, Line, find_header, find_layout, read_grid
from classmark.files.opening import as_text, format_suffix, name_of, open_bytes
from classmark.files.rows import Broken, refuse

_HEAD = 2**16
_XML = re.compile(r"\s*<(\?xml|!|\w+:RDF\b|RDF\b)")
_TURTLE = re.compile(
    r"(\s*#.*\n)*+\s*(@prefix\b|@base\b|(?i:prefix)\s+\S*:\s*<|(?i:base)\s+<|(<\S*>|_:\S+)\s+(<\S*>|a)\s+[<\"_])"
)
_ANNIF_ROW = re.compile(rf'\s*"?{URI}"?[ ]*(\t)|\s*"?<\S+?>"?([,;])')
_ANNIF_COLUMNS = {"text": ("uri",)}
_LABEL_COLUMN = re.compile(r"label(?:[_ ](\S+))?", re.IGNORECASE)


def read_thesaurus(path: str, language: str | None, encoding: str | None) -> Taxonomy | None:
    """None if the file is in none of these formats."""
    name, suffix = name_of(path), format_suffix(path)
    with open_bytes(path) as stream:
        content = stream.read()
    text = as_text(io.BufferedReader(io.BytesIO(content)), encoding).read()
    is_turtle = not _XML.match(text) and (suffix in (".ttl", ".nt", ".n3") or _TURTLE.match(text[:_HEAD]))
    concepts: Iterable[Concept] | None
    if is_turtle or _XML.match(text) or suffix in (".rdf", ".owl"):
        from classmark.files.formats.skos import skos_concepts

        concepts = skos_concepts(text if is_turtle else content, name)
    elif suffix == ".jsonld" or (text.lstrip().startswith(("{", "[")) and '"@context"' in text[:_HEAD]):
        raise ClassmarkError(f"{name} is JSON-LD. Export the vocabulary as Turtle, N-Triples or RDF/XML.")
    else:
        concepts = _table_concepts(text, name)
    return None if concepts is None else taxonomy_of(concepts, language, name)


def _lines(text: str, name: str, layout: Layout) -> Iterator[Line]:
    for line in read_grid(io.StringIO(text), name, layout):
        if isinstance(line, Broken):
            refuse(line)
        if "".join(line.cells).strip():
            yield Line(line.where, [cell.strip() for cell in line.cells])


def _table_concepts(text: str, name: str) -> Iterable[Concept] | None:
    """Annif's TSV has an address and a name a line. Its CSV has the columns uri, label_en and the like."""
    if first := _ANNIF_ROW.match(text):
        return _concepts(_lines(text, name, Layout(first[1] or first[2], 2)), 0, {1: ""})
    layout = find_layout(text[:_HEAD], _ANNIF_COLUMNS) if "uri" in text[:_HEAD].lower() else None
    lines = list(_lines(text, name, layout)) if layout and "\0" not in text else []
    if not (header := find_header([line.cells for line in lines[:100]], _ANNIF_COLUMNS)):
        return None
    heading = [cell.lower() for cell in lines[header.position].cells]
    labels = {place: it[1] or "" for place, it in enumerate(map(_LABEL_COLUMN.fullmatch, heading)) if it}
    if not labels or "uri" not in heading or not {"code", "parent"}.isdisjoint(heading):
        return None
    return _concepts(lines[header.position + 1 :], heading.index("uri"), labels)


def _concepts(lines: Iterable[Line], uri: int, labels: dict[int, str]) -> Iterator[Concept]:
    """A row with no name is a deprecated concept, as in Annif. Further rows give a concept's other names."""
    rows: dict[str, list[list[Term]]] = {}
    for where, cells in lines:
        code = bare(cells[uri]) if uri < len(cells) else ""
        if not code or (len(code.split()) > 1 and not is_uri(code)):
            refuse(Broken(where, "There is no concept's address here. Write <uri>, a tab and the name."))
        terms = [Term.of(cells[at], tag) for at, tag in labels.items() if at < len(cells) and cells[at]]
        rows.setdefault(code, []).extend([terms] if terms else [])
    for code, named in rows.items():
        if named:
            yield Concept(code, named[0], [term for terms in named[1:] for term in terms])
        else:
            yield Concept(code, (), successors=())
