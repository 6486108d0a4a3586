"""Other names for a model's classes, and fewer classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import NEGATION, Taxonomy
from classmark.model.labels import as_label
from classmark.model.model import Model

RULES_ALONE = (
    "This model is rules alone, which learn nothing from labels and are named in their file. Edit them in "
    "Topics, or let a classifier learn from them and the labels: "
    "`classmark train --index INDEX --rules FILE`."
)


def revised_taxonomy(model: Model, names: Mapping[str, str], merges: Mapping[str, str]) -> Taxonomy:
    """That of the learned classes, with these display names, and each key of `merges` gone into its value.

    No code changes, and a merged one leads to its successor. So labels, rules and filters keep their meaning.
    A label that the model does not know, such as a slip in Review, may be merged away too.
    """
    if not model.classifier:
        raise ClassmarkError(RULES_ALONE)
    old = model.classifier.taxonomy
    if unknown := sorted(names.keys() - model.taxonomy.known):
        raise ClassmarkError(f'The model has no class "{unknown[0]}". Load the page again.')
    taken = (it for it in merges if it in model.taxonomy.known or it in old.replaced)
    if unlearned := sorted({*taken, *merges.values()}.difference(old.classes)):
        raise ClassmarkError(f'"{unlearned[0]}" is no class that was learned, so it cannot be merged.')
    if chained := sorted(merges.keys() & merges.values()):
        raise ClassmarkError(f'"{chained[0]}" would be both merged away and merged into. Choose one.')
    classes = tuple(code for code in old.classes if code not in merges)
    if merges and len(classes) < 2:
        raise ClassmarkError("The classes are all merged into one. Keep at least two.")
    named = {code: as_label(name) for code, name in names.items()}
    if negative := [name for name in (*named.values(), *merges) if name.startswith(NEGATION)]:
        raise ClassmarkError(
            f'"{negative[0]}" starts with {NEGATION}, which marks a negative label. Change it.'
        )
    named = {code: name for code, name in {**old.names, **named}.items() if name and code not in merges}

    def successors(codes: Sequence[str], but: str) -> list[str]:
        return [it for it in dict.fromkeys(merges.get(code, code) for code in codes) if it != but]

    if not merges:
        return replace(old, names=named)
    parents = {code: successors(old.parents_of(code), code) for code in old.parents if code not in merges}
    replaced = {code: successors(codes, code) for code, codes in old.replaced.items()}
    taxonomy = replace(
        old,
        classes=classes,
        parents={code: some[0] if len(some) == 1 else some for code, some in parents.items() if some},
        names=named,
        replaced=replaced | {code: [into] for code, into in merges.items()},
    )
    if model.rules:
        outline = model.rules.outline
        acted_on = (
            code for table in (outline.force, outline.veto) for some in table.values() for code in some
        )
        if ruled := sorted(merges.keys() & {*acted_on, *(test.code for test in outline.tests)}):
            raise ClassmarkError(f'The rules name "{ruled[0]}". Merge the other class into that one instead.')
    return taxonomy
