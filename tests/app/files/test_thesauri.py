import contextlib
import gzip
import random

import pytest
import rdflib

from classmark import ClassmarkError, Fields, read_records
from classmark.files.taxonomy import read_taxonomy

TURTLE = """# A thesaurus
@prefix s: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix d: <http://purl.org/dc/terms/> .
@prefix : <http://x.org/> .
:scheme a s:ConceptScheme; s:prefLabel "All"@en .
:law a s:Concept; s:prefLabel "Law"@en, "Recht"@de; s:narrower :road .
:traffic a s:Concept; xl:prefLabel [ xl:literalForm "Traffic"@en-GB ] .
:road a s:Concept; s:prefLabel "Road law"@en, "Straßenrecht"@de;
    s:altLabel "Highway Code"@en, "StVO"@de; s:broader :traffic .
:older d:isReplacedBy :old .
:old a s:Concept; <http://www.w3.org/2002/07/owl#deprecated> true;
    s:prefLabel "Cart law"@en; d:isReplacedBy :road .
"""
LAW, TRAFFIC, ROAD, OLD, OLDER = (f"http://x.org/{it}" for it in ("law", "traffic", "road", "old", "older"))


def read(tmp_path, content, name="vocabulary", **options):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_taxonomy(path, **options).taxonomy()


def written_as(form):
    return rdflib.Graph().parse(data=TURTLE).serialize(format=form)


@pytest.mark.parametrize(
    "content",
    [TURTLE, written_as("nt"), written_as("xml"), gzip.compress(TURTLE.encode("utf-8-sig"), mtime=0)],
    ids=["turtle", "triples", "xml", "packed"],
)
def test_skos_is_read_alike_in_every_syntax(tmp_path, content):
    taxonomy = read(tmp_path, content, language="en")
    assert taxonomy.names == {LAW: "Law", TRAFFIC: "Traffic", ROAD: "Road law"}
    assert taxonomy.synonyms == {ROAD: ("Highway Code", "Cart law")}
    assert taxonomy.lineage(ROAD) == [LAW, TRAFFIC, ROAD]
    assert taxonomy.replaced == {OLD: (ROAD,), OLDER: (ROAD,)}


def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path):
    content = written_as("xml").replace("utf-8", "ISO-8859-1").encode("latin-1")
    assert read(tmp_path, content, language="de").name(ROAD) == "Straßenrecht"


def test_a_vocabulary_is_not_taken_for_documents(tmp_path):
    (path := tmp_path / "terms.ttl").write_text(TURTLE)
    with pytest.raises(ClassmarkError, match="Give it with --taxonomy"):
        labelled(path)


def test_language_chooses_the_names_and_without_one_all_are_evidence(tmp_path):
    german, both = read(tmp_path, TURTLE, language="DE"), read(tmp_path, TURTLE)
    assert (german.name(ROAD), german.synonyms[ROAD], german.name(TRAFFIC)) == (
        "Straßenrecht",
        ("StVO",),
        "Traffic",
    )
    assert (both.name(ROAD), both.meant_by("straßenrecht")) == ("Road law", (ROAD,))
    with pytest.raises(ClassmarkError, match=r'no names in the language "fi" \(it has: de, en\)'):
        read(tmp_path, TURTLE, language="fi")


@pytest.mark.parametrize(
    "content",
    [
        f'<{LAW}>\tLaw\t34\n\n<{ROAD}>\t"Road" law, old\n<{OLD}>\n',
        f'\ufeff{LAW}\tLaw\r\n{ROAD}\t"Road" law, old\r\n{OLD}\t\r\n',
        f'Our terms\n<{OLD}>\n<{LAW}>\tLaw\n<{ROAD}>\t"Road" law, old\n',
        f'uri\tname\n{OLD}\n{LAW}\tLaw\n{ROAD}\t"Road" law, old\n',
        f'uri,notation,label_de,label_en\n{LAW},34,Recht,Law\n{ROAD},,,"""Road"" law, old"\n{OLD},,,\n',
        f'Our terms\nURI;Label_en\n<{LAW}>;Law\n;\n<{ROAD}>;"""Road"" law, old"\n{OLD};\n',
    ],
)
def test_annifs_tables_are_read_as_people_save_them(tmp_path, content):
    taxonomy = read(tmp_path, content, language="en")
    assert (taxonomy.names, taxonomy.replaced) == ({LAW: "Law", ROAD: '"Road" law, old'}, {OLD: ()})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TURTLE + ":law s:broader :road .", r"own ancestor: Law \(\S+\) > Road law \(\S+\) > Law"),
        (TURTLE.replace(":traffic a", ":traffic nope:a"), r":8: .*nope"),
        (TURTLE[: TURTLE.index("Highway")], ":10: This is not valid RDF"),
        (TURTLE.encode("cp1252"), ":9: .*not UTF-8"),
        ('<?xml version="1.0"?>\n<a>\n<b>\n</a>', ":4: .*mismatched tag"),
        ("@prefix : <http://x.org/> . :a :b :c .", "has no concepts"),
        (TURTLE.replace("StVO", "x" * 1001), 'road" has a name of over 1,000 characters'),
        ("<!DOCTYPE html><html>Not found", "is a web page"),
        (f"Roads\t<{LAW}> <{ROAD}>\n", ":1: .*Give documents as DATA"),
        ('{"@context": "context.json"}', "is JSON-LD"),
        (f"<{LAW}>\tLaw\nRoad law\n", ":2: There is no concept's address"),
    ],
)
def test_a_broken_vocabulary_is_refused_by_concept_or_line(tmp_path, content, message):
    with pytest.raises(ClassmarkError, match=message):
        read(tmp_path, content)


def test_xml_takes_its_own_entities_and_reads_no_other_file(tmp_path):
    (tmp_path / "other.txt").write_text("OTHER")
    (tmp_path / "other.dtd").write_text('<!ENTITY more "OTHER">')
    content = f"""<!DOCTYPE r:RDF SYSTEM "{tmp_path.as_uri()}/other.dtd" [
      <!ENTITY x "http://x.org/"> <!ENTITY other SYSTEM "{tmp_path.as_uri()}/other.txt">]>
    <r:RDF xmlns:r="{rdflib.RDF}" xmlns:s="{rdflib.SKOS}">
      <s:Concept r:about="&x;law"><s:prefLabel>Law&other;&more;</s:prefLabel></s:Concept>
      <s:Concept r:about="#road"><s:prefLabel>Road</s:prefLabel></s:Concept>
    </r:RDF>"""
    assert read(tmp_path, content).names == {LAW: "Law", "#road": "Road"}


@pytest.mark.parametrize("form", ["turtle", "xml"])
def test_damage_anywhere_gives_a_vocabulary_or_a_clear_error(tmp_path, form):
    generator, content = random.Random(0), TURTLE if form == "turtle" else written_as(form)
    refused = 0
    for _ in range(100):
        at, filler = (
            generator.randrange(len(content)),
            generator.choice(["", '"', "<", "\n", "\\", "@", "\0"]),
        )
        refused += 1
        with contextlib.suppress(ClassmarkError):
            read(tmp_path, content[:at] + filler + content[at + generator.randrange(9) :])
            refused -= 1
    assert 0 < refused < 100


def test_a_table_of_addresses_and_their_parents_is_no_corpus(tmp_path):
    for column in ("code", "uri"):
        assert read(tmp_path, f"{column}\tparent\n<{ROAD}>\t<{LAW}>\n").parents == {ROAD: LAW}


def test_a_table_of_codes_may_repeat_one(tmp_path):
    assert read(tmp_path, "code,parent\nA,\nB,A\nA,\na,\n").classes == ("A", "B", "a")


def labelled(path, fields=Fields()):  # noqa: B008 (frozen)
    return [(it.text, *it.labels) for it in read_records(path, fields, labelled=True, may_lack_labels=True)]


@pytest.mark.parametrize(
    "content",
    [
        f'"Roads", a, b\t<{LAW}> <{ROAD}>\nCarts\t\n\nLaws\t{LAW}\n',
        f'text,labels\n"""Roads"", a, b",{LAW}; {ROAD}\nCarts,\nLaws,{LAW}\n',
        f'text\tSubjects\n"Roads", a, b\t<{LAW}> <{ROAD}>\nCarts\t\nLaws\t{LAW}\n',
        f'text\tlabels\n"Roads", a, b\t{LAW} {ROAD}\nCarts\t\nLaws\t<{LAW}>\n',
    ],
)
def test_an_address_is_one_class_with_or_without_brackets(tmp_path, content):
    (path := tmp_path / "corpus.tsv").write_text(content)
    assert labelled(path) == [('"Roads", a, b', LAW, ROAD), ("Carts",), ("Laws", LAW)]


def test_a_corpus_line_with_a_broken_address_is_refused(tmp_path):
    (path := tmp_path / "corpus.tsv").write_text(f"Laws\t<{LAW}>\nRoads\t{f'<{LAW}> ' * 45}<{ROAD}\n")
    with pytest.raises(ClassmarkError, match=":2: What follows the last tab"):
        labelled(path)


def test_a_folder_has_subjects_in_a_file_beside_each_text(tmp_path):
    (folder := tmp_path / "train").mkdir()
    files = {"a.txt": "Roads", "a.tsv": f"<{LAW}>\ttext\n<{ROAD}>\tRoad law\n", "a.pdf": "%PDF"}
    for name, content in (files | {"b.txt": "Laws", "b.key": "Law, civil\r\n", "c.txt": "Carts"}).items():
        (folder / name).write_text(content)
    assert labelled(tmp_path) == [("Roads", LAW, ROAD), ("Laws", "Law, civil"), ("Carts",)]


def test_one_chance_name_or_address_makes_no_corpus(tmp_path):
    (folder := tmp_path / "sport").mkdir()
    for name in ("a.key", "a.txt", "b.txt", "c.md"):
        (folder / name).write_text(name)
    assert labelled(tmp_path) == [(name, "sport") for name in ("a.key", "a.txt", "b.txt", "c.md")]
    (path := tmp_path / "lines.txt").write_text("\n".join(lines := ["first", f"see\t{LAW}", "third"]))
    assert [it.text for it in read_records(path)] == lines
