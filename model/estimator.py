"""The model as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from classmark.engine.errors import ClassmarkError
from classmark.engine.fitted.classifier import Fitted
from classmark.engine.taxonomy import label_names
from classmark.model.training import Trainer


def _columns(documents: Iterable[Any]) -> tuple[list[object], list[object] | None]:
    """(texts, titles) from a column of texts, or from rows of (text) or (title, text)."""
    names = [str(name).lower() for name in getattr(documents, "columns", ())]
    table = np.asarray(documents if hasattr(documents, "__len__") else list(documents), object)
    if names == ["text", "title"]:
        table = table[:, ::-1]
    if table.ndim == 1:
        return table.tolist(), None
    if table.ndim == 2 and table.shape[1] in (1, 2):
        return table[:, -1].tolist(), table[:, 0].tolist() if table.shape[1] == 2 else None
    raise ClassmarkError("X is neither a list of texts nor two columns of title and text. Give one of those.")


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The fitted method on raw texts, with no vectoriser before it. `model_` is the trained model.

    `predict` always names a class: for a text with no known keyword, the commonest one.
    """

    def __init__(self, precision: float | None = None) -> None:
        self.precision = precision

    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        texts, titles = _columns(X)
        labels = column_or_1d(y)
        if not all(map(label_names, labels)):
            raise ClassmarkError("y has a missing or blank label. Leave those documents out.")
        self.classes_, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.prior_ = sizes / sizes.sum()
        names = [label_names(label)[0] for label in self.classes_]
        trainer = Trainer(method="fitted", precision=self.precision)
        self.model_, _ = trainer.train(texts, [names[number] for number in numbers], titles, None)
        self._columns_in_model = [self.model_.classes.index(name) for name in names]
        return self

    def predict_proba(self, X: Iterable[Any]) -> NDArray[np.float64]:
        check_is_fitted(self)
        assert isinstance(self.model_.classifier, Fitted)
        in_models_order = self.model_.classifier.posteriors(*_columns(X))
        posteriors = in_models_order[:, self._columns_in_model].astype(np.float64)
        posteriors[~posteriors.any(axis=1)] = self.prior_
        return np.asarray(posteriors / posteriors.sum(axis=1, keepdims=True))

    def predict(self, X: Iterable[Any]) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags
