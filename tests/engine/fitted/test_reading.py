import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import classmark
from classmark.engine.fitted.features import MOST_PIECES, READ_LIMIT, piece_keys
from classmark.engine.text.markup import plain_text
from classmark.engine.text.vocabulary import PADDING
from tests.corpus import SUBJECTS, columns, documents
from tests.engine import reference

known = st.sampled_from([*" ".join(SUBJECTS.values()).split(), "the", "of", "Planetary", "中文", "火箭"])
mixed = (
    st.lists(known | st.text(st.characters(exclude_categories=()), max_size=5), max_size=45)
    .map(" ".join)
    .filter(lambda text: len(text) < 512)
)


def made_up_classes(count, each, seed):
    generator = random.Random(seed)
    labels = [f"c{number}" for number in range(count)] * each
    return [
        " ".join(f"{label}w{generator.randrange(4)}x" for _ in range(6)) + " of the" for label in labels
    ], labels


@pytest.fixture(scope="module")
def wide_model():
    texts, labels = made_up_classes(300, 3, 0)
    return classmark.train([*texts, "火箭 中文 orbit planet"], [*labels, "space"])


@given(mixed, mixed)
def test_kernel_agrees_with_the_plain_reference(model, wide_model, text, title):
    for fitted in (model.classifier, wide_model.classifier):
        found = fitted.posteriors([text], [title])[0]
        if found.any():
            assert found == pytest.approx(
                reference.posterior(fitted, plain_text(text), plain_text(title)), abs=2e-3
            )
        else:
            assert not set(reference.words(plain_text(text))) & {"orbit", "planet"}


@given(st.text("aé́жब𞤢", min_size=1, max_size=40))
def test_a_word_has_the_pieces_of_the_plain_reference(word):
    data, keys = word.encode(), np.zeros(MOST_PIECES + 1, np.uint64)
    count = piece_keys(np.frombuffer(data + bytes(PADDING), np.uint8), 0, len(data), keys, 0)
    assert keys[:count].tolist() == reference.pieces(word)


def test_hundreds_of_classes_keep_only_their_strongest_weights(wide_model):
    texts, labels = made_up_classes(300, 1, 1)
    assert wide_model.classifier.vectors.values.shape[1] == 32
    assert wide_model.classify(texts).primary == labels


def test_text_with_no_evidence_is_unclassified(model):
    result = model.classify(["", None, 7, ["orbit"], "?!", "zzzq qqqz", "\ud800", "<orbit></orbit>"])
    assert set(result.status) == {"unclassified"}
    assert set(result.primary) == {None}
    assert result.codes == [[]] * 8


def test_unknown_word_borrows_from_words_that_begin_alike(model):
    assert model.classify(["planetary", "mortgaged"]).primary == ["science.space", "money"]


def test_reading_stops_once_the_decision_is_safe(model):
    clear, vague = "orbit planet rocket comet " * 40_000, "the of and with " * 60_000
    read = model.classify([clear, vague]).decisions["read"]
    assert read[0] < 2200
    assert READ_LIMIT <= read[1] < READ_LIMIT + 1200


def test_text_reads_the_same_alone_in_a_batch_and_on_other_threads(model):
    texts, _, titles = columns(documents(300, seed=5))
    together = list(model.classify(texts, titles))
    assert [model.classify([text], [title])[0] for text, title in zip(texts, titles, strict=True)] == together
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: list(model.classify(texts, titles)), range(8))) == [together] * 8


def test_model_can_be_sent_to_another_process(model):
    model.classify(["orbit"])
    assert pickle.loads(pickle.dumps(model)).classify(["orbit"])[0] == model.classify(["orbit"])[0]


@pytest.mark.parametrize("repeats", [1, 500])
def test_explanation_ends_where_the_decision_does(model, repeats):
    text, title = "The <i>orbit</i> of a rocket, and garlic. " * repeats, "Planet"
    explanation, decision = model.explain(text, title), model.classify([text], [title])[0]
    last = explanation.steps[-1]
    held_down = (decision.confidence / explanation.posterior[0][1]) ** 2
    assert last.direction == decision.primary
    assert last.magnitude * held_down == pytest.approx(decision.magnitude, abs=1e-3)
    assert {step.keyword: step.supports for step in explanation.steps}["garlic"] == "food"
    assert all(getattr(explanation, s.field)[s.start : s.end].lower() == s.keyword for s in explanation.steps)


def test_one_string_or_unequal_columns_are_refused(model):
    with pytest.raises(classmark.ClassmarkError, match="Give a list"):
        model.classify("orbit")
    with pytest.raises(classmark.ClassmarkError, match="2 texts and 1 titles"):
        model.classify(["a", "b"], ["a"])
