"""SKOS, in Turtle, N-Triples or RDF/XML. rdflib is given the bytes alone, and so has nothing to fetch."""

import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Self
from xml.sax import SAXParseException

from rdflib import DCTERMS, OWL, RDF, RDFS, SKOS, Graph, Literal, Namespace, URIRef
from rdflib.exceptions import ParserError
from rdflib.plugins.parsers.notation3 import RDFSink, SinkParser

from classmark.engine.errors import ClassmarkError
from classmark.files.formats.concepts import Concept, Wording
from classmark.files.rows import is_decoded

_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
_BASE = "http://relative.invalid/"  # or a relative address would take in the file's own path
_OTHER_LABELS = (SKOS.altLabel, SKOS.hiddenLabel, _XL.altLabel, _XL.hiddenLabel)
_INVERSES = {SKOS.narrower: SKOS.broader, DCTERMS.replaces: DCTERMS.isReplacedBy}
_KEPT = {
    *(RDF.type, RDFS.label, OWL.deprecated, SKOS.prefLabel, _XL.prefLabel, _XL.literalForm),
    *(*_OTHER_LABELS, *_INVERSES, *_INVERSES.values()),
}
_NOT_CONCEPTS = {SKOS.ConceptScheme, SKOS.Collection, SKOS.OrderedCollection}

# It warns, with a traceback, of every ill-formed date and address, which a vocabulary has no use for.
logging.getLogger("rdflib.term").setLevel(logging.ERROR)


class _Statements(Graph):
    """Keeps only what is needed, by predicate and subject. A real graph would index every triple thrice."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: defaultdict[Any, defaultdict[Any, list[Any]]] = defaultdict(lambda: defaultdict(list))

    def add(self, triple: tuple[Any, Any, Any]) -> Self:
        subject, predicate, value = triple
        if predicate in _INVERSES:
            self.kept[_INVERSES[predicate]][value].append(subject)
        elif predicate in _KEPT:
            self.kept[predicate][subject].append(value)
        return self

    def values(self, subject: Any, *predicates: Any) -> list[Any]:
        return [value for predicate in predicates for value in self.kept[predicate].get(subject, ())]

    def terms(self, subject: Any, *predicates: Any) -> list[Wording]:
        values = self.values(subject, *predicates)
        values += [
            form for it in values if not isinstance(it, Literal) for form in self.values(it, _XL.literalForm)
        ]
        return sorted(
            {Wording.of(it, it.language) for it in values if isinstance(it, Literal) and it.strip()}
        )

    def codes(self, subject: Any, predicate: Any) -> list[str]:
        return sorted({_code(it) for it in self.values(subject, predicate) if isinstance(it, URIRef)})


def _code(node: URIRef) -> str:
    return str(node).removeprefix(_BASE)


def _broken(name: str, line: int | str, cause: str) -> ClassmarkError:
    return ClassmarkError(f"{name}:{line}: This is not valid RDF ({cause}). Correct it, or export it again.")


def _parse_xml(content: bytes, name: str, statements: _Statements) -> None:
    try:
        statements.parse(io.BytesIO(content), format="xml", publicID=_BASE)
    except SAXParseException as error:
        raise _broken(name, error.getLineNumber() or 1, error.getMessage()) from None
    except (ParserError, LookupError, ValueError, TypeError, AttributeError) as error:
        placed = re.search(r":(\d+):\d+: (.*)", str(error))
        raise _broken(name, *(placed.groups() if placed else (1, str(error)))) from None


def _parse_turtle(text: str, name: str, statements: _Statements) -> None:
    """N-Triples is Turtle too, and this parser counts lines."""
    if not is_decoded(text):
        line = next(number for number, it in enumerate(text.split("\n"), 1) if not is_decoded(it))
        raise _broken(name, line, "the text is not UTF-8")
    parser = SinkParser(RDFSink(statements), baseURI=_BASE, turtle=True)
    try:
        parser.loadBuf(text + "\n")
    except Exception as error:  # besides BadSyntax, it fails with IndexError, AssertionError and others
        line = text.rstrip().count("\n", 0, parser.startOfLine) + 1  # its own count repeats lines
        raise _broken(name, line, getattr(error, "_why", "a statement is cut short or ill-formed")) from None


def skos_concepts(content: bytes | str, name: str) -> Iterator[Concept]:
    """`content` is the bytes of RDF/XML, or the text of Turtle."""
    statements = _Statements()
    if isinstance(content, bytes):
        _parse_xml(content, name, statements)
    else:
        _parse_turtle(content, name, statements)
    kept = statements.kept
    typed = {node for node, kinds in kept[RDF.type].items() if SKOS.Concept in kinds}
    retired = {it for it, marks in kept[OWL.deprecated].items() if str(marks[0]).lower() in ("true", "1")}
    retired |= kept[DCTERMS.isReplacedBy].keys() - typed
    # Many vocabularies give their concepts a class of their own, and leave it to the links to say more.
    linked = {*kept[SKOS.broader], *(it for parents in kept[SKOS.broader].values() for it in parents)}
    named = kept[SKOS.prefLabel].keys() | kept[_XL.prefLabel].keys()
    nodes = typed | retired | (named & linked if typed else named)
    for node in sorted((it for it in nodes if isinstance(it, URIRef)), key=str):
        if _NOT_CONCEPTS.isdisjoint(statements.values(node, RDF.type)):
            yield Concept(
                _code(node),
                statements.terms(node, SKOS.prefLabel, _XL.prefLabel) or statements.terms(node, RDFS.label),
                statements.terms(node, *_OTHER_LABELS),
                statements.codes(node, SKOS.broader),
                statements.codes(node, DCTERMS.isReplacedBy) if node in retired else None,
            )
