import pytest

from classmark import ClassmarkError
from classmark.files.taxonomy import read_taxonomy


def test_parents_and_names_are_read_by_code(tmp_path):
    (path := tmp_path / "classes.csv").write_text("Code;Parent;Name\n1;;Sport\n11;1.0;Sailing\n12;1.0;\n")
    assert read_taxonomy(path) == ({"11": "1", "12": "1"}, {"1": "Sport", "11": "Sailing"})


@pytest.mark.parametrize(
    ("content", "message"),
    [("code,parent\na,b\na,c", ":3: .* already has the parent"), ("a,b\nc,d", "no code"), ("", "no class")],
)
def test_a_contradictory_or_empty_table_is_refused(tmp_path, content, message):
    (path := tmp_path / "classes.csv").write_text(content)
    with pytest.raises(ClassmarkError, match=message):
        read_taxonomy(path)
