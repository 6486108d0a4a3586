"""A successor to each kind of model: what it keeps, what it learns, and how it is compared."""

from dataclasses import replace

import numpy as np
import pytest

import classmark
from classmark.engine.errors import ClassmarkError
from classmark.engine.fitted import vectors
from classmark.evaluation.classifier.succession import compare_successor
from classmark.model.documents import Documents
from classmark.model.model import Model
from classmark.model.retraining import adjusting
from classmark.model.retraining.renaming import revised_taxonomy
from classmark.model.retraining.retrainer import Retrainer, Way
from classmark.topics.rules import Rules
from tests import corpus, thesaurus

RULES = "topics:\n  boats:\n    when: yacht\n    force: sport.sailing"
TWO_TOPICS = "topics:\n  food: recipe OR butter OR oven\n  space: orbit OR planet OR rocket"
CHESS = ["bishop rook gambit", "the rook and pawn", "gambit of a pawn", "bishop takes pawn", "rook gambit"]


def labelled(records):
    texts, labels, titles = corpus.columns(records)
    return Documents(texts, titles, labels)


def unlabelled(records):
    return replace(labelled(records), labels=[[] for _ in records])


def accuracy(model):
    texts, labels, titles = corpus.columns(corpus.documents(300, seed=9))
    return np.mean(
        [[it] == own for it, own in zip(model.classify(texts, titles).primary, labels, strict=True)]
    )


def reopened(model):
    return Model.from_bytes(model.to_bytes())


OTHERS = unlabelled(corpus.documents(240, seed=5))


@pytest.mark.parametrize("most_dense", [256, 0])
def test_a_model_from_a_file_learns_a_new_class_and_forgets_nothing(monkeypatch, most_dense):
    monkeypatch.setattr(vectors, "MOST_DENSE", most_dense)  # with none, it is kept as many classes are
    old = classmark.train(*corpus.columns(corpus.documents(240)), separator=".", rules=Rules.parse(RULES))
    only_food = OTHERS.where(number % 6 == 4 for number in range(240))
    retrainer = Retrainer(old, Documents(CHESS, [""] * 5, [["sport.chess"]] * 5), only_food)
    new = reopened(retrainer.train())
    assert (retrainer.way, retrainer.missing, len(retrainer.stand_ins)) == (Way.ADJUSTED, 240, 40)
    assert accuracy(new) >= accuracy(old) > 0.95
    result = new.classify(["pawn and bishop", "a yacht"])
    assert result.codes == [["sport", "sport.chess"], ["sport", "sport.sailing", "boats"]]
    assert {word for word, _ in new.keywords("sport.chess", 4).supporting} == {
        "bishop",
        "rook",
        "gambit",
        "pawn",
    }
    assert new.confidence_is_measured
    assert not Retrainer(new, retrainer.labelled, only_food).is_new.any()
    assert Retrainer(new, labelled(corpus.documents(500, seed=8)), only_food).way == Way.AFRESH
    monkeypatch.setattr(adjusting, "_MOST_AMOUNTS", 7 * 20)  # 7 classes, with the new one
    sizes = (Documents(CHESS[:1] * it, [""] * it, [["chess"]] * it) for it in (20, 21))
    assert [Retrainer(old, it, only_food).way for it in sizes] == [Way.ADJUSTED, Way.STAND_INS]


def test_adjusting_keeps_none_of_these_last():
    old = classmark.train(OTHERS.texts, None, OTHERS.titles, rules=Rules.parse(TWO_TOPICS))
    old = Model(old.classifier)  # as in a file that has no recipe
    new = reopened(Retrainer(old, Documents(CHESS, [""] * 5, [["chess"]] * 5), OTHERS).train())
    probes = ["pawn and bishop", corpus.SUBJECTS["food"], corpus.SUBJECTS["money"]]
    assert new.classify(probes).primary == ["chess", "food", None]


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": 0.97, "names": {"food": "Cooking"}, "separator": ".", "text_field": "body"},
        {"method": "revised", "good_keywords": 3, "stop_words": {"orbit"}},
        {"method": "sequential", "alpha": 0.2, "keywords": " ".join(corpus.SUBJECTS.values()).split()},
    ],
)
def test_with_all_its_documents_at_hand_it_is_trained_as_it_first_was(settings):
    records = corpus.documents(120)
    old = reopened(classmark.train(*corpus.columns(records[:60]), **settings))
    retrainer = Retrainer(old, labelled(records), Documents())
    assert retrainer.is_new.tolist() == [False] * 60 + [True] * 60
    assert retrainer.train().id == classmark.train(*corpus.columns(records), **settings).id


def test_a_subjects_model_keeps_its_thesaurus(subjects_model):
    texts, labels = thesaurus.documents()
    documents = Documents(texts, [""] * len(texts), labels)
    new = Retrainer(subjects_model, documents, Documents()).train()
    assert (new.method, set(new.classes)) == ("subjects", set(subjects_model.classes))
    assert (new.taxonomy.names, new.taxonomy.parents) == (
        subjects_model.taxonomy.names,
        subjects_model.taxonomy.parents,
    )
    with pytest.raises(ClassmarkError, match="index does not hold, and the subjects method"):
        Retrainer(subjects_model, documents.where([True] * 5), Documents())


def test_names_alone_gain_a_measured_confidence():
    described = {code: " ".join(words.split()[:3]) for code, words in corpus.SUBJECTS.items()}
    old = classmark.train(OTHERS.texts, None, OTHERS.titles, taxonomy=described)
    new = Retrainer(old, labelled(corpus.documents(30)), OTHERS).train()
    assert (old.confidence_is_measured, new.confidence_is_measured) == (False, True)
    assert (new.recipe.descriptions, set(new.classes)) == (described, set(described))
    merged = Retrainer(old, Documents(), OTHERS, revised_taxonomy(old, {}, {"money": "food"})).train()
    assert merged.classify([corpus.SUBJECTS["money"]]).primary == ["food"]
    assert Retrainer(old, labelled(corpus.documents(6)), Documents()).way == Way.ADJUSTED


def test_discovered_classes_are_merged_with_their_labels_and_measured_by_labels_alone():
    old = classmark.discover(OTHERS.texts, OTHERS.titles, classes=6).model
    kept, gone, *_ = old.classes
    taxonomy = revised_taxonomy(old, {kept: "Both"}, {gone: kept})
    merging = Retrainer(old, Documents(), OTHERS, taxonomy)
    merged = reopened(merging.train())
    assert compare_successor(old, merging, {}) is None
    before, after = (it.classify(OTHERS.texts, OTHERS.titles).primary for it in (old, merged))
    assert after == [kept if it == gone else it for it in before]
    assert (merged.taxonomy.name(kept), merged.taxonomy.meant_by(gone)) == ("Both", [kept])
    assert not merged.confidence_is_measured

    fresh = labelled(corpus.documents(30))
    fresh = replace(fresh, labels=[[it] for it in old.classify(fresh.texts, fresh.titles).primary])
    retrainer = Retrainer(merged, fresh, OTHERS)
    new = retrainer.train()
    assert (retrainer.way, set(new.classes)) == (Way.STAND_INS, set(merged.classes))
    assert (new.provenance.labelled, new.provenance.measured) == (30, True)
    assert reopened(new).taxonomy.meant_by(gone) == [kept]


def test_what_cannot_be_done_is_refused_with_a_reason(model):
    few, ruled = labelled(corpus.documents(6, seed=7)), Model(model.classifier, Rules.parse(RULES))
    counted = classmark.train(*corpus.columns(corpus.documents(60)), method="revised")
    refusals = {
        "rules alone": lambda: Retrainer(Model(rules=Rules.parse(TWO_TOPICS)), few, OTHERS),
        "no label to learn from": lambda: Retrainer(model, Documents(), OTHERS),
        "revised method would forget": lambda: Retrainer(counted, few, OTHERS),
        "from many labelled": lambda: Retrainer(Model(counted.classifier), few.where([True]), OTHERS),
        "at least 20 labels": lambda: Retrainer(
            model, few, OTHERS, revised_taxonomy(model, {}, {"food": "money"})
        ),
        'rules name "sport.sailing"': lambda: revised_taxonomy(ruled, {}, {"sport.sailing": "food"}),
        "both merged away": lambda: revised_taxonomy(model, {}, {"food": "money", "money": "sport.sailing"}),
        "into one": lambda: revised_taxonomy(model, {}, dict.fromkeys(set(model.classes) - {"food"}, "food")),
        "negative label": lambda: revised_taxonomy(model, {"food": "!x"}, {}),
        'no class "x"': lambda: revised_taxonomy(model, {"x": "y"}, {}),
    }
    for message, attempt in refusals.items():
        with pytest.raises(ClassmarkError, match=message):
            attempt()


def test_neither_model_is_scored_on_what_it_learned():
    """Labels that follow no rule can only be remembered, so an honest comparison finds no gain in them."""
    records = corpus.documents(180, length=8)
    for number, record in enumerate(records[60:]):
        record |= {
            "title": "",
            "text": f"note{number * 7919}x",
            "labels": [["food", "money"][number % 7 % 2]],
        }
    old = classmark.train(*corpus.columns(records[:60]))
    retrainer = Retrainer(old, labelled(records), Documents())
    remembered = retrainer.train().classify([it["text"] for it in records[60:]]).primary
    assert remembered == [it["labels"][0] for it in records[60:]]
    comparison = compare_successor(old, retrainer, {}).overall
    assert comparison.judged == 120
    assert comparison.right_after < 90
    assert compare_successor(old, Retrainer(old, labelled(records[:62]), Documents()), {}) is None


def test_a_weak_model_gets_better_beyond_chance():
    def short(count, seed):
        return [{**it, "title": ""} for it in corpus.documents(count, seed, length=6)]

    old = classmark.train(*corpus.columns(short(12, 0)))
    comparison = compare_successor(old, Retrainer(old, labelled(short(240, 1)), Documents()), {}, range(30))
    tally = comparison.overall
    assert (tally.is_beyond_chance, tally.judged, comparison.at_random.judged) == (True, 240, 30)
    assert tally.gained - tally.lost == tally.right_after - tally.right_before > 0
    assert sum(it.gain for it in comparison.changed) == tally.gained - tally.lost
