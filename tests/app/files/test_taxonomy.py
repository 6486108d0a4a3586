import pytest

from classmark import ClassmarkError
from classmark.files.taxonomy import read_taxonomy


def test_parents_and_names_are_read_by_code(tmp_path):
    (path := tmp_path / "classes.csv").write_text("Code;Parent;Name\n1;;Sport\n11;1.0;Sailing\n12;1.0;\n")
    listed = read_taxonomy(path)
    assert (listed.parents, listed.names) == ({"11": "1", "12": "1"}, {"1": "Sport", "11": "Sailing"})


def test_a_class_has_a_row_for_each_of_its_parents(tmp_path):
    (path := tmp_path / "classes.csv").write_text("code,parent\na,b\na,c\na,b\n")
    assert read_taxonomy(path).parents == {"a": ("b", "c")}


@pytest.mark.parametrize(
    ("content", "message"),
    [("code,name\na,b\na,c", ":3: .* already has the name"), ("a,b\nc,d", "no code"), ("", "no class")],
)
def test_a_contradictory_or_empty_table_is_refused(tmp_path, content, message):
    (path := tmp_path / "classes.csv").write_text(content)
    with pytest.raises(ClassmarkError, match=message):
        read_taxonomy(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.txt", "Food, drink\nC++\n"),
        ("names.txt", "\ufeff Food, drink \r\n\r\nC++"),
        ("names.csv", "Food, drink\nC++\n"),
        ("names.csv", 'Name\n"Food, drink"\nC++\n'),
        ("names.csv", "My classes\n\nNAME;Description\nFood, drink;\nC++;\n;\n"),
        ("names.tsv", "code\tdescription\nFood, drink\t\nC++\t\n"),
    ],
)
def test_a_class_is_named_as_it_is_written(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_taxonomy(tmp_path / name).descriptions == {"Food, drink": "", "C++": ""}


def test_documents_get_the_classes_that_are_no_parents(tmp_path):
    (path := tmp_path / "classes.csv").write_text("name,parent,description\nSport,,\nSailing,Sport,boats\n")
    listed = read_taxonomy(path)
    assert (listed.leaves, listed.descriptions["Sailing"]) == (["Sailing"], "boats")


@pytest.mark.parametrize("content", ["Sport\nFood\nsport\n", "name,description\nSport,a\nSport,b\n"])
def test_a_name_that_is_listed_twice_is_refused(tmp_path, content):
    (path := tmp_path / "classes.txt").write_text(content)
    with pytest.raises(ClassmarkError, match=r":3: .* is listed twice"):
        read_taxonomy(path)


@pytest.mark.parametrize(
    ("name", "first", "is_class"),
    [("a.txt", "ID", True), ("a.txt", "Name", True), ("a.txt", "Parent", True), ("a.csv", "Category", False)],
)
def test_the_first_name_of_a_bare_list_is_not_taken_for_a_header(tmp_path, name, first, is_class):
    (tmp_path / name).write_text(f"{first}\nPassport\nVisa\n")
    assert list(read_taxonomy(tmp_path / name).descriptions) == [first] * is_class + ["Passport", "Visa"]
