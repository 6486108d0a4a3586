"""From an index's labels to a model that might replace its own, with an account of how the two differ."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.engine.fitted.features import READ_LIMIT
from classmark.engine.result import CLASSIFIED
from classmark.engine.taxonomy import NEGATION, Taxonomy
from classmark.evaluation.classifier.succession import Changed, Succession, compare_successor
from classmark.ingest.labelled import LabelledHit, are_mostly_classes, label_reader, labelled_hits
from classmark.ingest.sampling import sample_index
from classmark.mappings.binding.binding import Binding, read_bindings
from classmark.mappings.binding.corrections import read_draws
from classmark.mappings.binding.fields import Named
from classmark.mappings.binding.indices import Index, find_indices
from classmark.mappings.cluster.store import get_model
from classmark.mappings.document.sources import field_columns
from classmark.model.documents import Documents
from classmark.model.model import Model
from classmark.model.recipe import fingerprints
from classmark.model.retraining.renaming import revised_taxonomy
from classmark.model.retraining.retrainer import Retrainer, Way
from classmark.retraining.scope import out_of_scope
from classmark.retraining.steps import Show, Step, progress_shown

MOST_LABELS, MOST_CHARACTERS = 100_000, 200_000_000
SAMPLE = 20_000  # unlabelled documents
_WATCHED = 2000  # of a sample: kept out of training, to show what changes in the rest of the index
_FEWEST_TO_START = 3  # labels of a new class
_EXAMPLES, _LISTED, _NAMED = 12, 100, 5


@dataclass(frozen=True)
class Effect:
    """On the unlabelled documents: all of them, or some that the candidate did not learn from."""

    documents: int
    moved: int  # to another primary class
    sure_before: int
    sure_after: int
    taken: dict[str, int]  # by each new class that is listed


@dataclass(frozen=True)
class Training:
    way: Way
    labelled: int
    new_labels: int  # that the old model did without, as far as is known
    knows_labelled: bool  # whether it is known what the old model learned from
    missing: int  # labelled documents that the old model learned from, and that the index lacks
    stand_ins: int
    comparison: Succession | None  # with only a few of its `changed`
    examples: list[tuple[str, str]]  # the index and id of each of those
    effect: Effect | None
    uses: dict[str, int]  # the labels of each new class that is listed


@dataclass(frozen=True)
class Candidate:
    """It holds no text of any document, as it is kept where others may read it."""

    model: str
    classes: int
    is_measured: bool
    notes: list[str]
    gained: list[str] = field(default_factory=list)  # the first few classes of `gained_count`
    gained_count: int = 0
    lost: list[str] = field(default_factory=list)  # likewise, and not by merging
    lost_count: int = 0
    training: Training | None = None  # None if nothing was trained


def make_candidate(
    client: OpenSearch,
    index: str,
    replaces: str,
    names: Mapping[str, str],
    merges: Mapping[str, str],
    show: Show = lambda _: None,
) -> tuple[Model, Candidate]:
    """Names, and merges of unlearned labels, take no training. All of `index` must have `replaces`."""
    bindings, indices = read_bindings(client, index), find_indices(client, index)
    if obstacle := out_of_scope(index, indices, replaces):
        raise ClassmarkError(obstacle)
    binding, old = bindings[max(bindings)], get_model(client, replaces)
    taxonomy = revised_taxonomy(old, names, merges)
    if (names or merges) and merges.keys().isdisjoint(old.classes):
        return (model := old.with_taxonomy(taxonomy)), _account(old, model, [])
    show(Step("Reading the labelled documents"))
    hits = _labelled(client, index, binding, old, notes := list[str]())
    if old.method != "subjects":  # among thousands of subjects, one label is usual
        hits = _without_thin_classes(hits, taxonomy, notes)
    labelled = Documents([it.text for it in hits], [it.title for it in hits], [it.labels for it in hits])
    show(Step("Reading a sample of the other documents"))
    watched, unlabelled = _unlabelled(client, index, binding, labelled)
    show(Step("Training"))
    try:
        retrainer = Retrainer(old, labelled, unlabelled, taxonomy, notes.append)
        if (model := retrainer.train()).id == old.id:
            raise ClassmarkError(
                "There is no label that the attached model has not learned. Label some more."
            )
    except ClassmarkError as error:  # what was left out may be the cause
        raise ClassmarkError(" ".join([str(error), *notes])) from None
    columns = field_columns([it.source for it in hits], old.fields)
    at_random = _drawn_at_random(client, indices, hits)
    comparison = compare_successor(old, retrainer, columns, at_random, progress_shown(show))
    examples = _examples(comparison.changed) if comparison else []
    account = _account(old, model, notes)
    uses = Counter(code for codes in retrainer.labelled.labels for code in codes)
    training = Training(
        way=retrainer.way,
        labelled=len(labelled),
        new_labels=int(retrainer.is_new.sum()),
        knows_labelled=retrainer.knows_labelled,
        missing=retrainer.missing,
        stand_ins=len(retrainer.stand_ins),
        comparison=comparison and replace(comparison, changed=examples),
        examples=[(hits[it.row].index, hits[it.row].id) for it in examples],
        effect=_effect(old, model, watched, account.gained) if watched else None,
        uses={code: uses[code] for code in account.gained},
    )
    return model, replace(account, training=training)


def _drawn_at_random(client: OpenSearch, indices: Iterable[Index], hits: Sequence[LabelledHit]) -> list[int]:
    draws = {it.name: read_draws(client, it.correction_set) for it in indices if it.correction_set}
    return [row for row, it in enumerate(hits) if draws.get(it.index, {}).get(it.id) == "random"]


def _labelled(
    client: OpenSearch, index: str, binding: Binding, old: Model, notes: list[str]
) -> list[LabelledHit]:
    """As `train --index` reads them, unless a field that merely has the usual name holds another scheme."""
    hits, are_all = _within_limits(labelled_hits(client, index, Named(), old.fields))
    if not (binding.fields.label or are_mostly_classes([it.labels[0] for it in hits if it.is_unbound], old)):
        notes.append(
            "The documents' own field of labels was left out, as most of its values name none of the "
            "model's classes. To learn them, name that field with `classmark attach --label-field`."
        )
        # The field may have hidden a person's label, or filled the limits before that was read.
        hits, are_all = _within_limits(labelled_hits(client, index, Named(), old.fields, default_fields=()))
    if not are_all:
        raise ClassmarkError(
            f"A gateway trains on at most {MOST_LABELS:,} labelled documents and {MOST_CHARACTERS:,} "
            "characters, and the index has more. Run `classmark train --index` on another machine."
        )
    spelt = label_reader(old)
    return sorted(replace(it, labels=[code for label in it.labels for code in spelt(label)]) for it in hits)


def _without_thin_classes(hits: list[LabelledHit], taxonomy: Taxonomy, notes: list[str]) -> list[LabelledHit]:
    """A class that is started from one slip of the hand could take a large part of the index."""
    uses = Counter(code for it in hits for code in set(it.labels))
    known = {*taxonomy.classes, *taxonomy.replaced}
    named = {code.removeprefix(NEGATION) for code in uses}
    if not (thin := {code for code in named - known if uses[code] < _FEWEST_TO_START}):
        return hits
    listed = ", ".join(f'"{code}"' for code in sorted(thin)[:_NAMED])
    more = f" and {len(thin) - _NAMED:,} more" if len(thin) > _NAMED else ""
    notes.append(
        f"A new class is learned once it has {_FEWEST_TO_START} labels, so {listed}{more} must wait. "
        "The documents keep those labels."
    )
    kept = ([code for code in it.labels if code.removeprefix(NEGATION) not in thin] for it in hits)
    return [replace(it, labels=labels) for it, labels in zip(hits, kept, strict=True) if labels]


def _within_limits(hits: Iterable[LabelledHit]) -> tuple[list[LabelledHit], bool]:
    """As many as fit, and whether those are all."""
    taken, characters = list[LabelledHit](), 0
    for hit in hits:
        characters += len(hit.text) + len(hit.title)
        if len(taken) == MOST_LABELS or characters > MOST_CHARACTERS:
            return taken, False
        taken.append(hit)
    return taken, True


def _unlabelled(
    client: OpenSearch, index: str, binding: Binding, labelled: Documents
) -> tuple[Documents, Documents]:
    """A sample to watch and one to learn from. Neither has a copy of a labelled document."""
    known = set(fingerprints(labelled.texts, labelled.titles).tolist())
    sampled, share = sample_index(client, index, binding.fields, SAMPLE // 2)
    found = {
        int(fingerprints([text], [title])[0]): (text[:READ_LIMIT], title[:READ_LIMIT])
        for text, title in sampled
        if text or title
    }
    pairs = [found[it] for it in sorted(found.keys() - known)[:SAMPLE]]

    def documents(some: Sequence[tuple[str, str]]) -> Documents:
        return Documents([it[0] for it in some], [it[1] for it in some], [[] for _ in some])

    if share == 1:
        return documents(pairs), documents(pairs)
    watched = min(_WATCHED, len(pairs) // 5)
    return documents(pairs[:watched]), documents(pairs[watched:])


def _examples(changed: Sequence[Changed]) -> list[Changed]:
    """As many for the worse as for the better, where there are, and those that were wrong both times last."""
    better, worse, neither = ([it for it in changed if it.gain == gain] for gain in (1, -1, 0))
    taken = [*(it for pair in zip_longest(better, worse) for it in pair if it), *neither][:_EXAMPLES]
    return sorted(taken, key=lambda it: (not it.gain, -it.gain))


def _effect(old: Model, model: Model, watched: Documents, gained: Sequence[str]) -> Effect:
    before, after = (it.classify(watched.texts, watched.titles) for it in (old, model))
    merged = [code and model.taxonomy.meant_by(code)[0] for code in before.primary]
    moved = sum(was != now for was, now in zip(merged, after.primary, strict=True))
    was_sure, is_sure = (int((it.decisions["status"] == CLASSIFIED).sum()) for it in (before, after))
    return Effect(
        len(watched), moved, was_sure, is_sure, {code: after.primary.count(code) for code in gained}
    )


def _account(old: Model, model: Model, notes: list[str]) -> Candidate:
    gained = sorted(set(model.classes).difference(old.classes))
    lost = sorted(set(old.classes).difference(model.classes, model.taxonomy.replaced))
    changes = gained[:_LISTED], len(gained), lost[:_LISTED], len(lost)
    return Candidate(model.id, len(model.classes), model.confidence_is_measured, notes, *changes)
