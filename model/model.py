"""The model that users hold: a learned classifier, rules, or both, saved as one immutable file."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from importlib import import_module
from numbers import Integral
from typing import Self

from classmark.engine import modelfile
from classmark.engine.classifier import ClassKeywords, Explanation, LearnedClassifier
from classmark.engine.errors import ClassmarkError
from classmark.engine.modelfile import Buffer, Section
from classmark.engine.result import MOST_RANKED, Result
from classmark.engine.taxonomy import Taxonomy
from classmark.engine.text.markup import plain_text
from classmark.model.overrides import Overrides
from classmark.model.provenance import NOT_MEASURED, Provenance, WithProvenance
from classmark.model.recipe import Recipe
from classmark.topics.columns import Columns, as_column, columns_of
from classmark.topics.evidence import Evidence, explain_topics
from classmark.topics.rules import Rules

_PACKAGE_OF_METHOD = {
    "fitted": "fitted",
    "subjects": "subjects",
    "revised": "counted",
    "sequential": "counted",
}
MOST_EXPLAINED = 100


class Model:
    def __init__(
        self,
        classifier: LearnedClassifier | None = None,
        rules: Rules | None = None,
        *,
        title_field: str | None = "title",
        text_field: str | Sequence[str] = "text",
        recipe: Recipe | None = None,
    ) -> None:
        """The fields are where its documents had their title and text, and where to look for them again."""
        self.title_field = title_field or None
        self.text_fields = ((text_field,) if isinstance(text_field, str) else tuple(text_field)) or ("text",)
        self.classifier, self.rules, self.recipe = classifier, rules, recipe
        self.provenance = classifier.provenance if isinstance(classifier, WithProvenance) else None
        self.confidence_is_measured = self.provenance.measured if self.provenance else classifier is not None
        learned = classifier.taxonomy if classifier else None
        self._overrides = Overrides(rules, learned) if rules else None
        taxonomy = self._overrides.taxonomy if self._overrides else learned
        if taxonomy is None:
            raise ClassmarkError("A model needs labelled documents or rules. Make one with classmark.train.")
        self.taxonomy, self.classes = taxonomy, taxonomy.classes
        self.method = classifier.method if classifier else "rules"
        self.fields = rules.fields if rules else ()  # what rules read besides the title and the text
        # The codes that come from rules alone.
        self.topics = frozenset(rules.topics if rules else ()).difference(learned.codes if learned else ())

    def __repr__(self) -> str:
        return f"<Model {self.id}: {self.method}, {len(self.classes):,} classes>"

    @property
    def notes(self) -> list[str]:
        """What a reader of its answers should know: who labelled its documents, and what was not measured."""
        notes = [str(self.provenance)] if self.provenance else []
        if not self.confidence_is_measured:
            notes.append(self._overrides.note if self._overrides and not self.classifier else NOT_MEASURED)
        return notes

    def classify(
        self,
        texts: Iterable[object],
        titles: Iterable[object] | None = None,
        fields: Columns | None = None,
        *,
        top: int | None = None,
    ) -> Result:
        """Classify a batch. `fields` has a column for each of `self.fields`. Anything but a str is empty.

        With `top`, the result's `ranked` has that many of each text's likeliest classes.
        """
        if top is None and self.rules is None:  # in few steps, which cost as much as a sentence does
            assert self.classifier is not None
            texts = texts if type(texts) is list else as_column(texts, "texts")
            titles = None if titles is None else as_column(titles, "titles", len(texts))
            return Result(self.taxonomy, self.classifier.decide(texts, titles))
        if top is not None and not (isinstance(top, Integral) and 1 <= top <= MOST_RANKED):
            raise ClassmarkError(f"top is {top!r}. Give a whole number from 1 to {MOST_RANKED}.")
        if self._overrides:
            columns = columns_of(texts, titles, fields)
            return self._overrides.apply(
                columns, self._learned(columns, top and self._overrides.depth(top)), top
            )
        ranked = self._learned(columns_of(texts, titles, None), top)
        assert ranked is not None
        return ranked

    def match(
        self, texts: Iterable[object], titles: Iterable[object] | None = None, fields: Columns | None = None
    ) -> list[list[str]]:
        """The topics that each document meets, in the rule file's order."""
        if not self.rules:
            raise ClassmarkError("This model has no rules to match. Train it with --rules.")
        columns = columns_of(texts, titles, fields)
        learned = self._learned(columns) if self.rules.outline.tests else None
        return self.rules.topics_of(self.rules.matcher.match(columns, learned))

    def _learned(self, columns: Columns, top: int | None = None) -> Result | None:
        if not self.classifier:
            return None
        taxonomy, documents = self.classifier.taxonomy, (columns["text"], columns["title"])
        if not top:
            return Result(taxonomy, self.classifier.decide(*documents))
        decisions, ranking = self.classifier.rank(*documents, top)
        return Result(taxonomy, decisions, ranking=ranking)

    def explain(self, text: str, title: str | None = None) -> Explanation:
        """How the learned classifier read the text. For the rules, see `evidence`."""
        if self.classifier:
            return self.classifier.explain(text, title or "")
        title, text = plain_text(title), plain_text(text)
        return Explanation(title, text, steps=(), read=len(title) + len(text), posterior=())

    def evidence(
        self,
        text: str,
        title: str | None = None,
        fields: Mapping[str, str] | None = None,
        topics: Sequence[str] = (),
    ) -> list[Evidence]:
        """The evidence trees of `topics`, met or not. By default, of the first 100 that the text meets."""
        if not self.rules:
            if topics:
                raise ClassmarkError("This model has no rules, and so no topics. Train it with --rules.")
            return []
        document = columns_of([text], [title], {name: [value] for name, value in (fields or {}).items()})
        learned = self._learned(document)
        if not topics:
            topics = self.rules.matcher.match(document, learned).named(self.rules.names)[0][:MOST_EXPLAINED]
        return explain_topics(self.rules, topics, document, learned)

    def keywords(self, code: str, count: int = 15) -> ClassKeywords:
        """A class that only rules supply has none."""
        if self.classifier and code in self._learned_places:
            return self.classifier.keywords(self._learned_places[code], count)
        if code not in self.topics and code not in self.classes:
            raise ClassmarkError(
                f'The model has no class "{code}". List its classes with `classmark inspect`.'
            )
        return ClassKeywords((), ())

    def with_taxonomy(self, taxonomy: Taxonomy) -> Self:
        """What it learned, under other names. The classes must be those learned, in their order."""
        assert self.classifier and taxonomy.classes == self.classifier.taxonomy.classes
        classifier = _unpack_classifier(_pack_classifier(self.classifier, taxonomy))
        title, text = self.title_field, self.text_fields
        return type(self)(classifier, self.rules, title_field=title, text_field=text, recipe=self.recipe)

    @cached_property
    def _learned_places(self) -> dict[str, int]:
        learned = self.classifier.taxonomy.classes if self.classifier else ()
        return {code: place for place, code in enumerate(learned)}

    @cached_property
    def _encoded(self) -> Buffer:
        sections: dict[str, Section] = {}
        if self.classifier:
            sections |= _pack_classifier(self.classifier, self.classifier.taxonomy)
        if self.rules:
            sections["rules"] = self.rules.pack()
        if self.recipe:
            sections["recipe"] = self.recipe.pack()
        if (self.title_field, self.text_fields) != ("title", ("text",)):
            sections["fields"] = Section({"title": self.title_field, "text": self.text_fields})
        return modelfile.encode(sections)

    @cached_property
    def id(self) -> str:
        """A hash of the model's content."""
        return modelfile.id_of(self._encoded)

    def to_bytes(self) -> bytes:
        return bytes(self._encoded)

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        """Pickling and copying go through the model file's bytes."""
        return self.from_bytes, (self.to_bytes(),)

    def save(self, path: str | os.PathLike[str]) -> None:
        modelfile.write_whole(path, self._encoded)

    @classmethod
    def from_bytes(cls, encoded: Buffer, name: str = "The model") -> Self:
        try:
            sections = modelfile.decode(encoded, name)
            rules = Rules.unpack(sections["rules"]) if "rules" in sections else None
            classifier = _unpack_classifier(sections) if "model" in sections else None
            fields = sections["fields"].values if "fields" in sections else {"title": "title", "text": "text"}
            recipe = Recipe.unpack(sections["recipe"]) if "recipe" in sections else None
            model = cls(
                classifier, rules, title_field=fields["title"], text_field=fields["text"], recipe=recipe
            )
        except (KeyError, TypeError, ValueError) as error:
            raise modelfile.damaged(name, f"its parts do not fit ({error})") from None
        model._encoded = encoded
        return model

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(modelfile.read_file(path), str(path))


def _pack_classifier(classifier: LearnedClassifier, taxonomy: Taxonomy) -> dict[str, Section]:
    merged = {"replaced": dict(taxonomy.replaced)} if taxonomy.replaced else {}  # not only in a thesaurus
    about = Section({"method": classifier.method, **taxonomy.pack(), **merged})
    sections = {"model": about, "classifier": classifier.pack()}
    if isinstance(classifier, WithProvenance):
        sections["provenance"] = Section(asdict(classifier.provenance))
    return sections


def _unpack_classifier(sections: Mapping[str, Section]) -> LearnedClassifier:
    about = sections["model"].values
    taxonomy = Taxonomy.unpack(about)
    package = import_module(f"classmark.engine.{_PACKAGE_OF_METHOD[about['method']]}.classifier")
    classifier: LearnedClassifier = package.unpack(sections["classifier"], taxonomy)
    if "provenance" in sections:
        return WithProvenance(classifier, Provenance(**sections["provenance"].values))
    return classifier
