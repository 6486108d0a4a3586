"""The object that each document gains, built for a batch at a time."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, repeat
from typing import Any, TypedDict

import msgspec
from xxhash import xxh3_64_hexdigest

from classmark.engine.result import RankedClass
from classmark.engine.taxonomy import Taxonomy, listed_uris
from classmark.mappings.document.layout import FIELD
from classmark.mappings.document.ordinal import NO_ORDINAL, labelled_ordinal, ordinals
from classmark.mappings.document.sources import Source, SourceFields, field_columns, top_level_keys
from classmark.model.labels import class_reader
from classmark.model.model import Model

LABELLED = "labelled"

Corrections = Mapping[str, Sequence[str]]
"""Labels, primary first, by document id."""


class Stored(msgspec.Struct, gc=False):
    """Every key is always written, since a partial update would keep the old value of one left out."""

    primary: str | None = None
    secondary: str | None = None
    codes: Sequence[str] = ()
    confidence: float | None = None
    status: str = "unclassified"
    ordinal: int | None = None
    model: str | None = None
    fingerprint: str | None = None


class Shown(Stored, gc=False):
    """The object as a caller is shown it, with what is of use to people and is not stored."""

    names: list[str] | msgspec.UnsetType = msgspec.UNSET  # beside `codes`
    ranked: list[RankedClass] | msgspec.UnsetType = msgspec.UNSET


encode_stored: Callable[[Stored], bytes] = msgspec.json.Encoder().encode


def predict(
    model: Model,
    texts: Sequence[str],
    titles: Sequence[str],
    extras: Mapping[str, Sequence[str]],
    top: int | None = None,
) -> list[Stored]:
    """The model's own answer for each text. `extras` has a column for each of `model.fields`."""
    result = model.classify(texts, titles, fields=extras, top=top)
    places = [None if place == NO_ORDINAL else place for place in ordinals(model, result.decisions).tolist()]
    return list(
        map(
            Shown if top else Stored,
            result.primary,
            result.secondary,
            result.codes,
            result.confidence.round(4).tolist(),
            result.status,
            places,
            repeat(model.id),
            _fingerprints(titles, texts, *extras.values()),
            *((repeat(msgspec.UNSET), result.ranked) if top else ()),
        )
    )


def with_names(objects: list[Stored], taxonomy: Taxonomy) -> list[Stored]:
    if not taxonomy.names:
        return objects
    shown = [Shown(*msgspec.structs.astuple(it)) for it in objects]
    for one in shown:
        one.names = list(map(taxonomy.name, one.codes))
    return [*shown]


@dataclass(frozen=True)
class Annotator:
    """Decides the stored object of an index's documents.

    A person outranks the model. First comes a recorded correction, then the document's label field, then a
    `labelled` object that the document carries. With no model, as when it is missing, labels still count.
    """

    model: Model | None
    fields: SourceFields = field(default_factory=SourceFields)
    corrections: Corrections = field(default_factory=dict)

    @cached_property
    def text_paths(self) -> tuple[str, ...]:
        """Every field that a prediction depends on, those named by rules included."""
        ruled = self.model.fields if self.model else ()
        return tuple(dict.fromkeys((*self.fields.title_and_text, *ruled)))

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """Every field that `annotate` reads."""
        return (*self.text_paths, *filter(None, [self.fields.label]), FIELD)

    def parser(self) -> Callable[[bytes | memoryview], dict[str, Any]]:
        """Reads from a JSON object only the keys that `annotate` needs. It raises ValueError on all else."""
        return _parser(self.paths)

    def annotate(
        self, sources: Sequence[Source], ids: Sequence[str | None] | None = None, top: int | None = None
    ) -> list[Stored]:
        """An object for each whole source. Without `ids`, corrections cannot be looked up."""
        if self.model:
            extras = field_columns(sources, self.model.fields)
            stored = predict(self.model, self.fields.texts(sources), self.fields.titles(sources), extras, top)
        else:
            stored = [Stored() for _ in sources]
        if self.fields.label or self.corrections or any(FIELD in source for source in sources):
            for position, source in enumerate(sources):
                labels, kept_codes = self.person_labels(source, ids[position] if ids else None)
                if labels:
                    stored[position] = self._labelled(stored[position], labels, kept_codes)
        return stored

    def warm_up(self) -> None:
        """Compile the model's kernels, or load them from numba's cache."""
        self.annotate([{"title": "plain", "text": "words"}, {"text": "<p>marked up, café</p>"}])

    def person_labels(self, source: Source, document_id: str | None) -> tuple[Sequence[str], Sequence[str]]:
        """The labels that a person gave a document, if any, and further codes that came with them."""
        if corrected := self.corrections.get(document_id or ""):
            return self.meant(corrected), ()
        if labels := self.field_labels(source):
            return labels, ()
        if carried := carried_label(source):
            return self.meant(filter(None, (carried.primary, carried.secondary))), self.meant(carried.codes)
        return (), ()

    def field_labels(self, source: Source) -> list[str]:
        """The labels in a document's label field, parted and spelt as the model's classes are."""
        labels = self.fields.labels(source)
        parts = (part for it in labels for part in (it not in self._ranks and listed_uris(it)) or [it])
        return self.meant(code for part in parts for code in self._as_classes(part))

    def meant(self, labels: Iterable[str]) -> list[str]:
        """The model's codes for these labels. A class that was merged into another is that one."""
        if not self.model:
            return list(dict.fromkeys(labels))
        return list(dict.fromkeys(chain.from_iterable(map(self.model.taxonomy.meant_by, labels))))

    def _labelled(self, predicted: Stored, labels: Sequence[str], kept_codes: Sequence[str]) -> Stored:
        codes, ordinal = [*labels, *kept_codes], None
        if model := self.model:
            codes = [code for label in labels for code in model.taxonomy.lineage(label)]
            codes += [code for code in kept_codes if code not in model.topics]
            codes += [code for code in predicted.codes if code in model.topics]
            if labels[0] in self._ranks:
                ordinal = labelled_ordinal(model, self._ranks[labels[0]])
        return msgspec.structs.replace(
            predicted,
            primary=labels[0],
            secondary=labels[1] if len(labels) > 1 else None,
            codes=list(dict.fromkeys(codes)),
            confidence=1.0,
            status=LABELLED,
            ordinal=ordinal,
        )

    @cached_property
    def _as_classes(self) -> Callable[[str], list[str]]:
        return class_reader(self._ranks)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {code: rank for rank, code in enumerate(self.model.classes if self.model else ())}


def read_stored(source: Source) -> Stored | None:
    """The object that a source carries, if it is one of ours."""
    try:
        return msgspec.convert(source.get(FIELD), Stored, strict=False)  # a pipeline may make 7 into 7.0
    except msgspec.ValidationError:
        return None


def carried_label(source: Source) -> Stored | None:
    """The object that a source carries, if it holds a person's label."""
    carried = read_stored(source) if FIELD in source else None
    return carried if carried and carried.status == LABELLED and carried.primary else None


def is_current(source: Source, wanted: Stored) -> bool:
    carried = read_stored(source)
    return carried is not None and encode_stored(carried) == encode_stored(wanted)


def _fingerprints(*columns: Sequence[str]) -> Iterator[str]:
    joined = map("\0".join, zip(*columns, strict=True))
    return map(xxh3_64_hexdigest, map(str.encode, joined, repeat("utf-8"), repeat("surrogatepass")))


@lru_cache(maxsize=256)
def _parser(paths: tuple[str, ...]) -> Callable[[bytes | memoryview], dict[str, Any]]:
    wanted = TypedDict("wanted", dict.fromkeys(top_level_keys(paths), Any), total=False)  # type: ignore[misc]
    decode: Callable[[bytes | memoryview], Any] = msgspec.json.Decoder(wanted).decode

    def parse(raw: bytes | memoryview) -> dict[str, Any]:
        try:
            try:
                source = decode(raw)
            except msgspec.DecodeError:  # the cluster also takes half a surrogate pair, or 1e400
                source = json.loads(bytes(raw))
        except RecursionError:
            raise ValueError("nested too deeply") from None
        if not isinstance(source, dict):
            raise ValueError("not a JSON object")
        return source

    return parse
