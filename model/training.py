"""From documents, with whatever labels, class names and rules there are, to a model."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from classmark.engine.classifier import LearnedClassifier
from classmark.engine.counted.settings import KEYWORD_OPTIONS, counted_settings
from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import Examples, Fold, HeldOut, check_classes, checked_examples
from classmark.engine.progress import Progress, unwatched
from classmark.engine.result import DEFAULT_PRECISION
from classmark.engine.taxonomy import label_names, parents_by_separator
from classmark.model.classlist import ClassList
from classmark.model.documents import Documents
from classmark.model.labels import fold_name
from classmark.model.model import Model
from classmark.model.provenance import Provenance, WithProvenance
from classmark.model.recipe import Recipe, fingerprints
from classmark.model.subjects import MANY, matched_labels, suits_subjects, without_negative
from classmark.model.unlabelled.limits import MOST_LABELLED, are_worth_guessing
from classmark.model.unlabelled.teacher import TeacherFor
from classmark.topics.columns import Columns, as_column, columns_of
from classmark.topics.rules import Rules

if TYPE_CHECKING:
    from classmark.model.unlabelled.guessing import Guessed

METHODS = ("fitted", "subjects", "revised", "sequential")
_ERRORS_FOR_REST = 3  # standard errors of accuracy that "none of these" may cost

Labels = list[list[str]]
Learned = tuple[LearnedClassifier, HeldOut | None]


class Trainer:
    """A method and its settings, checked before any document is read."""

    def __init__(
        self,
        *,
        method: str | None = None,
        precision: float | None = None,
        separator: str | None = None,
        parents: Mapping[str, str | Sequence[str]] | None = None,
        names: Mapping[str, str] | None = None,
        taxonomy: ClassList | None = None,
        rules: Rules | None = None,
        teacher: TeacherFor | None = None,
        progress: Progress = unwatched,
        warn: Callable[[str], None] = warnings.warn,
        title_field: str | None = "title",
        text_field: str | Sequence[str] = "text",
        **counted: Any,
    ) -> None:
        """With no `method`, the documents decide between `fitted` and `subjects`."""
        self._may_choose, method = method is None and not teacher, method or "fitted"
        if method not in METHODS:
            raise ClassmarkError(f'There is no method "{method}". Choose one of: {", ".join(METHODS)}.')
        if precision is not None and not 0 < precision < 1:
            raise ClassmarkError(f"The precision is {precision}. Give a share between 0 and 1, such as 0.95.")
        if method in ("fitted", "subjects") and counted:
            raise ClassmarkError(
                f"The {method} method has no setting {', '.join(counted)}. Drop it, or choose another method."
            )
        if method != "fitted" and teacher:
            raise ClassmarkError(f"The {method} method takes no teacher. Drop one of the two.")
        if method in ("revised", "sequential"):
            given = counted if precision is None else {**counted, "precision": precision}
            self._counted = counted_settings(method, **given)
        self.method, self.rules = method, rules
        self._model = partial(Model, rules=rules, title_field=title_field, text_field=text_field)
        self._asked_precision, self._precision, self._warn = precision, precision or DEFAULT_PRECISION, warn
        self._listed, self._teacher, self._progress = taxonomy or ClassList(), teacher, progress
        parents, names = {**self._listed.parents, **(parents or {})}, {**self._listed.names, **(names or {})}
        self._separator = separator
        kept: dict[str, object] = {"precision": precision and float(precision), "separator": separator}
        kept |= {name: counted.get(name) for name in KEYWORD_OPTIONS}
        self._settings = {name: _as_json(value) for name, value in kept.items() if value is not None}
        self._tables: dict[str, dict[str, Any]] = {"parents": parents, "names": names}
        self._shapes_learning = method != "fitted" or any(
            (precision, separator, parents, names, taxonomy, teacher)
        )

    def train(
        self,
        texts: Iterable[object],
        labels: Iterable[object] | None,
        titles: Iterable[object] | None,
        fields: Mapping[str, Sequence[str]] | None,
        *,
        judged: bool = False,
    ) -> tuple[Model, HeldOut | None]:
        """The model and, if `judged`, how it did on held-out texts, where there were enough of them."""
        columns = columns_of(texts, titles, fields)
        count = len(columns["text"])
        named = [] if labels is None else list(map(label_names, as_column(labels, "labels", count)))
        if self.rules and not count:
            return self.with_rules(None), None
        named = named or [[] for _ in range(count)]
        if self._listed.descriptions and not self._listed.members:
            named = matched_labels(named, self._listed, self._warn)
        learned, report = self._learner(columns, named, judged)(columns, named)
        return self._model(learned, recipe=self._recipe(columns, named)), report if judged else None

    def _recipe(self, columns: Columns, named: Labels) -> Recipe | None:
        labelled = fingerprints(compress(columns["text"], named), compress(columns["title"], named))
        listed = self._listed
        descriptions = {} if listed.is_thesaurus else dict(listed.descriptions)
        is_repeatable = not (self._teacher or listed.members)
        if listed.members and not (len(labelled) or self._settings):
            return None  # it is the model that `discover` made
        return Recipe(self._settings, descriptions, np.unique(labelled), is_repeatable=is_repeatable)

    def learn_with_stand_ins(
        self, labelled: Documents, stand_ins: Documents, worded: Documents, is_trusted: bool
    ) -> LearnedClassifier:
        """From labels, an earlier model's predictions, and a text for each class. Only the labels measure.

        A counted method measures nothing, so its confidence `is_trusted` as far as the earlier model's was.
        """
        from classmark.model.unlabelled.guessing import with_stand_ins

        guessed = with_stand_ins(labelled, stand_ins, worded, self._warn)
        if self.method == "fitted":
            return self._fitted_to(guessed)[0]
        every = labelled + stand_ins + worded
        learned, _ = self._with_labels({"text": every.texts, "title": every.titles}, list(every.labels))
        return WithProvenance(learned, replace(guessed.provenance, measured=is_trusted))

    def _learner(self, columns: Columns, named: Labels, judged: bool) -> Callable[[Columns, Labels], Learned]:
        """The way of learning that suits the method and what there is to start from."""
        if self.method == "subjects" or (self._may_choose and self._suits_subjects(columns, named)):
            return self._with_subjects
        if self.method == "fitted" and self._suits_guessing(named):
            return self._with_guesses
        if self.rules and not any(named):
            return self._with_seeds
        if self._listed.descriptions and not any(named):
            raise ClassmarkError(f"The {self.method} method cannot learn from names alone. Drop --method.")
        return partial(self._with_labels, judged=judged)

    def _examples(
        self, texts: Sequence[object], named: Sequence[list[str]], titles: Sequence[object]
    ) -> Examples:
        tables = {what: _by_label(table, named) for what, table in self._tables.items() if table}
        examples = checked_examples(texts, named, titles, separator=self._separator, **tables)
        if self.rules:
            self.rules.check_classes(examples.taxonomy.codes)
        it = examples.taxonomy
        taxonomy = replace(self._listed.taxonomy(), classes=it.classes, parents=it.parents, names=it.names)
        return replace(examples, taxonomy=taxonomy)

    def _suits_subjects(self, columns: Columns, named: list[list[str]]) -> bool:
        if not any(named):  # names alone, of more classes than unlabelled documents can be shared among
            return len(self._listed.leaves) > MANY and not self._listed.members
        return not self._listed.members and suits_subjects(columns, named, self._listed)

    def _with_subjects(self, columns: Columns, named: Labels) -> Learned:
        """Every listed class is a subject, whether or not a document has it."""
        from classmark.engine.subjects.training import fit

        named = without_negative(named, self._warn)
        labels = sorted({code for codes in named for code in codes})
        respelt = set() if self._listed.is_thesaurus else set(map(fold_name, labels))
        listed = [code for code in self._listed.descriptions if not respelt or fold_name(code) not in respelt]
        classes = tuple(dict.fromkeys([*labels, *listed]))
        check_classes(classes)
        by_separator = parents_by_separator(classes, self._separator) if self._separator else {}
        parents, names = (
            it if self._listed.is_thesaurus else _by_label(it, named) for it in self._tables.values()
        )
        taxonomy = replace(
            self._listed.taxonomy(), classes=classes, parents=by_separator | parents, names=names
        )
        if self.rules:
            self.rules.check_classes(taxonomy.codes)
        texts, titles = (list(compress(columns[name], named)) for name in ("text", "title"))
        labelled = list(filter(None, named))
        described = {} if self._listed.is_thesaurus else _by_label(self._listed.descriptions, named)
        classifier, report = fit(texts, titles, labelled, taxonomy, described, self._asked_precision)
        unmeasured = Provenance(len(labelled), 0, 0, None, measured=False)
        return classifier if report else WithProvenance(classifier, unmeasured), report

    def _suits_guessing(self, named: Labels) -> bool:
        """Whether the unlabelled documents have anything to start from, and enough to add."""
        if self._listed.members or self._teacher:
            return True
        if not any(named):
            return bool(self.rules or self._listed.descriptions)
        return are_worth_guessing(named, self._listed.leaves)

    def _fitted_to(self, guessed: "Guessed") -> Learned:
        from classmark.engine.fitted.training import fit

        texts, titles = [it.text for it in guessed.documents], [it.title for it in guessed.documents]
        examples = self._examples(texts, guessed.labels, titles)
        folds = [Fold(examples.relabelled(labels), np.array(judges)) for labels, judges in guessed.folds]
        classifier, report = fit(examples, self._precision, folds)
        return WithProvenance(classifier, guessed.provenance), report

    def _with_guesses(self, columns: Columns, named: Labels) -> Learned:
        from classmark.model.unlabelled.guessing import guess_labels, without_guesses
        from classmark.model.unlabelled.start import as_listed, start_from

        named = as_listed(named, self._listed, self._warn)
        if not self._teacher and (all(named) or sum(map(bool, named)) > MOST_LABELLED):
            return self._with_labels(columns, named)
        start = start_from(columns, named, self._listed, self.rules)
        guessed = guess_labels(start, self._teacher, self._progress, self._warn)
        learned, report = self._fitted_to(guessed)
        if report:
            plain, its_report = self._fitted_to(without_guesses(start, guessed))
            # Labels lie within the classes, so they show only what the rest costs and never what it gains.
            errors = _ERRORS_FOR_REST if guessed.provenance.in_no_class else 1
            margin = errors * math.sqrt(report.accuracy * (1 - report.accuracy) / report.texts)
            if its_report and its_report.accuracy > report.accuracy + margin:  # the guesses only misled
                return plain, its_report
        return learned, report

    def _with_seeds(self, columns: Columns, _: Labels) -> Learned:
        """A counted method, from what the rules match."""
        from classmark.model.unlabelled.seeds import OTHER, seed_labels

        assert self.rules
        named = [[] if it is None else [it or OTHER] for it in seed_labels(self.rules, columns)]
        provenance = Provenance(0, sum(map(bool, named)), named.count([OTHER]), None, measured=False)
        return WithProvenance(self._with_labels(columns, named)[0], provenance), None

    def with_rules(self, learned: LearnedClassifier | None) -> Model:
        """The rules, alone or beside what is learned already. No setting of training would take effect."""
        if self._shapes_learning:
            raise ClassmarkError(
                "A method, precision, taxonomy or teacher applies only when learning from documents. "
                "Give some, or give the rules alone."
            )
        return self._model(learned)

    def _with_labels(self, columns: Columns, named: Labels, judged: bool = False) -> Learned:
        examples = self._examples(columns["text"], named, columns["title"])
        if self.method == "fitted":
            from classmark.engine.fitted.training import fit

            return fit(examples, self._precision)
        from classmark.engine.counted.training import fit as count
        from classmark.engine.counted.training import judge

        return count(examples, self._counted), judge(examples, self._counted) if judged else None


def _as_json(setting: object) -> object:
    if isinstance(setting, str | float):
        return setting
    return sorted(map(str, setting)) if isinstance(setting, Iterable) else bool(setting)


def _by_label(table: Mapping[str, Any], named: Iterable[list[str]]) -> dict[str, Any]:
    """A taxonomy is often typed apart from the labels, so its row for `Science` serves `science` too."""
    folded = {fold_name(code): value for code, value in table.items()}
    codes = sorted({code for entry in named for code in entry})
    return {**{code: folded[fold_name(code)] for code in codes if fold_name(code) in folded}, **table}
