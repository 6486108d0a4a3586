import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import classmark
from classmark import ClassmarkError, Model
from classmark.engine.subjects.calibration import log_odds
from classmark.engine.subjects.tables import FEATURES
from classmark.mappings.document.ordinal import class_span, first_ordinal, ordinals
from tests import thesaurus
from tests.thesaurus import FIELDS, code, keywords, name, synonym

TEXTS, LABELS = thesaurus.documents(400, seed=1)


def test_each_probability_is_the_chance_that_the_subject_applies(subjects_model):
    ranked = subjects_model.classify(TEXTS, top=5).ranked
    pairs = [
        (it.probability, it.code in own) for some, own in zip(ranked, LABELS, strict=True) for it in some
    ]
    stated, right = np.array(pairs).T
    for band in (stated < 0.2, (stated >= 0.2) & (stated < 0.8), stated >= 0.8):
        assert band.sum() > 100
        assert right[band].mean() == pytest.approx(stated[band].mean(), abs=0.08)
    assert all(some == sorted(some, key=lambda it: -it.probability) for some in ranked)


def test_by_default_the_subjects_that_apply_are_those_likelier_than_not(subjects_model):
    result = subjects_model.classify(TEXTS, top=10)
    likely = [[it.code for it in some if it.probability >= 0.5] for some in result.ranked]
    given = zip(result.given, result.status, strict=True)
    assert [codes if status == "classified" else [] for codes, status in given] == likely
    assert {0, 1, 2} <= set(map(len, likely))


@pytest.mark.parametrize("precision", [0.7, 0.95])
def test_the_subjects_given_are_right_as_often_as_asked(precision):
    result = classmark.train(*thesaurus.documents(), precision=precision).classify(TEXTS)
    sure = [(it.codes, own) for it, own in zip(result, LABELS, strict=True) if it.status == "classified"]
    right = [it in own for codes, own in sure for it in codes]
    assert len(sure) > 200
    assert precision - 0.06 < np.mean(right) < precision + 0.1  # the threshold has a margin for chance


def test_one_known_word_says_less_among_unknown_ones(subjects_model):
    word, strange = keywords(3)[0], " ".join(f"{letter}qx" for letter in "abcdefghijklmnopqrst")
    alone, among = subjects_model.classify([word, f"{word} {strange}"]).confidence
    assert among < alone / 2


def test_the_order_of_labels_makes_no_difference():
    texts, labels = thesaurus.documents(30)
    assert classmark.train(texts, labels).id == classmark.train(texts, [it[::-1] for it in labels]).id


def test_a_subject_with_no_document_is_found_by_any_of_its_names(subjects_model):
    texts = [f"about {name(300)}", f"about {name(301)}n", f"<p>About {synonym(302).upper()}</p>"]
    result = subjects_model.classify(texts, top=1)
    assert [(it.code, it.name) for (it,) in result.ranked] == [(code(n), name(n)) for n in (300, 301, 302)]
    assert result.codes[1] == [FIELDS[1], FIELDS[2], code(301)]


def test_a_vocabulary_alone_ranks_by_names_and_claims_no_confidence():
    names = [
        "Traffic law",
        "Traffic safety",
        "Mercury (planet)",
        "交通安全",
        "Mercury",
        *map(name, range(1000)),
    ]
    model = classmark.train(["unlabelled"], taxonomy=names)
    result = model.classify(["new laws on traffic", "an orbit of Mercury", "关于交通安全的书", "zzz"])
    assert result.primary == [names[0], names[4], names[3], None]
    assert "classified" not in result.status
    assert not model.confidence_is_measured
    assert model.keywords(names[0]).supporting == ()


def test_any_text_is_read_alike_alone_in_a_batch_and_after_saving(subjects_model):
    odd = [None, "", 7, "\ud800", "ﷺ" * 40_000, "a" * 5000, "中 " * 30_000, " ".join(TEXTS), *TEXTS[:20]]
    together = subjects_model.classify(odd, odd[::-1], top=50)
    loaded = Model.from_bytes(subjects_model.to_bytes())
    for row, (text, title) in enumerate(zip(odd, odd[::-1], strict=True)):
        alone = loaded.classify([text], [title], top=50)[0]
        assert (alone, alone.ranked) == (together[row], together.ranked[row])
        assert alone == loaded.classify([text], [title])[0]
    assert subjects_model.classify([None, "?"], top=3).ranked == [[], []]


def test_the_kernel_ranks_as_the_fitted_ranker_does(subjects_model):
    subjects, features = subjects_model.classifier, np.zeros((20, 5, FEATURES), np.float32)
    probabilities = subjects.rank(TEXTS[:20], None, 5, features)[1].probabilities
    odds = log_odds(subjects.ranker, features)
    expected = 1 / (1 + np.exp(subjects.ranker.doubt * np.maximum(odds, 0) - odds))
    assert probabilities == pytest.approx(expected, abs=1e-4)


def test_explain_ends_where_classify_does_and_keywords_are_the_subjects_own(subjects_model):
    text = " ".join([*keywords(3)[:3], "unknown", name(9)])
    explanation, decision = subjects_model.explain(text), subjects_model.classify([text])[0]
    assert [step.supports for step in explanation.steps] == [code(3)] * 3 + [code(9)]
    assert [text[step.start : step.end] for step in explanation.steps] == [*keywords(3)[:3], name(9)]
    assert (explanation.steps[-1].magnitude, explanation.posterior[0][0]) == (decision.magnitude, code(3))
    assert {word for word, _ in subjects_model.keywords(code(3), 3).supporting} <= {name(3), *keywords(3)}
    assert subjects_model.explain("").steps == ()


@pytest.mark.parametrize("array", ["entries", "starts", "related", "places", "spelt", "begun", "anchored"])
def test_arrays_that_point_outside_are_refused(subjects_model, array):
    subjects = subjects_model.classifier
    part = "tables" if hasattr(subjects.tables, array) else "names"
    spoiled = getattr(subjects, part)._replace(**{array: getattr(getattr(subjects, part), array) + 100_000})
    with pytest.raises(ClassmarkError, match="damaged"):
        Model.from_bytes(Model(replace(subjects, **{part: spoiled})).to_bytes())


def test_the_most_subjects_each_keep_their_own_run_of_ordinals():
    model = classmark.train(["unlabelled"], taxonomy=[f"n{number:06}x" for number in range(100_000)])
    result = model.classify(["n000001x", "n099999x"])
    places = (ordinals(model, result.decisions) - first_ordinal(model)) // class_span(model)
    assert [model.classes[it] for it in places] == result.primary == ["n000001x", "n099999x"]


def test_serving_loads_no_training_library(subjects_model, tmp_path):
    subjects_model.save(tmp_path / "model")
    program = (
        "import sys, classmark; model = classmark.Model.load(sys.argv[1]);"
        "model.classify(['a'], top=1); model.explain('a'); model.keywords(model.classes[0]);"
        "assert not {'scipy.sparse', 'scipy.special', 'sklearn', 'rdflib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=True)
