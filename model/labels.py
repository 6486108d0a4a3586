"""Labels as people write them: several in a cell, as numbers, or in more than one spelling.

One cell cannot tell whether "Food, drink" is one label or two. The whole column can. A document on its way
into an index comes alone, so there the model's classes decide.
"""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import bare, is_uri, label_names, listed_uris

NO_SEPARATOR = "none"
_MARKS = "\n|;,"  # a space may part labels too, but only a column can show that
_ANY_MARK = re.compile(rf"\s*[{_MARKS}]\s*")
_MISSING = ("NaN", "#N/A", "\\N")  # as pandas, spreadsheets and databases write no value
_PRINTED_LIST = re.compile(r"\[.*\]", re.DOTALL)
_BARE_LIST = re.compile(r"\[[^][]*\]|\{[^{}:]*\}")
_GAPS = re.compile(r"[\s_-]+")
_CODE = re.compile(r"\w[.:_-]+\w")  # cs.IR, hep-th, card_fee
_QUOTED = re.compile(r"""'[^'\\]*'|"(?:[^"\\]|\\.)*\"""")

Cell = str | tuple[str, ...]
"""Text that may hold several labels, or labels that the file itself keeps apart."""


def as_cell(value: object) -> Cell:
    if isinstance(value, list):
        return tuple(label for item in value if (label := as_label(item)))
    text = as_label(value)
    if text in _MISSING:
        return ""
    if len(uris := listed_uris(value.strip() if isinstance(value, str) else "")) > 1:
        return tuple(uris)
    if _PRINTED_LIST.fullmatch(text):  # a list that pandas or numpy printed into the cell
        quoted = _QUOTED.findall(text)
        if quoted or re.fullmatch(r"[\d\s,.]*", text[1:-1]):
            try:
                return as_cell([*map(ast.literal_eval, quoted)] or text[1:-1].replace(",", " ").split())
            except (SyntaxError, ValueError):
                return text
    return text


def as_label(value: object) -> str:
    if isinstance(value, str):
        return bare(unicodedata.normalize("NFC", value).replace("\xa0", " ").strip())
    if isinstance(value, dict | list):
        raise ClassmarkError(
            "A label is an object. Name the field inside it, as in --label-field topic.name."
        )
    return "".join(label_names(value))


def settle_labels(
    cells: Sequence[Cell], separator: str | None, known: Collection[str] = (), *, has_lists: bool = False
) -> list[tuple[str, ...]]:
    """Each record's labels, in the order written. `known` names are never split and keep their spelling."""
    counts = Counter(cells)
    texts = [cell for cell in counts if isinstance(cell, str)]
    whole = {*known, *(label for cell in counts if isinstance(cell, tuple) for label in cell)}
    if separator is None and _are_bare_lists(texts):
        parted = {text: [it.strip('"') for it in _split(text[1:-1], ",")] for text in texts}
    elif separator is None:
        parted = _split_as_shown(texts, whole, set(known), has_lists=has_lists)
    else:
        parted = {
            text: [text] if separator in ("", NO_SEPARATOR) else _split(text, separator) for text in texts
        }
    labels = {cell: [it for it in (parted[cell] if isinstance(cell, str) else cell) if it] for cell in counts}
    uses: Counter[str] = Counter()
    for cell, count in counts.items():
        uses.update(dict.fromkeys(labels[cell], count))
    spelling = _spellings(uses, known)
    settled = {cell: tuple(dict.fromkeys(spelling[it] for it in labels[cell])) for cell in counts}
    return [settled[cell] for cell in cells]


def class_reader(classes: Collection[str]) -> Callable[[str], list[str]]:
    """Reads a label with no column to go by: "Food; money" is two classes, if `classes` has either."""
    spellings = {code.casefold(): code for code in classes}

    def read(label: str) -> list[str]:
        if label in classes:
            return [label]
        parts = [label] if label.casefold() in spellings else _ANY_MARK.split(label)
        is_known = [part.casefold() in spellings for part in parts]
        if all(is_known) or (any(is_known) and "," not in label):  # "Law, civil" may well be one name
            return [spellings.get(part.casefold(), part) for part in parts if part]
        return [label]

    return read


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _are_bare_lists(texts: list[str]) -> bool:
    """Spark prints a list as `[a, b]` and PostgreSQL as `{a,b}`, with no quotes, in every cell."""
    return all(map(_BARE_LIST.fullmatch, filter(None, texts))) and any("," in text for text in texts)


def _split_as_shown(
    texts: list[str], whole: set[str], known: set[str], *, has_lists: bool
) -> dict[str, list[str]]:
    parted = {text: [text] for text in texts}
    for separator in _MARKS + " ":
        names = {name for parts in parted.values() for name in parts}
        joined = {name: _split(name, separator) for name in sorted(names - whole) if separator in name}
        alone = (names | whole) - joined.keys()
        if joined and (
            _all_known(joined, known) or _is_separator(separator, joined, alone, has_lists=has_lists)
        ):
            parted = {
                text: [it for name in parted[text] for it in joined.get(name, [name])] for text in texts
            }
            has_lists = True
    return parted


def _all_known(joined: dict[str, list[str]], known: set[str]) -> bool:
    """A model that has a class for every piece, and none for the whole, is all the evidence needed."""
    return all(known.issuperset(parts) and not name.istitle() for name, parts in joined.items())


def _is_separator(separator: str, joined: dict[str, list[str]], alone: set[str], *, has_lists: bool) -> bool:
    """It parts labels if what follows it also leads other cells. A qualifier ("Law, civil") never does.

    Where a file has another way to list labels, a doubtful comma belongs to the name.
    """
    single = set(map(_fold, alone))
    pieces = {name: list(map(_fold, parts)) for name, parts in joined.items() if parts}
    words = [word for parts in joined.values() for word in parts]
    if separator == " " and 2 * sum(bool(_CODE.search(word)) for word in words) <= len(words):
        return _are_listed_words(list(joined), words, single, has_lists=has_lists)
    leading = single | {parts[0] for parts in pieces.values()}
    following = [part for parts in pieces.values() for part in parts[1:]]
    if 2 * sum(part in leading for part in following) >= len(following):
        return True
    doubtful = [name for name, parts in pieces.items() if not single.isdisjoint(parts)]
    if doubtful and (separator != "," or any(", " not in name for name in doubtful)):
        return True
    if doubtful and not has_lists:
        raise _ambiguous(doubtful[0], ",")
    return False


def _are_listed_words(cells: list[str], words: list[str], single: set[str], *, has_lists: bool) -> bool:
    """`science fiction` may be one name even where both words are labels, so it takes several such cells."""
    alone = sum(_fold(word) in single and not (word.isalpha() and word.istitle()) for word in words)
    if len(cells) < 3 and alone == len(words) and not has_lists:
        raise _ambiguous(cells[0], "' '")
    return len(cells) >= 3 and alone >= 0.6 * len(words)


def _ambiguous(label: str, separator: str) -> ClassmarkError:
    return ClassmarkError(
        f'The label "{label}" could be one class or several. '
        f"Say which with --label-separator {separator} or --label-separator {NO_SEPARATOR}."
    )


def fold_name(name: str) -> str:
    """One form for all the ways that people type a name: `Query ID `, `query_id`, `query-id`."""
    return _GAPS.sub("", unicodedata.normalize("NFKC", name).casefold())


def _fold(label: str) -> str:
    """Case, width, spacing and a closing full stop do not make another class, unless it is an address."""
    if is_uri(label):
        return label
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return folded.removesuffix(".") or folded


def _spellings(uses: Counter[str], known: Collection[str]) -> dict[str, str]:
    """Each label to the spelling that a model knows, or else to the commonest."""
    exact = set(known)
    ranked = sorted({*uses, *exact}, key=lambda it: (it not in exact, -uses[it], it != _fold(it), it))
    chosen: dict[str, str] = {}
    for label in ranked:
        chosen.setdefault(_fold(label), label)
    return {label: label if label in exact else chosen[_fold(label)] for label in uses}
