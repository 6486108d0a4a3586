"""Training from class names and from a few labels."""

import random

import numpy as np
import pytest

import classmark
from classmark import ClassmarkError, Model
from classmark.model.unlabelled.sample import Excerpt, draw
from tests import corpus

NAMES = {" ".join(words.split()[:2]): subject for subject, words in corpus.SUBJECTS.items()}
TEXTS, LABELS, _ = corpus.columns(corpus.documents(360, length=14))
UNSEEN, TRUTH, _ = corpus.columns(corpus.documents(600, seed=1, length=14))


def right(model, subject_of=lambda code: code):
    guesses = model.classify(UNSEEN).primary
    return np.array([[subject_of(guess)] == truth for guess, truth in zip(guesses, TRUTH, strict=True)])


def few(count):
    return LABELS[:count] + [None] * (len(LABELS) - count)


def test_names_alone_give_a_model_that_claims_little():
    model = Model.from_bytes(classmark.train(TEXTS, taxonomy=list(NAMES)).to_bytes())
    result = model.classify(UNSEEN)
    assert set(model.classes) == set(NAMES)
    assert right(model, NAMES.get).mean() > 0.85
    assert "classified" not in result.status
    assert result.confidence.max() <= 0.5
    assert not model.confidence_is_measured
    assert "360 model-labelled" in model.notes[0]
    assert "not measured" in model.notes[1]
    assert Model(model.classifier, classmark.Rules.parse("topics: {t: x}")).notes == model.notes
    assert classmark.evaluate_classifier(model, UNSEEN, TRUTH).notes == model.notes


def test_a_description_stands_in_for_a_name_that_says_nothing():
    described = {f"Q{number}": name for number, name in enumerate(NAMES)}
    model = classmark.train(TEXTS, taxonomy=described)
    assert right(model, lambda code: NAMES.get(described.get(code))).mean() > 0.85


def test_names_that_cover_a_part_leave_the_rest_alone():
    texts, _, titles = corpus.columns(corpus.documents())
    model = classmark.train(texts, None, titles, taxonomy=["recipe butter", "bank loan"])
    unseen, labels, titles = corpus.columns(corpus.documents(300, seed=1))
    wanted = [{"food": "recipe butter", "money": "bank loan"}.get(label) for (label,) in labels]
    assert np.mean(np.array(model.classify(unseen, titles).primary) == np.array(wanted)) > 0.9
    assert model.provenance.in_no_class == pytest.approx(400, abs=30)
    assert model.explain("yacht regatta").steps[-1].direction == "(none of these)"


def test_unlabelled_documents_add_to_five_labels_a_class_which_measure_the_confidence():
    model = classmark.train(TEXTS, few(30))
    hits, sure = right(model), np.array(model.classify(UNSEEN).status) == "classified"
    assert 2 * (~hits).sum() < (~right(classmark.train(TEXTS[:30], LABELS[:30]))).sum()
    assert (model.provenance.labelled, model.confidence_is_measured) == (30, True)
    assert sure.mean() > 0.5
    assert hits[sure].mean() > 0.85


def test_labels_that_contradict_the_guesses_bring_the_confidence_down():
    generator, labels = random.Random(0), [None] * len(TEXTS)
    labels[:60] = generator.choices(list(NAMES), k=60)
    model = classmark.train(TEXTS, labels, taxonomy=list(NAMES))
    assert model.classify(UNSEEN).status.count("classified") < 0.05 * len(UNSEEN)


def test_a_name_that_no_document_resembles_gets_none():
    with pytest.warns(UserWarning, match='No document was found for "Xyzzy"'):
        model = classmark.train(TEXTS, taxonomy=[*NAMES, "Xyzzy"])
    assert "Xyzzy" in model.classes
    assert right(model, NAMES.get).mean() > 0.85


def test_labels_of_one_class_do_not_measure_the_others():
    labels = ["Recipe-Butter" if it == ["food"] else None for it in LABELS]
    with pytest.warns(UserWarning, match="too few of the classes"):
        model = classmark.train(TEXTS, labels, taxonomy=list(NAMES))
    assert (set(model.classes), model.confidence_is_measured) == (set(NAMES), False)


def test_random_labels_show_that_one_class_is_most_of_the_collection():
    records = corpus.documents(1500, seed=3, length=14)
    texts, labels, _ = corpus.columns(
        [it for n, it in enumerate(records) if n < 120 or it["labels"] == ["food"]]
    )
    name_of = {subject: name for name, subject in NAMES.items()}
    labels = [name_of[it[0]] if row % 11 == 0 and it != ["money"] else None for row, it in enumerate(labels)]
    model = classmark.train(texts, labels, taxonomy=list(NAMES))
    assert model.provenance.model_labelled
    assert right(model, NAMES.get)[[it == ["food"] for it in TRUTH]].mean() > 0.95


def test_copies_of_a_labelled_document_are_no_more_evidence():
    texts = [*(f"{text}{'!' * copy}" for text in TEXTS[:6] for copy in range(5)), *TEXTS[6:]]
    labels = [*(it for it in LABELS[:6] for _ in range(5)), *[None] * len(TEXTS[6:])]
    assert not classmark.train(texts, labels).confidence_is_measured


def test_too_few_labels_measure_nothing():
    assert not classmark.train(TEXTS, few(12)).confidence_is_measured


def test_a_few_stray_unlabelled_documents_change_nothing():
    assert classmark.train(TEXTS, few(340)).id == classmark.train(TEXTS[:340], LABELS[:340]).id


def test_the_order_and_copies_of_documents_change_nothing():
    shuffled = random.Random(0).sample(TEXTS * 2, 2 * len(TEXTS))
    assert (
        classmark.train(shuffled, taxonomy=NAMES.keys()).id
        == classmark.train(TEXTS, taxonomy=NAMES.keys()).id
    )


def test_a_sample_is_the_same_however_it_streams_past():
    documents = [Excerpt.of(text, "") for text in [*TEXTS, "", None]]
    forwards, backwards = draw(documents * 2, 50), draw(documents[::-1] * 2, 50)
    assert forwards.documents == backwards.documents == sorted(documents[:-2])[:50]
    assert {forwards.copies[it.fingerprint] for it in forwards.documents} == {2}
    assert forwards.total == 2 * len(TEXTS)


def test_a_text_of_no_class_is_not_classified_for_want_of_rivals():
    model = classmark.train(*corpus.columns(corpus.documents())[:2])
    stray = "the committee voted to adjourn its hearing on garlic tariffs until parliament reconvenes"
    assert model.explain(stray).posterior[0][1] > 0.6
    assert model.classify([stray, "garlic in the oven"]).status == ["low_confidence", "classified"]


@pytest.mark.parametrize(
    ("texts", "settings", "message"),
    [
        (TEXTS, {}, "--taxonomy, or find them with `classmark discover`"),
        (TEXTS[:12], {"taxonomy": list(NAMES)}, "12 different documents, too few"),
        (TEXTS[:1] * 99, {"taxonomy": list(NAMES)}, "1 different documents, too few"),
        (TEXTS, {"taxonomy": ["Food", "money", "food"]}, '"food" is listed twice, once as "Food"'),
        (TEXTS, {"taxonomy": ["!food", "money"]}, "negative label"),
        (TEXTS, {"taxonomy": [" "]}, "names no class"),
        (TEXTS, {"taxonomy": ["xqzj", "wvvk"]}, "No document resembles any of the classes"),
        (TEXTS, {"taxonomy": [f"c{n}" for n in range(1001)], "method": "fitted"}, "at most 1,000 classes"),
        (TEXTS, {"taxonomy": list(NAMES), "method": "revised"}, "cannot learn from names"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(texts, settings, message):
    with pytest.raises(ClassmarkError, match=message):
        classmark.train(texts, **settings)
