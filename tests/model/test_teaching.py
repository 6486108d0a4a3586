import classmark
from classmark.model.teaching import BATCH, POOL, Texts, most_instructive, pool_size
from classmark.topics.rules import Rules
from tests import corpus

NOTHING = Texts([], [])


def untitled(texts):
    return Texts(texts, [""] * len(texts))


def test_a_common_unknown_subject_comes_before_an_oddity_and_is_not_offered_twice_running(model):
    pool = ["zyxwv", "", *["violin cello sonata"] * 5, *["granite basalt quartz"] * 4]
    first, second, *_ = picks = most_instructive(model, untitled(pool), NOTHING, [])
    assert (pool[first], pool[second]) == ("violin cello sonata", "granite basalt quartz")
    assert set(picks[-2:]) == {0, 1} and sorted(picks) == list(range(len(pool)))


def test_what_is_labelled_already_has_less_to_teach(model):
    pool = [*["violin cello sonata"] * 5, *["granite basalt quartz"] * 4]
    picks = most_instructive(model, untitled(pool), untitled(pool[:1] * 3), [None] * 3)
    assert pool[picks[0]] == "granite basalt quartz"


def test_a_class_with_few_labels_comes_first(model):
    records = corpus.documents(120, seed=5, length=10)
    texts, labels, titles = corpus.columns(records)
    others = [code for code in corpus.SUBJECTS if code != "money"] * 20
    picks = most_instructive(model, Texts(texts, titles), untitled([""] * len(others)), others)
    assert len(picks) == BATCH and labels[picks[0]] == ["money"]


def test_any_model_and_any_texts_give_an_order():
    ruled = classmark.Model(rules=Rules.parse("topics: {launch: rocket}"))
    assert sorted(most_instructive(ruled, untitled(["rocket", "oven"]), NOTHING, [])) == [0, 1]
    assert most_instructive(ruled, untitled([""]), NOTHING, []) == [0]
    assert most_instructive(ruled, NOTHING, NOTHING, []) == []


def test_the_pool_shrinks_for_long_documents_and_leaves_most_to_other_reviewers():
    assert [pool_size(10**6, 100), pool_size(300, 100), pool_size(10**6, 10**7)] == [POOL, 100, BATCH]
