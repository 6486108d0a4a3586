"""The teacher, on the smallest real encoder, which the first run downloads."""

import json
import socket
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from huggingface_hub import constants, snapshot_download
from safetensors.numpy import load_file, save_file

import classmark
from classmark import ClassmarkError
from classmark.cli.main import main
from classmark.teacher import choice
from classmark.teacher.encoder import Encoder, vocabulary_of
from tests import corpus

SENTENCES = [
    "The weather is lovely today.",
    "It's so sunny outside!",
    "He drove to the stadium.",
    "",
    "é " * 999,
]


@pytest.fixture(scope="module")
def encoder():
    return Encoder(choice.ENGLISH)


def test_the_graph_built_from_weights_agrees_with_the_exported_one(encoder):
    vectors = encoder.encode(SENTENCES)
    assert vectors == pytest.approx(Encoder("Xenova/all-MiniLM-L6-v2").encode(SENTENCES), abs=1e-5)
    assert vectors[0] @ vectors[1] > 0.6 > 0.2 > vectors[0] @ vectors[2]
    assert encoder.encode(SENTENCES[2:3])[0] == pytest.approx(vectors[2], abs=1e-5)


def test_a_folder_with_prefixed_half_precision_weights_is_read(encoder, tmp_path):
    source = Path(snapshot_download(choice.ENGLISH, allow_patterns=["*.json", "model.safetensors"]))
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).symlink_to(source / name)
    weights = load_file(source / "model.safetensors")
    save_file(
        {f"bert.{name}": it.astype(np.float16) for name, it in weights.items()},
        tmp_path / "model.safetensors",
    )
    own = Encoder(str(tmp_path))
    assert own.name == tmp_path.name
    assert own.encode(SENTENCES) == pytest.approx(encoder.encode(SENTENCES), abs=2e-3)

    (tmp_path / "config.json").unlink()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "t5"}))
    with pytest.raises(ClassmarkError, match="export this one to ONNX"):
        Encoder(str(tmp_path))


def test_a_teacher_finds_classes_whose_names_no_document_holds():
    names = {"Astronomy": "science.space", "Health care": "science.medicine", "Soccer": "sport.football"}
    names |= {"Boating": "sport.sailing", "Cooking": "food", "Finance": "money"}
    generator = np.random.default_rng(0)
    texts = [
        f"about the {' and '.join(generator.choice(words.split(), 3))}"
        for words in corpus.SUBJECTS.values()
        for _ in range(25)
    ]
    model = classmark.train(texts, taxonomy=list(names), teacher="auto")
    assert [names[it] for it in model.classify(corpus.SUBJECTS.values()).primary] == list(corpus.SUBJECTS)
    assert model.provenance.teacher == choice.ENGLISH


@pytest.mark.parametrize(
    ("text", "suited"),
    [
        ("Where is my new card?", choice.ENGLISH),
        ("Wireless mouse black USB", choice.ENGLISH),
        ("Je voudrais savoir quand ma nouvelle carte sera livrée chez moi", choice.MULTILINGUAL),
        ("Wann kommt meine neue Karte in die Post? Ich warte schon lange.", choice.MULTILINGUAL),
        ("我的新卡在哪里", choice.MULTILINGUAL),
    ],
)
def test_auto_suits_the_language(text, suited):
    assert choice.suited_to([text] * 9, vocabulary_of(choice.ENGLISH)) == suited


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: name != "onnxruntime")
    with pytest.raises(ClassmarkError, match=r"needs onnxruntime.*\[teacher\]"):
        classmark.discover([], teacher="auto")


@pytest.mark.parametrize(
    ("teacher", "message"),
    [("auto", "cannot be reached"), (choice.ENGLISH, "cannot be reached"), ("./a/b", "There is no folder")],
)
def test_a_teacher_that_is_not_there_is_reported_before_the_documents_are_read(
    tmp_path, monkeypatch, teacher, message
):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))  # the port stays ours, and refuses every call
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{taken.getsockname()[1]}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        done = CliRunner().invoke(
            main, ["discover", "missing.csv", "--out", str(tmp_path / "m"), "--teacher", teacher]
        )
    assert (done.exit_code, message in done.stderr) == (1, True), done.stderr
