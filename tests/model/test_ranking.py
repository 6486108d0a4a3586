"""`classify(top=...)`, for every kind of model."""

import numpy as np
import pytest

import classmark
from classmark import ClassmarkError, Model, Rules
from tests import corpus, thesaurus

TEXTS = [record["text"] for record in corpus.documents(30, seed=5, length=12)]


@pytest.mark.parametrize("method", ["fitted", "revised", "sequential"])
def test_the_first_ranked_is_the_primary_class_at_its_confidence(model, method):
    if method != "fitted":
        model = classmark.train(*corpus.columns(corpus.documents()), method=method)
    result = model.classify([*TEXTS, ""], top=3)
    assert list(result) == list(model.classify([*TEXTS, ""]))
    assert [it.ranked[0].code if it.ranked else None for it in result] == result.primary
    firsts = [some[0].probability if some else 0 for some in result.ranked]
    assert firsts == pytest.approx(result.confidence, abs=1e-4)
    assert result[2:4].ranked == result.ranked[2:4]
    assert model.classify([], top=3).ranked == []


def test_a_fitted_models_further_classes_have_their_own_chance():
    model = classmark.train(*thesaurus.documents(), method="fitted")
    texts, labels = thesaurus.documents(300, seed=1)
    ranked = Model.from_bytes(model.to_bytes()).classify(texts, top=3).ranked
    said = np.array([[it.probability for it in some] for some in ranked])
    right = np.array([[it.code in own for it in some] for some, own in zip(ranked, labels, strict=True)])
    assert said.mean(axis=0) == pytest.approx(right.mean(axis=0), abs=0.07)
    assert right[:, 1].mean() > 0.5  # more than any second posterior can be
    assert (np.diff(said) <= 0).all()


def test_rules_rank_their_topics_and_force_and_veto_learned_classes(model):
    alone = Model(None, Rules.parse("topics: {boats: yacht OR sail, banks: bank}"))
    ranked = alone.classify(["bank yacht sail", "none"], top=5).ranked
    assert [[it.code for it in some] for some in ranked] == [["boats", "banks"], []]
    rules = Rules.parse("topics: {x: {when: zebra, force: money, veto: science.space}}")
    plain, ruled = (
        Model(model.classifier, rules).classify(["rocket orbit", "rocket orbit zebra"], top=2).ranked
    )
    assert plain[0].code == "science.space"
    assert (ruled[0].code, ruled[0].probability, len(ruled)) == ("money", 1, 2)
    assert ruled[1].code != "science.space"


def test_a_wrong_top_or_none_is_explained(model):
    for top in (0, 51, 2.5):
        with pytest.raises(ClassmarkError, match="from 1 to 50"):
            model.classify(TEXTS, top=top)
    with pytest.raises(ClassmarkError, match="top=5"):
        _ = model.classify(TEXTS).ranked
