"""How the words of rules and of documents become the same keys.

An exact word's key is the tokeniser's hash of it. `hotel~` (any word with that stem) and `hotel*` (any word
that starts so) are *forms*, and a form's key is its place in the list of forms.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import Stemmer
from numpy.typing import NDArray

from classmark.engine.text.tokeniser import split_words
from classmark.engine.text.vocabulary import Vocabulary

LANGUAGES: tuple[str, ...] = tuple(Stemmer.algorithms())
LONGEST_PHRASE = 64
_MOST_SEEN = 200_000
STEM, PREFIX = "~", "*"

PHRASE = re.compile(r'"([^"]*)"(~?)')
# Operators of other query languages. Dropped as punctuation, they would change a rule's meaning unseen.
FOREIGN = re.compile(r"^[-+!']|[][{}^|?=<>,;\\]|&&")


class SpellingError(Exception):
    pass


class Speller:
    """Gives the keys of the terms in a rule file, and collects the forms that they use."""

    def __init__(self, forms: Sequence[str] = ()) -> None:
        self.forms = {form: key for key, form in enumerate(forms)}
        self._pieces: dict[str, tuple[int, ...]] = {}

    def keys(self, written: str) -> tuple[int, ...]:
        if phrase := PHRASE.fullmatch(written):
            pieces = phrase[1].split()
            if phrase[2]:
                pieces = [piece if piece[-1] in (STEM, PREFIX) else piece + STEM for piece in pieces]
        elif '"' in written:
            raise SpellingError('write a phrase as "two words", with both quotes and a space either side.')
        elif foreign := FOREIGN.search(written):
            raise SpellingError(
                f"{foreign[0]} is not an operator. Use AND, OR, NOT and NEAR, a list such as [a, b], "
                'and "double quotes" for text.'
            )
        else:
            pieces = [written]
        keys: tuple[int, ...] = ()
        for piece in pieces[: LONGEST_PHRASE + 1]:
            keys += self._pieces.get(piece) or self._spell(piece)
        if not keys:
            raise SpellingError(f"{written[:40]} has no letter or digit, and punctuation is never matched.")
        if max(len(keys), len(pieces)) > LONGEST_PHRASE:
            raise SpellingError(f"a phrase has at most {LONGEST_PHRASE} words. Shorten this one.")
        return keys

    def _spell(self, piece: str) -> tuple[int, ...]:
        body, sign = (piece[:-1], piece[-1]) if piece[-1] in (STEM, PREFIX) else (piece, "")
        words = split_words(unicodedata.normalize("NFC", body))
        if STEM in body or PREFIX in body or (sign and not words):
            raise SpellingError(f"{STEM} and {PREFIX} go at the end of a word, as in hotel~ or hotel*.")
        keys = [word.hash for word in words]
        if sign:
            keys[-1] = self.forms.setdefault(words[-1].text + sign, len(self.forms))
        self._pieces[piece] = spelt = tuple(keys)
        return spelt


class Keys(NamedTuple):
    """Word n of a vocabulary answers to `keys[starts[n]:starts[n + 1]]`: its hash, then its forms."""

    starts: NDArray[np.intp]
    keys: NDArray[np.uint64]


class Forms:
    """Finds which forms the words of documents take."""

    def __init__(self, forms: Sequence[str], language: str) -> None:
        self._language = language
        self._seen: dict[int, tuple[int, ...]] = {}  # a word's keys, by its hash
        self._prefixes = {form[:-1]: key for key, form in enumerate(forms) if form[-1] == PREFIX}
        self._lengths = sorted(set(map(len, self._prefixes)))
        self._stems: dict[str, list[int]] = defaultdict(list)
        stemmed = {form[:-1]: key for key, form in enumerate(forms) if form[-1] == STEM}
        for stem, key in zip(self._stem(stemmed), stemmed.values(), strict=True):
            self._stems[stem].append(key)

    def keys(self, vocabulary: Vocabulary) -> Keys:
        if not (self._stems or self._prefixes):
            return Keys(np.arange(len(vocabulary.hashes) + 1), vocabulary.hashes)
        if len(self._seen) > _MOST_SEEN:
            self._seen = {}  # not cleared, as another thread may be reading it
        seen, hashes = self._seen, vocabulary.hashes.tolist()
        new = {hashed: vocabulary.spell(number) for number, hashed in enumerate(hashes) if hashed not in seen}
        for (hashed, word), stem in zip(new.items(), self._stem(new.values()), strict=True):
            starts = (word[:length] for length in self._lengths if length <= len(word))
            prefixes = (self._prefixes[start] for start in starts if start in self._prefixes)
            seen[hashed] = (hashed, *self._stems.get(stem, ()), *prefixes)
        found = [seen[hashed] for hashed in hashes]
        return Keys(
            np.fromiter(accumulate(map(len, found), initial=0), np.intp),
            np.fromiter(chain.from_iterable(found), np.uint64),
        )

    def _stem(self, words: Iterable[str]) -> list[str]:
        # The stemmers know accented letters only in one piece, and cannot be shared between threads.
        whole = [word if word.isascii() else unicodedata.normalize("NFC", word) for word in words]
        return list(Stemmer.Stemmer(self._language, 0).stemWords(whole))
