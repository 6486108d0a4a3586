"""Which names can be retrained: those that lead to whole indices, all with one model."""

from collections.abc import Iterable

from classmark.mappings.binding.indices import Index


def out_of_scope(name: str, indices: Iterable[Index], model: str) -> str | None:
    """Why a candidate made from `name` must not replace `model` in these indices behind it, if so."""
    for index in indices:
        if name in index.alias_filters:
            return (
                f'"{name}" shows only some documents of "{index.name}", and a model serves them all. '
                "Open that index to retrain it."
            )
        if not index.binding or index.binding.model != model:
            remedy = (
                "Load the page again." if name == index.name else "Open and retrain each index by itself."
            )
            return f'"{index.name}" has {"another" if index.binding else "no"} model. {remedy}'
    return None
