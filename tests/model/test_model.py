"""Rules with learned classes, and in their place."""

import json
import pickle

import numpy as np
import pytest

import classmark
from classmark import ClassmarkError, Model, Rules
from classmark.engine import modelfile
from tests import corpus

SPACE = "orbit planet rocket telescope galaxy comet"
FOOD = "recipe butter oven garlic flour simmer"


def rules_of(**topics):
    return Rules.parse(json.dumps({"topics": topics}))


@pytest.fixture(scope="module")
def with_rules():
    learned = classmark.train(*corpus.columns(corpus.documents()), separator=".").classifier
    return lambda **topics: Model.from_bytes(
        Model(learned, rules_of(**topics) if topics else None).to_bytes()
    )


def test_matching_topics_join_the_codes_and_change_nothing_else(with_rules):
    plain, ruled = with_rules().classify([SPACE, FOOD]), with_rules(rockets="rocket").classify([SPACE, FOOD])
    assert ruled.codes == [["science", "science.space", "rockets"], ["food"]]
    assert (ruled.primary, ruled.status, list(ruled.confidence)) == (
        plain.primary,
        plain.status,
        list(plain.confidence),
    )


def test_a_rule_can_test_a_learned_class_its_ancestor_and_its_confidence(with_rules):
    confidence = with_rules().classify(["orbit"])[0].confidence
    assert 0.02 < confidence <= 1
    model = with_rules(
        under="class:science",
        reached=f"class:science.space>={confidence}",
        passed=f"class:science.space>{confidence}",
        doubted=f"class:science.space<={confidence}",
        elsewhere="NOT class:science",
    )
    assert model.match(["orbit", FOOD, ""]) == [["under", "reached", "doubted"], ["elsewhere"], ["elsewhere"]]


def test_a_forced_class_is_primary_and_the_learned_one_second(with_rules):
    model = with_rules(t={"when": "invoice", "force": "sport.sailing", "hidden": True})
    forced, unknown, untouched = model.classify([f"{FOOD} invoice", "invoice", FOOD])
    assert (forced.primary, forced.secondary, forced.confidence) == ("sport.sailing", "food", 1)
    assert forced.codes == ["sport", "sport.sailing", "food"]
    assert (unknown.primary, unknown.secondary, unknown.status) == ("sport.sailing", None, "classified")
    assert untouched.codes == ["food"]


def test_a_topic_that_forces_itself_becomes_a_class(with_rules):
    model = with_rules(legal={"when": "subpoena", "force": True})
    result = model.classify(["subpoena", SPACE])
    assert [model.classes[rank] for rank in result.decisions["primary"]] == ["legal", "science.space"]
    assert result.codes == [["legal"], ["science", "science.space"]]


def test_a_veto_takes_out_a_class_and_all_under_it(with_rules):
    model = with_rules(t={"when": "toy", "veto": "science", "hidden": True}, u="never")
    vetoed = model.classify([f"{SPACE} toy butter oven"])[0]
    assert (vetoed.primary, vetoed.codes, vetoed.status) == ("food", ["food"], "low_confidence")
    assert vetoed.confidence < 0.5


def test_a_text_whose_classes_are_all_vetoed_is_unclassified(with_rules):
    model = with_rules(t={"when": "toy", "veto": ["science", "sport", "food", "money"]})
    vetoed = model.classify([f"{SPACE} toy"])[0]
    assert (vetoed.primary, vetoed.codes, vetoed.status, vetoed.confidence) == (
        None,
        ["t"],
        "unclassified",
        0,
    )


def test_force_beats_veto_and_every_forced_class_is_kept(with_rules):
    model = with_rules(
        a={"when": "x", "force": ["money", "food"], "veto": "money"},
        b={"when": "x", "force": "sport.football"},
    )
    assert model.classify(["x"]).codes == [["money", "food", "sport", "sport.football", "a", "b"]]


def test_a_misspelt_class_is_refused_with_the_nearest(with_rules):
    with pytest.raises(ClassmarkError, match=r'line 1, column \d+: unknown class "fod". .* are food'):
        with_rules(t="class:fod")


def test_a_topic_that_holds_with_no_term_is_not_classified():
    assert Model(None, rules_of(ham="NOT spam")).classify(["anything"]).status == ["low_confidence"]


def test_rules_alone_classify_by_their_evidence():
    model = Model(None, rules_of(a="x", part={"when": "y", "hidden": True, "veto": "a"}, b="x OR y", c="z"))
    result = model.classify(["z x", "x y", "w", None])
    assert model.classes == ("a", "b", "c")
    assert result.primary == ["c", "b", None, None]
    assert result.secondary == ["a", None, None, None]
    assert list(map(sorted, result.codes)) == [["a", "b", "c"], ["b"], [], []]
    assert result.status == ["low_confidence", "classified", "unclassified", "unclassified"]
    assert result.confidence == pytest.approx([1 / 3.5, 2 / 2.5, 0, 0], abs=0.01)


@pytest.mark.parametrize(
    ("title", "text", "primary"),
    [
        ("", "yacht oven butter", "food"),
        ("", "oven yacht yacht", "boats"),
        ("Yacht", "oven", "boats"),
        ("", "oven oven oven yacht mast keel", "boats"),
        ("", "yacht mast bankruptcy", "money"),
        ("", "yacht yacht loan loan loan", "boats"),
        ("", "nothing", "clean"),
    ],
)
def test_the_order_of_a_rule_file_does_not_choose_the_class(title, text, primary):
    topics = {
        "clean": "NOT spam",
        "boats": ["yacht", "mast", "keel"],
        "food": "(oven OR butter) AND NOT kiln",
        "money": {"evidence": {"bankruptcy": 3, "loan": 0.5, "yacht": 0.5, "oven": -1}, "threshold": 1.1},
    }
    for order in (topics, dict(reversed(topics.items()))):
        (found,) = Model(None, rules_of(**order)).classify([text], [title])
        assert found.primary == primary
        assert 0 < found.confidence < 1


def test_any_of_forty_thousand_topics_can_be_primary():
    model = Model(None, rules_of(**{f"t{n}": f"w{n % 200} AND v{n // 200}" for n in range(40_000)}))
    assert model.classify(["w199 v199"]).primary == ["t39999"]


def test_changed_rules_are_a_new_model_and_the_same_rules_are_not():
    assert Model(None, rules_of(t="a OR b")).id == Model(None, rules_of(t="a OR b")).id
    assert Model(None, rules_of(t="a OR b")).id != Model(None, rules_of(t="a OR c")).id


def test_a_model_survives_pickling(with_rules):
    copy = pickle.loads(pickle.dumps(with_rules(t="rocket")))
    assert copy.classify([SPACE]).codes == [["science", "science.space", "t"]]


def test_a_stored_graph_that_points_outside_itself_is_refused():
    section = rules_of(t="a OR b").pack()
    section.arrays["operands"] = np.full_like(section.arrays["operands"], 1 << 30)
    with pytest.raises(ClassmarkError, match="damaged"):
        Model.from_bytes(modelfile.encode({"rules": section}))


def test_evidence_shows_the_sum_and_the_words_that_fired():
    evidence = {"topic:stage": 0.7, "ballet~": 0.4, "soap": -0.5}
    rules = rules_of(arts={"evidence": evidence}, stage={"when": 'title:"opera house"', "hidden": True})
    (tree,) = Model(None, rules).evidence("Two <i>Ballets</i>", "The Opera House")
    assert list(tree.lines()) == [
        "yes topic:arts",
        "    yes evidence  <- sum 1.1, threshold 1",
        "        yes topic:stage [+0.7]",
        '            yes title:"opera house"  <- "Opera House"',
        '        yes ballet~ [+0.4]  <- "Ballets"',
        "        no  soap [-0.5]",
    ]
    (word,) = tree.parts[0].parts[1].words
    assert (word.field, word.start, word.end) == ("text", 4, 11)


def test_evidence_of_an_unknown_topic_is_refused():
    with pytest.raises(ClassmarkError, match='no topic "u"'):
        Model(None, rules_of(t="a")).evidence("a", topics=["u"])
