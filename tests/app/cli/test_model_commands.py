import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from classmark.cli.main import main
from tests.corpus import documents


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def model_path(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("method", ["fitted", "revised", "sequential"])
def test_train_reports_held_out_accuracy_and_classify_uses_the_model(tmp_path, method):
    (tmp_path / "train.jsonl.gz").write_bytes(gzip.compress(lines(documents(300)).encode()))
    trained = run("train", tmp_path / "train.jsonl.gz", "--out", tmp_path / "m", "--method", method)
    assert "Held-out accuracy" in trained.stdout
    records = [{"id": 7, "text": "orbit rocket planet comet galaxy telescope"}, {"id": "b", "text": None}]
    first, second = map(
        json.loads, run("classify", "--model", tmp_path / "m", stdin=lines(records)).stdout.splitlines()
    )
    assert list(first) == [
        "id",
        "primary",
        "secondary",
        "codes",
        "confidence",
        "status",
        "ordinal",
        "model",
        "fingerprint",
    ]
    assert (first["id"], first["primary"]) == (7, "science.space")
    assert (second["primary"], second["status"]) == (None, "unclassified")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "train.jsonl"),
        (lines(documents(2)) + "{broken\n", ":3"),
        (lines([{"text": "a"}, {"text": "b"}]), "label"),
        (lines([{"text": "a", "label": "x"}, {"text": "b", "label": "x"}]), "one class"),
    ],
)
def test_bad_training_file_gets_one_message_and_no_model(tmp_path, content, message):
    if content:
        (tmp_path / "train.jsonl").write_text(content)
    result = run("train", tmp_path / "train.jsonl", "--out", tmp_path / "m")
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "m").exists()


@pytest.fixture
def folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    Path("a.jsonl").write_text(lines([it | {"Author": "Ann"} for it in documents(12)]))
    Path("rules.yaml").write_text("topics: {food: author:ann}")
    Path("classes.csv").write_text("code,parent\nfood,life\n")


@pytest.mark.parametrize(
    "command",
    [
        "train a.jsonl --out a.jsonl",
        "train --rules rules.yaml --out ./rules.yaml",
        "train a.jsonl --taxonomy classes.csv --out classes.csv",
        "evaluate classifier --model model a.jsonl --html a.jsonl",
        "evaluate classifier --model model a.jsonl --html model",
    ],
)
def test_a_command_never_writes_over_its_input(folder, command):
    before = (target := Path(command.split()[-1])).read_bytes()
    assert "one of the files to read" in run(*command.split()).stderr
    assert target.read_bytes() == before


@pytest.mark.parametrize("more", ["--separator .", "--model model --precision 0.99"])
def test_a_setting_that_would_have_no_effect_is_refused(folder, more):
    assert "only when learning" in run(*f"train --rules rules.yaml --out new {more}".split()).stderr


def test_evaluate_reads_the_fields_of_rules_as_classify_does(folder):
    run("train", "--rules", "rules.yaml", "--out", "new")
    report = json.loads(run("evaluate", "classifier", "--model", "new", "a.jsonl", "--json").stdout)
    assert report["unclassified"] == 0


def test_classify_says_when_there_are_no_records_or_no_field_for_a_rule(folder):
    run("train", "--rules", "rules.yaml", "--out", "new")
    empty = run("classify", "--model", "new", stdin="")
    assert (empty.exit_code, empty.stdout, "no records" in empty.stderr) == (0, "", True)
    assert "author" in run("classify", "--model", "new", stdin="Some text").stderr


def remembered(path):
    return json.loads(run("inspect", "--model", path, "--json").stdout)["fields"]


@pytest.fixture
def renamed(folder):
    """The model `new`, trained on fields of other names."""
    records = [{"Head": it["title"], "Body": it["text"], "label": it["labels"]} for it in documents(60)]
    Path("b.jsonl").write_text(lines(records))
    run("train", "b.jsonl", "--title-field", "Head", "--text-field", "Body", "--out", "new")


def test_a_model_remembers_its_fields_through_a_change_of_rules(renamed):
    Path("rules.yaml").write_text("topics: {launch: rocket}")
    run("train", "--model", "new", "--rules", "rules.yaml", "--out", "newer")
    assert remembered("new") == remembered("newer") == {"title": "Head", "text": ["Body"]}
    assert "Title field: Head. Text fields: Body." in run("inspect", "--model", "new").stdout


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lines([{"Body": "garlic oven", "text": "orbit comet"}]), ()),
        (lines([{"Body": "orbit comet", "text": "garlic oven"}]), ("--text-field", "text")),
        (lines([{"text": "garlic oven"}]), ()),
        (lines([{"Head": "garlic oven"}]), ()),
        ("id,BODY\n1,garlic oven\n", ()),
        ("id,Text\n1,garlic oven\n", ()),
        ("garlic oven\n", ()),
    ],
)
def test_classify_reads_the_named_fields_else_the_models_else_the_default(renamed, content, options):
    assert json.loads(run("classify", "--model", "new", *options, stdin=content).stdout)["primary"] == "food"


def test_evaluate_reads_the_models_fields(renamed):
    assert (
        json.loads(run("evaluate", "classifier", "--model", "new", "b.jsonl", "--json").stdout)["accuracy"]
        == 1
    )


def test_a_columns_number_is_not_remembered(folder):
    table = "".join(f"{it['labels'][0]},{it['text']}\n" for it in documents(12))
    run("train", "--label-field", "1", "--text-field", "2", "--out", "new", stdin=table)
    assert remembered("new") == {"title": "title", "text": ["text"]}


def test_train_counts_the_documents_that_it_leaves_out(folder):
    trained = run("train", "--out", "new", stdin=lines([*documents(12), {"text": "orbit"}]))
    assert "13 documents, 12 of them labelled.\nLeft out 1 with no label" in trained.stderr


def test_a_file_with_no_labels_is_learned_from_beside_one_whose_label_field_is_named(folder):
    Path("few.jsonl").write_text(lines({"text": it["text"], "topic": it["labels"]} for it in documents(12)))
    Path("many.txt").write_text("\n".join(it["text"] for it in documents(90, seed=1)))
    trained = run("train", "few.jsonl", "many.txt", "--label-field", "topic", "--out", "new")
    assert "12 labelled and 90 model-labelled" in trained.stdout
    assert "--teacher auto" in trained.stderr


def test_a_taxonomy_finds_its_classes_in_another_letter_case(folder):
    Path("classes.csv").write_text("code,parent\nFood,life\n")
    run("train", "a.jsonl", "--taxonomy", "classes.csv", "--out", "new")
    assert json.loads(run("classify", "--model", "new", stdin="garlic oven").stdout)["codes"] == [
        "life",
        "food",
    ]


def test_cross_validation_says_when_a_fold_has_one_class():
    refused = run("evaluate", "classifier", "--folds", 2, stdin="text,label\na,x\nb,x\nc,y\n")
    assert "A fold would learn from one class" in refused.stderr


def test_labels_never_act_as_terminal_codes(folder):
    records = [{"text": "alpha", "label": "\x1b]0;a\x07"}, {"text": "beta", "label": "b"}]
    run("train", "--out", "new", stdin=lines(records))
    shown = run("inspect", "--model", "new").stdout + run("explain", "--model", "new", "alpha").stdout
    assert "]0;a" in shown
    assert "\x1b" not in shown


def run_apart(*arguments, **options):
    command = [sys.executable, "-c", "from classmark.cli.main import main; main()", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, check=False, **options)


def test_explain_reads_utf8_and_prints_whatever_the_locale(folder):
    locale = os.environ | {"PYTHONIOENCODING": "cp1252"}
    run(
        "train",
        "-",
        "--out",
        "new",
        stdin=lines([{"text": "猫", "label": "猫"}, {"text": "b", "label": "b"}]),
    )
    done = run_apart(
        "explain", "--model", "new", "-", input="猫".encode(), stdout=subprocess.PIPE, env=locale
    )
    assert rb": \u732b (confidence" in done.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_gets_one_message(folder):
    with Path("/dev/full").open("wb") as full:
        done = run_apart("classify", "--model", "model", "a.jsonl", stdout=full)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)


def test_explain_shows_each_keyword_and_where_it_stopped(model_path):
    shown = run("explain", "--model", model_path, "orbit rocket comet planet " * 200).stdout
    assert shown.split()[:4] == ["keyword", "supports", "magnitude", "direction"]
    assert "Stopped after 2,0" in shown
    assert json.loads(run("explain", "--model", model_path, "garlic", "--json").stdout)["primary"] == "food"


def test_inspect_lists_keywords_for_and_against(model_path):
    supporting, opposing = run("inspect", "--model", model_path, "food").stdout.splitlines()[-2:]
    assert "recipe" in supporting
    assert "recipe" not in opposing
    assert 'no class "drink"' in run("inspect", "--model", model_path, "drink").stderr


def test_help_imports_nothing_heavy():
    script = "import sys, classmark.cli.main as c; c.main(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "calibrate" in loaded
    assert not {"numpy", "numba", "opensearchpy", "flask", "rich"} & set(loaded)
