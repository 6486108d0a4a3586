"""A successor to a model: its method, settings, fields, rules and taxonomy, with the labels there are now."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from classmark.engine.classifier import LearnedClassifier
from classmark.engine.counted.classifier import CountedClassifier
from classmark.engine.counted.settings import METHOD_OPTIONS
from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import REST
from classmark.engine.fitted.classifier import Fitted
from classmark.engine.result import CLASSIFIED, NO_CLASS
from classmark.engine.subjects.classifier import Subjects
from classmark.engine.subjects.tables import IS_UNSEEN
from classmark.engine.taxonomy import NEGATION, Taxonomy, parents_by_separator
from classmark.model.classlist import ClassList
from classmark.model.documents import Documents
from classmark.model.model import Model
from classmark.model.provenance import LEAST_MEASURING, WithProvenance
from classmark.model.recipe import Recipe, fingerprints
from classmark.model.retraining.adjusting import adjust, most_adjustable
from classmark.model.retraining.renaming import RULES_ALONE
from classmark.model.training import Trainer
from classmark.model.unlabelled.limits import MOST_LABELLED

_MOST_HOLDING = 3000  # sure predictions, which are enough to hold an adjustment back
_NEGLIGIBLE = 0.02  # of the documents that a model learned from
_MOST = 0.9  # of its classes
_KEYWORDS = 30


class Way(StrEnum):
    AFRESH = "afresh"  # from the documents at hand, as it was first trained
    ADJUSTED = "adjusted"  # it keeps its weights, and the labels correct them
    STAND_INS = "stand_ins"  # afresh, with its sure predictions in place of what is missing


def recipe_of(model: Model) -> Recipe:
    """As much of it as can be told, for a model that was discovered or whose file is older than recipes."""
    if model.recipe:
        return model.recipe
    had_no_labels = bool(model.provenance and not model.provenance.labelled)
    return Recipe({}, {}, fingerprints((), ()), knows_labelled=had_no_labels, is_repeatable=False)


class Retrainer:
    """Chooses its way once, so that trials with fewer labels are made like the successor itself."""

    def __init__(
        self,
        old: Model,
        labelled: Documents,
        unlabelled: Documents,
        taxonomy: Taxonomy | None = None,
        warn: Callable[[str], None] = warnings.warn,
    ) -> None:
        """`taxonomy` is a revised one, with which no label is needed."""
        if not old.classifier:
            raise ClassmarkError(RULES_ALONE)
        self._old, self._recipe, self._warn = old, recipe_of(old), warn
        self._learned = (
            old.classifier.learned if isinstance(old.classifier, WithProvenance) else old.classifier
        )
        self.taxonomy = taxonomy or self._learned.taxonomy
        self.labelled = replace(labelled, labels=list(map(self.meant, labelled.labels)))
        self._unlabelled = unlabelled
        held = fingerprints(labelled.texts, labelled.titles)
        self.is_new = ~np.isin(held, self._recipe.labelled)
        """For each labelled document, whether the old model did without its label, as far as is known."""
        self.missing = int((~np.isin(self._recipe.labelled, held)).sum())
        """How many labelled documents the old model learned from that are not at hand."""
        self.knows_labelled = self._recipe.knows_labelled
        self._merges = self.taxonomy.classes != self._learned.taxonomy.classes
        self._guessed = old.provenance.model_labelled if old.provenance else 0
        if self._merges and self._guessed:  # a name or a rule would find only its own part of the class again
            self._recipe = replace(self._recipe, is_repeatable=False)
        self.way = self._choose()

    def meant(self, labels: Sequence[str]) -> list[str]:
        """Labels as the successor's classes."""
        return list(dict.fromkeys(chain.from_iterable(map(self.taxonomy.meant_by, labels))))

    def _choose(self) -> Way:
        old, count, merges = self._old, len(self.labelled), self._merges
        if not (count or merges):
            raise ClassmarkError(
                "There is no label to learn from. Label some documents in Review, and retrain."
            )
        added = self._recipe.added + self.is_new.sum()
        lacks_little = self.missing <= added / 2 + _NEGLIGIBLE * len(self._recipe.labelled)
        if old.method != "fitted":
            if not (lacks_little and self._has_most_classes()):
                some = f"{self.missing:,}" if self.knows_labelled else "many"
                raise ClassmarkError(
                    f"The model learned from {some} labelled documents that the index does not "
                    f"hold, and the {old.method} method would forget much of what they taught it. "
                    "Index those documents with their labels, and then retrain."
                )
            is_whole = old.method == "subjects" or (self._recipe.is_repeatable and not self._guessed)
            return Way.AFRESH if is_whole else Way.STAND_INS
        # Guessing again takes about as many documents as before, and rules that read no further field.
        has_enough = self._guessed <= 2 * (count + len(self._unlabelled))
        can_guess = not self._guessed or (has_enough and not old.fields)
        if lacks_little and can_guess and self._recipe.is_repeatable:
            return Way.AFRESH
        can_measure = count >= LEAST_MEASURING
        classes = len({*self.taxonomy.classes, *chain.from_iterable(self.labelled.labels)})
        has_room = count <= min(MOST_LABELLED, most_adjustable(classes))
        if not merges and (not can_measure or (old.confidence_is_measured and has_room)):
            return Way.ADJUSTED
        if old.confidence_is_measured and not can_measure:
            raise ClassmarkError(
                f"Merging trains the model afresh, and its confidence must then be measured on at least "
                f"{LEAST_MEASURING} labels. The index has {count}. Label some more in Review."
            )
        return Way.STAND_INS

    def _has_most_classes(self) -> bool:
        """Where a model's documents are unknown, labels for few of its classes show that they are missing."""
        if self.knows_labelled:
            return True
        learned, classes = self._learned, len(self.taxonomy.classes)
        unseen = (
            np.count_nonzero(learned.tables.subject_facts[:, IS_UNSEEN])
            if isinstance(learned, Subjects)
            else 0
        )
        return bool(len(set(chain.from_iterable(self.labelled.labels))) >= _MOST * (classes - unseen))

    def train(self, labelled: Documents | None = None) -> Model:
        """The successor, or with some of `self.labelled` a trial of it, which warns of nothing."""
        warn = self._warn if labelled is None else lambda _: None
        labelled = self.labelled if labelled is None else labelled
        seen, recipe = fingerprints(labelled.texts, labelled.titles), self._recipe
        if self.way == Way.AFRESH:
            both = labelled + self._unlabelled if len(labelled) <= MOST_LABELLED else labelled
            return self._trainer(labelled, warn).train(both.texts, both.labels, both.titles, None)[0]
        if self.way == Way.ADJUSTED:
            learned = self._adjusted(labelled)
        else:
            learned = self._trainer(labelled, warn).learn_with_stand_ins(
                labelled, self.stand_ins, self._worded, self._old.confidence_is_measured
            )
        every = np.union1d(recipe.labelled, seen)
        recipe = replace(recipe, labelled=every, added=recipe.added + len(every) - len(recipe.labelled))
        title, text = self._old.title_field, self._old.text_fields
        return Model(learned, self._old.rules, title_field=title, text_field=text, recipe=recipe)

    @cached_property
    def stand_ins(self) -> Documents:
        """Unlabelled documents, model-labelled with what was learned (not ruled) where that is sure."""
        if self.way == Way.AFRESH:
            return Documents()
        result = Model(self._learned).classify(self._unlabelled.texts, self._unlabelled.titles)
        is_kept = result.decisions["status"] == CLASSIFIED
        if self._old.method == "fitted" and self._old.provenance and self._old.provenance.in_no_class:
            is_kept |= result.decisions["primary"] == NO_CLASS
        if self.way == Way.ADJUSTED:
            is_kept &= np.cumsum(is_kept) <= _MOST_HOLDING
        # Elsewhere a further class is a near miss, which must not be learned as a label.
        takes_several = isinstance(self._learned, Fitted) and bool(self._learned.further)
        labels = [self.meant(it if takes_several else it[:1]) or [REST] for it in result.given]
        return replace(self._unlabelled, labels=labels).where(is_kept)

    @cached_property
    def _worded(self) -> Documents:
        """Each class's keywords as one more text, so that one with no document at hand does not vanish."""
        old, classes = self._old, self._learned.taxonomy.classes
        words = ([word for word, _ in old.keywords(code, _KEYWORDS).supporting] or [code] for code in classes)
        return Documents(
            list(map(", ".join, words)), [""] * len(classes), [self.meant([it]) for it in classes]
        )

    def _adjusted(self, labelled: Documents) -> LearnedClassifier:
        assert isinstance(self._learned, Fitted)
        labels = [[code for code in codes if not code.startswith(NEGATION)] for codes in labelled.labels]
        if not (labelled := replace(labelled, labels=labels).where(labels)):
            raise ClassmarkError("Every label is a negative one. Say which class some documents do have.")
        it, separator = self.taxonomy, self._recipe.settings.get("separator")
        added = sorted(set(chain.from_iterable(labelled.labels)).difference(it.classes))
        parents = {**(parents_by_separator(added, separator) if separator else {}), **it.parents}
        taxonomy = replace(it, classes=(*it.classes, *added), parents=parents)
        adjusted = adjust(self._learned, taxonomy, labelled, self.stand_ins)
        if provenance := self._old.provenance:
            counted = provenance.labelled + int(self.is_new.sum())
            return WithProvenance(adjusted, replace(provenance, labelled=counted))
        return adjusted

    def _trainer(self, labelled: Documents, warn: Callable[[str], None]) -> Trainer:
        old, settings = self._old, dict(self._recipe.settings)
        if isinstance(self._learned, CountedClassifier):
            settings |= {name: getattr(self._learned.settings, name) for name in METHOD_OPTIONS[old.method]}
        fields: Mapping[str, Any] = {"title_field": old.title_field, "text_field": old.text_fields}
        listed = self._listed(labelled)
        return Trainer(method=old.method, taxonomy=listed, rules=old.rules, warn=warn, **fields, **settings)

    def _listed(self, labelled: Documents) -> ClassList:
        """The list that it was given, if any. A class with no label now is listed, to start by its name."""
        it, described = self.taxonomy, self._recipe.descriptions
        if it.is_thesaurus:
            return ClassList.of_thesaurus(it)
        used = sorted({code for codes in labelled.labels for code in codes if not code.startswith(NEGATION)})
        codes = [*(code for code in described if code not in it.replaced), *it.classes, *used]
        is_needed = bool(described) or not set(used).issuperset(it.classes)
        descriptions = {code: described.get(code, "") for code in codes} if is_needed else {}
        return ClassList(descriptions, it.parents, it.names, replaced=it.replaced)
