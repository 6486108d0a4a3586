import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from classmark import ClassmarkError, Model, Rules
from classmark.topics.language.syntax import MAX_DEPTH


def model_of(source):
    return Model(None, Rules.parse(source, "r.yaml"))


# § marks where the error should point, and is taken out before parsing.
@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("t: a AND §OR b", "expected a word"),
        ("t: a AND§", "the rule ends"),
        ("t: a AND §(b OR c", "never closed"),
        ("t: a§) OR b", "closes nothing"),
        ("t: 'a OR §\"b c'", "both quotes"),
        ("t: a §and b", "in capitals"),
        ("t: costa §rica", "double quotes"),
        ("t: a OR §-b", "not an operator"),
        ("t: 京都 OR §北京，上海", "a list such as"),
        ("t: §【北京、上海】", "a list such as"),
        ("t: [§北京；上海]", "not an operator"),
        ("t: [北京，上海、 a §b]", "expected AND"),
        ('t: ["北京"§，"上海"]', "plain comma"),
        ("t: {when: x, veto: [t，§体育]}", 'unknown class "体育"'),
        ("t: §wom*n", "end of a word"),
        ("t: a OR §%%", "no letter or digit"),
        ("t: (a AND b) §NEAR c", "each side of NEAR"),
        ("t: a NEAR b §NEAR c", "two sides only"),
        ("t: a §NEAR/1001 b", "at most 1000"),
        ("t: §http://example.org", "Quote it"),
        ("t: §class:x>=80", "from 0 to 1"),
        ("t: 'it''s AND §AND'", "expected a word"),
        ('t: "\\"é b\\" AND §)"', "expected a word"),
        ("t: >\n    a OR\n    b OR §OR", "expected a word"),
        ("t: a OR\n    b §c", "expected AND"),
        ("t: a OR §topic:nope", 'unknown topic "nope"'),
        ("t: x OR §topic:t", "cycle: t -> t"),
        ("a: §topic:b\n  b: topic:c\n  c: topic:a", "cycle: a -> b -> c -> a"),
        ("t: x AND §class:sport", 'unknown class "sport"'),
        ("t: {when: x, veto: §sport}", 'unknown class "sport"'),
        ("t: a\n  §t: b", "already on line 2"),
        ("t: {evidence: {a: 1, §a: 2}}", "already on line 2"),
        ("t: {evidence: {'\"a b\"': 1, '§\"a* *\"': 2}}", "end of a word"),
        ("t: {evidence: {a: 1, §&b c: 2}}", "NOT to negate"),
        ("t: a §b\n  u: 'open", "expected AND"),
        ("t: {evidence: {a: §high}}", "expected a number"),
        ("t: {evidence: {a: §.nan}}", "expected a number"),
        ("t: {when: a, §treshold: 2}", "unknown setting"),
        ("§t: {when: a, threshold: 2}", "needs evidence"),
        ("t: {when: a, hidden: §maybe}", "one of true"),
        ("t:§", "expected a rule"),
        ("t: [a, §[b]]", "expected a rule"),
        ('t: "a b" §AND c', "single quotes"),
        ("t: §'a\n  u: b", "not valid YAML"),
        ("t: [a]\n§\tu: b", "not tabs"),
        ("t: a\n\xa0\xa0u:\xa0§)", "expected a word"),
        ("t: §!spam eggs", "NOT to negate"),
        ("t: §*ing", "cannot start with *"),
        ("t: é§\x07", "control characters"),
        ("t: a\n§hotels: b", "unknown key"),
        ("t: a\nlanguage: §klingon", "one of arabic"),
        ("t: a\n§---\ntopics: {u: b}", "one YAML document"),
        ("t: " + "(" * MAX_DEPTH + "§" + "(" * 100_000, "at most 100 levels"),
        ("t: " + "NOT " * MAX_DEPTH + "§NOT a", "at most 100 levels"),
        ("t: a§\ud800", "control characters"),
        ("t: '§\"" + "a " * 65 + "\"'", "at most 64 words"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_error_names_its_line_and_column(body, problem):
    source = f"topics:\n  {body}\n"
    before = source[: source.index("§")].split("\n")
    place = f"r.yaml, line {len(before)}, column {len(before[-1]) + 1}: "
    with pytest.raises(ClassmarkError, match=f"^{place}.*{re.escape(problem)}"):
        model_of(source.replace("§", ""))


@pytest.mark.parametrize(
    "source",
    [
        "",
        "# nothing\n",
        "- a\n",
        "topics:\n",
        "topics: {}",
        "topics: [a]",
        "topics: {t: {when: a, hidden: on}}",
    ],
)
def test_a_file_without_topics_is_refused(source):
    with pytest.raises(ClassmarkError, match=r"topic|hotels"):
        model_of(source)


def test_endlessly_nested_yaml_is_refused():
    with pytest.raises(ClassmarkError, match="line 1, column"):
        model_of("topics: " + "[" * 100_000)


def test_yaml_gives_no_name_or_word_a_type():
    model = model_of("topics:\n  no: no\n  007: 007\n  1.10: 1.10\n  null: null\n  2020-01-01: [on, 0x1F]\n")
    assert model.match(["no 007 1.10 null 0x1f", "false 7 1.1 none 31"]) == [
        ["no", "007", "1.10", "null", "2020-01-01"],
        [],
    ]


def test_quotes_that_yaml_removes_still_make_a_phrase():
    model = model_of('topics:\n  a: "opera house"\n  b: "opera OR ballet"\n')
    assert model.match(["opera house", "house opera"]) == [["a", "b"], ["b"]]


def test_a_list_of_evidence_counts_its_rules_and_when_guards_it():
    model = model_of("topics: {t: {when: NOT spam, threshold: 2, evidence: [a, b, c]}}")
    assert model.match(["a c", "a a", "a b spam"]) == [["t"], [], []]


def test_a_hidden_topic_may_be_used_before_its_definition_and_is_never_listed():
    model = model_of('topics:\n  t: topic:"a part" AND b\n  a part: {when: a, hidden: yes}\n')
    assert model.match(["a b", "a"]) == [["t"], []]


def test_a_large_file_keeps_its_terms_apart_and_its_definitions_whole():
    lines = (f"  t{n}: {{evidence: {{'\"w{n % 50} w{n // 50}\"{' ' * 99}': 1}}}}\n" for n in range(2500))
    model = model_of("topics:\n" + "".join(lines))
    assert model.match(["w7 w49", "w49 w7"]) == [["t2457"], ["t399"]]
    assert list(model.rules.definitions) == [f"t{n}" for n in range(2500)]


def chain(length):
    return "topics:\n  t0: a\n" + "".join(f"  t{n + 1}: topic:t{n} AND topic:t{n}\n" for n in range(length))


def test_rules_at_the_nesting_limit_match_and_are_explained():
    nested = "topics:\n  t100: " + "x OR a AND (" * MAX_DEPTH + "a" + ")" * MAX_DEPTH
    for source in (chain(MAX_DEPTH), nested):
        (tree,) = model_of(source).evidence("a", topics=["t100"])
        assert tree.holds
        assert MAX_DEPTH < len(list(tree.lines())) < 10 * MAX_DEPTH


def test_a_chain_of_topics_past_the_limit_is_refused():
    with pytest.raises(ClassmarkError, match=r"line 103, column 9: .* counting the topics"):
        model_of(chain(5000))


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(
            [
                *"()\"'~*:{}[],#&!|>\\é ",
                "\n  ",
                " AND ",
                " OR ",
                "NOT ",
                " NEAR ",
                "a",
                "topic:",
                "class:",
                "when: ",
                "t",
            ]
        )
    )
)
def test_any_text_is_a_model_or_an_error_with_a_place(pieces):
    try:
        assert model_of("topics:\n  t: " + "".join(pieces)).evidence("a", topics=["t"])
    except ClassmarkError as error:
        assert re.match(r"r\.yaml, line \d+, column \d+: ", str(error))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("[北京，上海、京都， x，]", "[北京, 上海, 京都, x]"),
        ("[“北京，上海”，京都]", """['"北京，上海"', 京都]"""),
        ('"北京，上海"', """'"北京，上海"'"""),
        ("\u3000title：（北京 OR hotel＊） AND NOT study～", "title:(北京 OR hotel*) AND NOT study~"),
        ("北京 NEAR／2 上海 AND topic：甲、乙", "北京 NEAR/2 上海 AND topic:甲、乙"),
        ("{evidence: [قط، كلب], threshold: 2}", "{evidence: [قط, كلب], threshold: 2}"),
    ],
)
def test_full_width_signs_mean_what_plain_ones_do(typed, clean):
    first, second = (model_of(f"topics:\n  甲、乙: a\n  t: {rule}\n") for rule in (typed, clean))
    assert first.id == second.id


def test_a_model_keeps_the_meaning_that_its_rules_had_when_it_was_built(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("classmark.topics.language.rulefile.with_plain_signs", str)
        model = model_of("topics:\n  t: (北京，上海 AND text:甲、乙*) AND title：安全\n")
    text = "北京，上海 甲、乙 title：安全"
    assert [tree.holds for tree in model.evidence(text)] == [True]
    assert model_of(model.rules.as_file()).match([text, "北京 甲乙 title 安全"]) == [["t"], []]


@pytest.mark.parametrize(
    "phrase", ["注意：安全", "iPhone：评测", "为什么？", "【重要】", "东京〜大阪", "10～20", "你好！"]
)
def test_other_full_width_signs_only_part_words(phrase):
    assert model_of(f"topics:\n  t: {phrase}\n").match([phrase, "别的"]) == [["t"], []]


_RULES = st.sampled_from(
    ["no", "007", "1.10", '"a b"', '"a b" AND c', "a OR title:b~", "it's", "é🚀 OR 北京", '"x: y"']
)
_NUMBERS = st.integers(-(10**9), 10**9).map(lambda millionths: f"{millionths / 1e6:.6f}") | st.just(
    "0.000001"
)
_TOPICS = st.fixed_dictionaries(
    {"when": st.lists(_RULES, min_size=1, max_size=3)},
    optional={
        "evidence": st.dictionaries(_RULES, _NUMBERS, min_size=1),
        "hidden": st.booleans(),
        "force": st.sampled_from([True, "true"]),
        "veto": st.just("true").map(lambda code: [code, "true"]),
    },
)


@settings(max_examples=40)
@given(
    st.dictionaries(st.sampled_from(["a: b", "# c", "12", "北京", "x" * 200]), _TOPICS),
    st.sampled_from(["english", "french"]),
)
def test_rules_written_out_compile_to_the_same_model(topics, language):
    source = yaml.safe_dump(
        {"language": language, "topics": {"true": "a", **topics}}, allow_unicode=True, width=999
    )
    model = model_of(source)
    assert model_of(Model.from_bytes(model.to_bytes()).rules.as_file()).id == model.id
