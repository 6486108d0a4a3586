"""From labelled documents, rules or both to a model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from classmark.engine.classifier import LearnedClassifier
from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import Examples, HeldOut, checked_examples
from classmark.engine.taxonomy import label_names
from classmark.model.labels import fold_name
from classmark.model.model import Model
from classmark.topics.columns import as_column, columns_of
from classmark.topics.rules import Rules

METHODS = ("fitted", "revised", "sequential")
DEFAULT_PRECISION = 0.9


class Trainer:
    """A method and its settings, checked before any document is read."""

    def __init__(
        self,
        *,
        method: str = "fitted",
        precision: float | None = None,
        separator: str | None = None,
        parents: Mapping[str, str] | None = None,
        names: Mapping[str, str] | None = None,
        rules: Rules | None = None,
        title_field: str | None = "title",
        text_field: str | Sequence[str] = "text",
        **counted: Any,
    ) -> None:
        if method not in METHODS:
            raise ClassmarkError(f'There is no method "{method}". Choose one of: {", ".join(METHODS)}.')
        if precision is not None and not 0 < precision < 1:
            raise ClassmarkError(f"The precision is {precision}. Give a share between 0 and 1, such as 0.95.")
        if method == "fitted" and counted:
            raise ClassmarkError(
                f"The fitted method has no setting {', '.join(counted)}. Drop it, or choose another method."
            )
        if method != "fitted":
            from classmark.engine.counted.settings import counted_settings

            given = counted if precision is None else {**counted, "precision": precision}
            self._counted = counted_settings(method, **given)
        self.method, self.rules = method, rules
        self._model = partial(Model, rules=rules, title_field=title_field, text_field=text_field)
        self._precision = precision or DEFAULT_PRECISION
        self._separator, self._tables = separator, {"parents": parents or {}, "names": names or {}}
        self._shapes_learning = method != "fitted" or any((precision, separator, parents, names))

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
        seeded = bool(self.rules) and not any(named)
        if self.rules and seeded:
            from classmark.model.seeds import seed_labels

            named = list(map(label_names, seed_labels(self.rules, columns)))
        tables = {what: _by_label(table, named) for what, table in self._tables.items() if table}
        examples = checked_examples(
            columns["text"], named, columns["title"], separator=self._separator, **tables
        )
        if self.rules:
            self.rules.check_classes(examples.taxonomy.codes)
        judged = judged and not seeded  # agreeing with labels that grew from rules is not accuracy
        classifier, report = self._fit(examples, judged)
        return self._model(classifier), report if judged else None

    def with_rules(self, learned: LearnedClassifier | None) -> Model:
        """The rules, alone or beside what is learned already. No setting of training would take effect."""
        if self._shapes_learning:
            raise ClassmarkError(
                "A method, precision or taxonomy applies only when learning from documents. "
                "Give some, or give the rules alone."
            )
        return self._model(learned)

    def _fit(self, examples: Examples, judged: bool) -> tuple[LearnedClassifier, HeldOut | None]:
        if self.method == "fitted":
            from classmark.engine.fitted.training import fit

            return fit(examples, self._precision)
        from classmark.engine.counted.training import fit as count
        from classmark.engine.counted.training import judge

        return count(examples, self._counted), judge(examples, self._counted) if judged else None


def _by_label(table: Mapping[str, str], named: Iterable[list[str]]) -> dict[str, str]:
    """A taxonomy is often typed apart from the labels, so its row for `Science` serves `science` too."""
    folded = {fold_name(code): value for code, value in table.items()}
    codes = sorted({code for entry in named for code in entry})
    return {**{code: folded[fold_name(code)] for code in codes if fold_name(code) in folded}, **table}
