import json

import pytest

import classmark
from classmark import ClassmarkError, Model, Rules
from tests import corpus


def trained_and_alone(subjects):
    """A model grown from one word a subject and unlabelled documents, and those words alone."""
    rules = Rules.parse(json.dumps({"topics": {name: corpus.SUBJECTS[name].split()[1] for name in subjects}}))
    texts, _, titles = corpus.columns(corpus.documents())
    return classmark.train(texts, None, titles, rules=rules), Model(None, rules)


def accuracy(model, subjects):
    texts, labels, titles = corpus.columns(corpus.documents(300, seed=1))
    wanted = [label if label in subjects else "other" for (label,) in labels]
    guesses = [guess or "other" for guess in model.classify(texts, titles).primary]
    return sum(map(str.__eq__, guesses, wanted)) / len(wanted)


def test_unlabelled_documents_find_what_the_rules_miss():
    trained, alone = trained_and_alone(corpus.SUBJECTS)
    assert accuracy(alone, corpus.SUBJECTS) < 0.8
    assert accuracy(trained, corpus.SUBJECTS) > 0.95


def test_one_topic_does_not_swallow_the_documents_about_other_things():
    trained, _ = trained_and_alone(["food"])
    assert trained.classes == ("food",)
    assert accuracy(trained, ["food"]) > 0.95
    food, money = Model.from_bytes(trained.to_bytes()).classify(["garlic butter oven", "bank loan budget"])
    assert (food.codes, food.secondary, food.status) == (["food"], None, "low_confidence")
    assert (money.codes, money.confidence, money.status) == ([], 0, "unclassified")


def test_a_few_dozen_labels_measure_a_model_that_grew_from_rules():
    rules = Rules.parse(json.dumps({"topics": {name: it.split()[1] for name, it in corpus.SUBJECTS.items()}}))
    texts, labels, titles = corpus.columns(corpus.documents())
    labels = [it if row < 36 and it != ["food"] else None for row, it in enumerate(labels)]
    model = classmark.train(texts, labels, titles, rules=rules)
    assert model.confidence_is_measured
    assert accuracy(model, corpus.SUBJECTS) > 0.95


def test_a_word_that_turns_up_by_chance_gathers_no_class_around_it():
    texts, _, titles = corpus.columns(corpus.documents())
    texts = [f"{text} wicket" if row % 47 == 0 else text for row, text in enumerate(texts)]
    model = classmark.train(texts, None, titles, rules=Rules.parse("topics: {cricket: wicket}"))
    assert model.classify(*corpus.columns(corpus.documents(300, seed=1))[::2]).primary.count(None) > 290


def test_the_counted_methods_name_the_rest_and_admit_to_guessing():
    texts, _, titles = corpus.columns(corpus.documents())
    model = classmark.train(
        texts, None, titles, rules=Rules.parse("topics: {food: butter}"), method="revised"
    )
    assert set(model.classes) == {"food", "other"}
    assert not model.confidence_is_measured
    result = model.classify(texts, titles, top=1)
    assert "classified" not in result.status
    assert [result.confidence.max(), result.ranking.probabilities.max()] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("texts", [["a b", "a c"], ["", ""], ["x a", "x a"]])
def test_rules_that_tell_no_documents_apart_are_refused(texts):
    with pytest.raises(ClassmarkError, match="nothing to tell apart"):
        classmark.train(texts, rules=Rules.parse("topics: {t: x}"))
