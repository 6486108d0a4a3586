import json

from click.testing import CliRunner

import classmark
from classmark.cli.main import main
from tests import thesaurus
from tests.thesaurus import code, keywords, name


def run(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False, env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.output
    return result


def test_annifs_files_train_a_model_whose_every_command_shows_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, labels = thesaurus.documents(150)
    lines = [f"{text}\t<{'> <'.join(own)}>\n" for text, own in zip(texts, labels, strict=True)]
    (tmp_path / "corpus.tsv").write_text("".join(lines) + "stray\t<http://example.org/stray>\n")
    (tmp_path / "terms.ttl").write_text(thesaurus.turtle())
    trained = run("train", "corpus.tsv", "--taxonomy", "terms.ttl", "--language", "en", "--out", "m")
    assert "Warning: The taxonomy lacks 1 of" in trained.stderr
    assert "F1@5 is" in trained.stdout

    (tmp_path / "new.txt").write_text(text := " ".join(keywords(1)))
    answer = json.loads(run("classify", "--model", "m", "new.txt", "--top", "2").stdout)
    assert answer["ranked"][0] == {"code": code(1), "name": name(1), "probability": answer["confidence"]}
    assert (len(answer["ranked"]), answer["names"]) == (2, ["Field 1", "Field 2", name(1)])
    assert f": {name(1)} ({code(1)}) (confidence" in run("explain", "--model", "m", text).stdout
    assert f"{code(1)}: {name(1)}" in run("inspect", "--model", "m", name(1)).stdout
    report = run("evaluate", "classifier", "--model", "m", "corpus.tsv", "--min", "F1@5=0.4").stdout
    assert all(it in report for it in ("F1@5", "nDCG@5", name(1)))
    assert "confused" not in report


def test_searches_and_pins_show_names_and_take_them(node_url, client, index, subjects_model):
    classmark.attach(client, index, subjects_model, wait=False)
    classmark.index_documents(client, index, [{"text": " ".join(keywords(number))} for number in (1, 2)])
    client.indices.refresh(index=index)
    titled, words = f"{name(1)} ({code(1)})", ("search", index, "--url", node_url, "--class", name(1).upper())
    lines = run(*words, "--facets").stdout.splitlines()
    assert lines[0].startswith("1 hits")
    assert [titled in line for line in lines[1:]].count(True) == 2  # the hit and its facet
    assert json.loads(run(*words, "--json").stdout)["names"][code(1)] == name(1)
    assert f"laws -> {titled}" in run("pin", index, "laws", name(1), "--url", node_url).stdout
