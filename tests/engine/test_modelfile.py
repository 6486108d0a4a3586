from dataclasses import replace
from pathlib import Path

import pytest

import classmark
from classmark import ClassmarkError, Model
from classmark.engine import modelfile
from tests.corpus import columns, documents


def test_saved_model_classifies_the_same(model, tmp_path):
    texts, _, titles = columns(documents(50, seed=3))
    model.save(tmp_path / "m")
    loaded = Model.load(tmp_path / "m")
    assert loaded.id == model.id
    assert list(loaded.classify(texts, titles)) == list(model.classify(texts, titles))


def test_only_fields_that_are_not_the_default_add_a_section(model):
    renamed = Model(model.classifier, title_field=None, text_field=["body", "notes"]).to_bytes()
    loaded = Model.from_bytes(renamed)
    assert (loaded.title_field, loaded.text_fields) == (None, ("body", "notes"))
    assert set(modelfile.decode(renamed, "")) == {"model", "classifier", "fields"}
    assert set(modelfile.decode(model.to_bytes(), "")) == {"model", "classifier", "recipe"}


def test_same_data_gives_the_same_model():
    ids = [classmark.train(*columns(documents(120, seed))).id for seed in (1, 1, 2)]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize("method", ["fitted", "revised", "sequential", "rules"])
def test_files_of_format_1_still_open(method):
    result = Model.load(Path(__file__).with_name("format-1") / f"{method}.model").classify(
        ["Rocket orbit planet telescope galaxy comet", "garlic butter oven flour recipe simmer"]
    )
    assert result.primary == ["science.space", "food"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "not a classmark model"),
        (lambda data: b'{"text": "hello"}', "not a classmark model"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:-70] + bytes([data[-70] ^ 1]) + data[-69:], "damaged"),
    ],
)
def test_damaged_file_is_refused(model, tmp_path, spoil, message):
    (tmp_path / "m").write_bytes(spoil(model.to_bytes()))
    with pytest.raises(ClassmarkError, match=message):
        Model.load(tmp_path / "m")


def test_arrays_that_would_lead_outside_a_buffer_are_refused(model):
    vectors = model.classifier.vectors
    short = vectors._replace(values=vectors.values[:5], factors=vectors.factors[:5])
    with pytest.raises(ClassmarkError, match="past its rows"):
        Model.from_bytes(Model(replace(model.classifier, vectors=short)).to_bytes())


def test_later_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT_VERSION", modelfile.FORMAT_VERSION + 1)
        later = modelfile.encode({})
    with pytest.raises(ClassmarkError, match="Upgrade"):
        Model.from_bytes(later)


def test_failed_save_leaves_nothing_behind(model, tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(ClassmarkError, match="Cannot write"):
        model.save(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_saving_follows_a_link_and_a_loaded_model_outlives_its_file(model, tmp_path):
    (tmp_path / "current").symlink_to(tmp_path / "real")
    model.save(tmp_path / "current")
    loaded = Model.load(tmp_path / "real")
    (tmp_path / "real").write_bytes(b"")
    assert (tmp_path / "current").is_symlink()
    assert loaded.classify(["garlic", "orbit"])[1:].primary == ["science.space"]
