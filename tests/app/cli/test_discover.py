"""`discover`, and the way from its file of classes back to a model."""

import csv
import json
import shutil
from collections import Counter

import pytest
from click.testing import CliRunner

import classmark
from classmark import ClassmarkError, Model
from classmark.cli.main import main
from tests import corpus

RECORDS = corpus.documents(300)
UNSEEN = corpus.SUBJECTS


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result


def classes_of(path):
    """The class that a model gives to each subject's own words."""
    return dict(zip(UNSEEN, Model.load(path).classify(UNSEEN.values()).primary, strict=True))


@pytest.fixture(scope="module")
def discovered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovered")
    with (folder / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("title", "text"), *((f"={it['title']}", it["text"]) for it in RECORDS)])
    return folder, run("discover", folder / "data.csv", "--out", folder / "m").stdout


@pytest.fixture
def folder(discovered, tmp_path, monkeypatch):
    shutil.copytree(discovered[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def edit(folder, renamed, added=()):
    """As a spreadsheet would save it. A class renamed to None loses its row."""
    found = classes_of("m")
    names = {found[subject]: name for subject, name in renamed.items()}
    with (folder / "m.classes.csv").open(encoding="utf-8-sig") as file:
        rows = [[names.get(name, name), *rest] for name, *rest in csv.reader(file)]
    with (folder / "edited.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([row for row in [*rows, *added] if row[0]])
    return found


def test_the_subjects_are_found_counted_and_named_from_their_words(discovered):
    folder, output = discovered
    found = classes_of(folder / "m")
    assert len(set(found.values())) == len(Model.load(folder / "m").classes) == 6
    for subject, name in found.items():
        assert set(name.split("-")) <= set(corpus.vocabulary(subject))
        assert f"{name} (50 documents)" in output
    assert "300 model-labelled" in output
    assert "not measured" in output
    assert "not measured" in run("inspect", "--model", folder / "m").stdout
    with (folder / "m.classes.csv").open(encoding="utf-8-sig") as file:
        assert {row["example"][:2] for row in csv.DictReader(file)} == {"'="}


def test_an_unedited_file_gives_the_same_model(folder):
    said = run("train", "data.csv", "--taxonomy", "m.classes.csv", "--out", "again").stdout
    assert f"{classes_of('m')['food']} (50 documents): " in said
    assert Model.load("again").id == Model.load("m").id


def test_classes_are_renamed_merged_and_dropped_and_the_model_may_be_replaced(folder):
    found = edit(
        folder, {"food": "Food, drink", "sport.sailing": "Sport", "sport.football": "sport", "money": None}
    )
    for _ in range(2):
        run("train", "data.csv", "--taxonomy", "edited.csv", "--out", "m")
        sport = classes_of("m")["sport.sailing"]
        assert sport.lower() == "sport"
        changed = {"food": "Food, drink", "sport.sailing": sport, "sport.football": sport, "money": None}
        assert classes_of("m") == found | changed


def test_a_row_that_is_added_finds_its_documents(folder):
    found = edit(folder, {"money": None}, [["Finance", "", "bank loan interest", "", ""]])
    run("train", "data.csv", "--taxonomy", "edited.csv", "--out", "new")
    assert classes_of("new") == found | {"money": "Finance"}


def test_the_file_serves_for_other_documents_too(folder):
    found, texts = edit(folder, {"food": "Food"}), corpus.columns(corpus.documents(300, seed=5))[0]
    classmark.train(texts, taxonomy="edited.csv").save("new")
    assert classes_of("new") == found | {"food": "Food"}


def test_labels_under_the_first_names_measure_the_renamed_classes(folder):
    found = edit(folder, {"food": "Food", "money": None}) | {"sport.sailing": "Boats"}
    rows = ({**it, "labels": found[it["labels"][0]]} for it in corpus.documents(30, seed=2))
    (folder / "checked.jsonl").write_text("\n".join(map(json.dumps, rows)))
    arguments = "data.csv", "checked.jsonl", "--taxonomy", "edited.csv", "--out", "new", "--json"
    done = run("train", *arguments)
    assert 'become new ones: "Boats" (5)' in done.stderr
    report = json.loads(done.stdout)
    assert (report["classes"], report["held_out"]["texts"], report["confidence_is_measured"]) == (6, 30, True)
    assert Model.load("new").classify([UNSEEN["food"]])[0][::5] == ("Food", "classified")
    assert classes_of("new")["money"] is None


def test_labels_of_another_scheme_are_left_out_with_a_warning(folder):
    texts, labels, titles = corpus.columns(RECORDS)
    with pytest.warns(UserWarning, match="Left out 300 labels"):
        model = classmark.train(texts, labels, titles, taxonomy="m.classes.csv")
    assert set(model.classes) == set(Model.load("m").classes)


def test_a_lost_file_of_members_is_named(folder):
    (members := next(folder.glob("m.members.*.json"))).unlink()
    assert (
        members.name in run("train", "data.csv", "--taxonomy", "m.classes.csv", "--out", "x", code=1).output
    )


def test_discovering_again_keeps_the_edits_aside(folder):
    found = edit(folder, {"food": "Food"})
    (folder / "edited.csv").replace("m.classes.csv")
    assert "m.classes.1.csv" in run("discover", "data.csv", "--out", "m", "--classes", "3").stderr
    assert len(Model.load("m").classes) == 3
    run("train", "data.csv", "--taxonomy", "m.classes.1.csv", "--out", "m")
    assert classes_of("m") == found | {"food": "Food"}


def test_sizes_count_copies_and_names_leave_out_the_languages_stop_words():
    texts = [
        f"{it['text']} {'sie sollten wenn' if it['labels'] == ['food'] else 'der die das und ist'}"
        for it in RECORDS
    ]
    found = classmark.discover([*texts, *texts[:1] * 100], classes=6)
    assert [it.size for it in found.classes] == [150, 50, 50, 50, 50, 50]
    assert {"sie", "wenn"}.isdisjoint(word for it in found.classes for word in it.keywords)


@pytest.mark.parametrize(
    ("texts", "classes", "message"),
    [(RECORDS[:49], None, "at least 50"), (RECORDS, 61, "fewer --classes"), (RECORDS, 1, "Ask for 2 to")],
)
def test_too_few_documents_or_classes_are_refused(texts, classes, message):
    with pytest.raises(ClassmarkError, match=message):
        classmark.discover([it["text"] for it in texts], classes=classes)


def test_an_index_leads_from_no_labels_to_measured_confidence(client, node_url, index, tmp_path):
    lines = [line for it in RECORDS for line in ({"index": {"_id": it["id"]}}, {"body": it["text"]})]
    client.bulk(index=index, body=lines, params={"refresh": "true"})
    cluster, out = ("--index", index, "--url", node_url), tmp_path / "m"
    assert "(its text fields: body)" in run("discover", *cluster, "--out", out, code=1).output
    said = run("discover", *cluster, "--text-field", "body", "--out", out, "--classes", "6").stdout
    assert f"classmark train {' '.join(cluster)} --text-field body --taxonomy" in said
    found = classes_of(out)
    assert len(set(found.values())) == 6
    assert "not measured" in classmark.attach(client, index, out, wait=False).notes[index][-1]
    for it in RECORDS[:24]:
        classmark.correct(client, index, it["id"], found[it["labels"][0]], wait=False)
    run("train", *cluster, "--taxonomy", f"{out}.classes.csv", "--out", out)
    model = Model.load(out)
    assert (model.provenance.labelled, model.provenance.model_labelled) == (24, 276)
    assert model.text_fields == ("body",)
    assert Counter(model.classify(corpus.columns(corpus.documents(100, 1))[0]).status)["classified"] > 80
