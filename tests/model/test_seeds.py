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
    assert set(trained.classes) == {"food", "other"}
    assert accuracy(trained, ["food"]) > 0.95


@pytest.mark.parametrize("texts", [["a b", "a c"], ["", ""], ["x a", "x a"]])
def test_rules_that_tell_no_documents_apart_are_refused(texts):
    with pytest.raises(ClassmarkError, match="nothing to tell apart"):
        classmark.train(texts, rules=Rules.parse("topics: {t: x}"))
