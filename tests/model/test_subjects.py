"""Which method the documents call for, and labels matched to a thesaurus."""

import random

import pytest

import classmark
from classmark.engine.taxonomy import Taxonomy
from classmark.model.classlist import ClassList
from classmark.model.subjects import matched_labels, suits_subjects
from tests import thesaurus
from tests.thesaurus import code, keywords, name


def suits(texts, labels, listed=None):
    return suits_subjects({"text": texts, "title": [None] * len(texts)}, labels, listed or ClassList())


def test_labels_in_no_order_call_for_subjects_and_a_special_first_one_does_not():
    texts, addresses = thesaurus.documents()
    labels = [[it.rpartition("/")[2] for it in some] for some in addresses]
    led = [f"{text} {' '.join(keywords(int(some[0])))}" for text, some in zip(texts, labels, strict=True)]
    assert suits(texts, labels)
    assert suits(texts, list(map(sorted, addresses)))
    assert not suits(led, labels)
    assert not suits(texts, [some[:1] for some in addresses])


def test_unlabelled_documents_do_not_give_labels_an_order():
    texts, labels = thesaurus.documents(60)
    assert suits(texts * 9, labels + [[]] * 480)


def test_among_hundreds_of_classes_a_main_one_stays_first_and_a_sorted_list_has_none():
    generator = random.Random(0)
    labels = [[str(it) for it in generator.sample(range(300), 2)] for _ in range(900)]
    assert not suits([f"w{main} v{main} w{other}" for main, other in labels], labels)
    assert suits([f"w{one} w{other}" for one, other in labels], list(map(sorted, labels)))


def test_descriptions_are_evidence_and_negative_labels_earn_a_warning():
    listed = {"astronomy": "comets and orbits", "cookery": "garlic in an oven", "law": ""}
    with pytest.warns(UserWarning, match='left out "!cookery"'):
        model = classmark.train(["a court"], [["law", "!cookery"]], taxonomy=listed, method="subjects")
    assert model.classify(["comets", "garlic", "court"]).primary == list(listed)


def test_a_handful_of_documents_measures_nothing():
    model = classmark.train(*thesaurus.documents(20))
    assert (model.method, model.confidence_is_measured) == ("subjects", False)


def test_labels_mean_what_they_did_to_a_model_with_no_thesaurus():
    taxonomy = Taxonomy(("<http://x.org/a>", "A01"), names={"A01": "Sport"})
    assert (
        taxonomy.meant_by("http://x.org/a") == taxonomy.meant_by("<http://x.org/a>") == ("<http://x.org/a>",)
    )
    assert (taxonomy.meant_by("sport"), taxonomy.find("sport")) == (("sport",), ("A01",))


@pytest.mark.parametrize("step", [1, -1])
def test_too_deep_a_taxonomy_is_refused_in_any_order(step):
    def chain(levels):
        return Taxonomy(
            tuple(map(str, range(levels)))[::step], {str(it): str(it - 1) for it in range(1, levels)}
        )

    assert len(chain(32).codes) == 32
    with pytest.raises(classmark.ClassmarkError, match='"32" is over 32 levels deep'):
        _ = chain(33).codes


def test_a_second_parent_gathers_probability_too():
    texts, labels = ["same apple", "same berry", "same cherry"] * 10, ["a", "b", "c"] * 10
    for first in "abc":  # whichever class wins the tie, it is once not a fruit
        parents = {it: (it.upper(), "fruit") for it in "abc" if it != first}
        assert "fruit" in classmark.train(texts, labels, parents=parents).classify(["same"]).codes[0]


def test_a_long_taxonomy_calls_for_subjects_only_if_new_classes_keep_coming():
    listed = ClassList.of(map(str, range(2000)))
    assert suits(["a"] * 300, [[str(it % 280)] for it in range(300)], listed)
    assert not suits(["a"] * 300, [[str(it % 10)] for it in range(300)], listed)


def test_many_classes_of_equal_size_get_honest_confidence():
    generator = random.Random(0)
    words = [[f"w{generator.randrange(3000)}" for _ in range(6)] for _ in range(1100)]
    labels = [f"c{number}" for number in range(1100)]
    texts = [" ".join(generator.sample(own, 2)) for own in words * 6]
    model = classmark.train(texts[1100:], labels * 5)
    report = classmark.evaluate_classifier(model, texts[:1100], labels)
    assert model.method == "subjects"
    assert model.classify(texts[:1100]).confidence.mean() == pytest.approx(report.accuracy, abs=0.12)


def test_names_and_deprecated_codes_become_codes_and_strangers_earn_a_warning():
    names, synonyms = {"a": "Apples", "b": "Pears"}, {"a": ["Pears", "Fruit"], "b": ["Fruit", "Quince"]}
    listed = ClassList.of_thesaurus(Taxonomy(("a", "b"), {}, names, synonyms, {"x": ("a", "b"), "y": ()}))
    warnings = []
    named = matched_labels(
        [["pears", "quince"], ["x", "a"], ["y"], ["Fruit", "Kale"]], listed, warnings.append
    )
    assert named == [["b"], ["a", "b"], [], ["Kale"]]
    assert 'no replacement: "y" (1)' in warnings[0]
    assert 'several concepts: "Fruit" (1). Write the code, such as a or b.' in warnings[1]
    assert 'lacks 1 of the 7 labels, which become classes of their own: "Kale" (1)' in warnings[2]


def test_the_report_scores_a_ranking_as_annif_does(subjects_model):
    text = " ".join(keywords(1) + keywords(2))
    first, _, third, *_ = (it.code for it in subjects_model.classify([text], top=5).ranked[0])
    labels = [[code(500), third, first], [name(7)]]
    report = classmark.evaluate_classifier(subjects_model, [text, "?"], labels)
    assert (report.accuracy, report.precision_at_1, report.unknown_labels) == (0.5, 0.5, {})
    assert (report.precision_at_3, report.precision_at_5) == pytest.approx((2 / 3 / 2, 2 / 5 / 2))
    assert report.f1_at_5 == pytest.approx(2 * 2 / (5 + 3) / 2)
    assert report.ndcg_at_5 == pytest.approx(1.5 / (1.5 + 0.63093) / 2)
    assert {it.code: it.name for it in report.classes}[code(7)] == name(7)
