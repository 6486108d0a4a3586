import json

import pytest
from click.testing import CliRunner

from classmark.cli.main import main

RULES = """\
topics:
  hotels: '"costa rica" AND (hotel OR lodge) AND NOT timeshare'
  recent: meta.year:2024 AND title:café
"""
RECORDS = [
    {"id": 1, "title": "Café", "text": "A lodge in Costa Rica", "meta": {"year": 2024}},
    {"id": "b", "text": "Costa Rica hotel timeshare"},
]
MATCHES = [{"id": 1, "topics": ["hotels", "recent"]}, {"id": "b", "topics": []}]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))

    def invoke(command, rules=RULES, encoding="utf-8"):
        (tmp_path / "rules.yaml").write_bytes(rules.encode(encoding))
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)

    return invoke


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_match_prints_each_records_topics(run, encoding):
    result = run("match --rules rules.yaml data.jsonl", RULES.replace("\n", "\r\n"), encoding)
    assert (lines(result), result.stderr) == (MATCHES, "")


def test_compiled_rules_give_the_same_matches(run):
    run("train --rules rules.yaml --out rules.model")
    assert lines(run("match --model rules.model data.jsonl")) == MATCHES


def test_rules_can_test_the_classes_of_a_given_model(run, model):
    model.save("learned.model")
    rules = f"topics: {{t: 'lodge AND NOT class:{model.classes[0]}>1'}}"
    assert lines(run("match --rules rules.yaml --model learned.model data.jsonl", rules))[0]["topics"] == [
        "t"
    ]


def test_a_file_in_another_encoding_is_refused_at_its_place(run):
    result = run("match --rules rules.yaml data.jsonl", encoding="cp1252")
    assert result.exit_code == 1
    assert "rules.yaml, line 3, column 39: this is not UTF-8" in result.stderr


def test_a_field_that_no_record_has_is_pointed_out(run):
    assert "no record has: titel" in run("match --rules rules.yaml data.jsonl", "topics: {t: titel:x}").stderr


def test_a_rule_finds_a_column_however_its_heading_is_typed(run, tmp_path):
    (tmp_path / "data.csv").write_text("ID,Text,Sent By\n1,hello there,Ann Smith\n")
    result = run("match --rules rules.yaml data.csv", "topics: {t: sent_by:smith}")
    assert lines(result) == [{"id": "1", "topics": ["t"]}]


def test_broken_rules_leave_the_old_model_file_as_it_was(run, tmp_path):
    run("train --rules rules.yaml --out rules.model")
    before = (tmp_path / "rules.model").read_bytes()
    result = run("train --rules rules.yaml --out rules.model", "topics: {a: topic:b, b: topic:a}")
    assert (result.exit_code, (tmp_path / "rules.model").read_bytes()) == (1, before)
    assert "cycle" in result.stderr


def test_explain_shows_why_a_topic_is_not_met(run):
    run("train --rules rules.yaml --out rules.model")
    shown = run("explain --model rules.model --topic hotels Lodge").stdout
    assert 'no  "costa rica"' in shown
    assert 'yes lodge  <- "Lodge"' in shown


def test_new_rules_own_up_to_the_topics_that_they_drop(run, tmp_path):
    run("train --rules rules.yaml --out old.model")
    before, fewer = (tmp_path / "old.model").read_bytes(), "topics: {hotels: lodge}"
    dropping = run("train --rules rules.yaml --model old.model --out new.model", fewer)
    assert dropping.exit_code == 0 and "drop 1 of the topics of old.model: recent." in dropping.stderr
    in_place = run("train --rules rules.yaml --model old.model --out old.model", fewer)
    assert in_place.exit_code == 1 and (tmp_path / "old.model").read_bytes() == before
    more = run("inspect --model old.model --rules").stdout + "  other: timeshare\n"
    assert run("train --rules rules.yaml --model old.model --out old.model", more).stderr == ""
    found = [line["topics"] for line in lines(run("match --model old.model data.jsonl"))]
    assert found == [["hotels", "recent"], ["other"]]
