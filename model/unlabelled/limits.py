"""How many documents and classes it takes to learn from unlabelled documents, and how many are too many."""

from collections.abc import Sequence

from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import NO_LABELS

MOST_GUESSED = 1000  # classes
MOST_LABELLED = 5000  # with more, unlabelled documents have little to add
SAMPLED = 60_000  # documents that `discover` keeps
_FEWEST_UNLABELLED, _FEWEST_A_CLASS = 20, 3


def _fewest(classes: int) -> int:
    return max(_FEWEST_UNLABELLED, _FEWEST_A_CLASS * classes)


def are_worth_guessing(named: Sequence[list[str]], listed: Sequence[str]) -> bool:
    """Whether the unlabelled documents beside some labelled ones are enough to matter."""
    labelled = sum(map(bool, named))
    if labelled > MOST_LABELLED:
        return False
    classes = max(len({code for codes in named for code in codes}), len(listed))
    return 1 < classes <= MOST_GUESSED and len(named) - labelled >= max(labelled / 2, _fewest(classes))


def check_sizes(classes: int, unlabelled: int, labelled: int) -> None:
    if not classes:
        raise ClassmarkError(NO_LABELS)
    if classes > MOST_GUESSED or labelled > MOST_LABELLED:
        raise ClassmarkError(
            f"Unlabelled documents can be given at most {MOST_GUESSED:,} classes, beside at most "
            f"{MOST_LABELLED:,} labelled ones, and there are {classes:,} and {labelled:,}. "
            "Give fewer classes, or train on the labels alone."
        )
    if labelled and not unlabelled:
        raise ClassmarkError("Every document has a label, so a teacher has none to label. Drop --teacher.")
    if unlabelled + labelled < _fewest(classes):
        raise ClassmarkError(
            f"There are {unlabelled + labelled:,} different documents, too few to learn {classes:,} classes "
            f"from. Give at least {_fewest(classes):,}, and if you can, fifty for each class."
        )
