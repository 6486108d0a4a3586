"""A trained counted method: its part of the model file, and the report's trace of one text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from classmark.engine.arrays import handle_on
from classmark.engine.classifier import ClassKeywords, Explanation, Step, rank_densely
from classmark.engine.counted.buffers import Parameters, Work, new_work, rules_of
from classmark.engine.counted.lexicon import Lexicon, build_lexicon, keyword_keys, locate
from classmark.engine.counted.matrix import ProbabilityMatrix, add_keyword, check_matrix, favours
from classmark.engine.counted.reading import GO_ON, Method, begin, decide_texts, take
from classmark.engine.counted.settings import METHOD_OPTIONS, CountedSettings
from classmark.engine.distance import Vector, direction, entropy, magnitude, posterior
from classmark.engine.modelfile import Section
from classmark.engine.result import CLASSIFIED, LOW_CONFIDENCE, NO_CLASS, Decisions, Ranking, undecided
from classmark.engine.taxonomy import Taxonomy
from classmark.engine.text.alphabet import alphabet
from classmark.engine.text.markup import plain_text, plain_texts
from classmark.engine.text.tokeniser import split_words

_NO_POSTERIORS = np.empty((0, 0), np.float32)
_MOST_NAMED = 5


@dataclass(frozen=True)
class Tracer:
    classes: tuple[str, ...]
    spellings: tuple[str, ...]
    lexicon: Lexicon
    matrix: ProbabilityMatrix
    rules: Parameters

    def explain(self, text: str, title: str, decision: Any) -> Explanation:
        work, read = new_work(len(self.classes)), int(decision["read"])
        begin(self.matrix, self.rules, work)
        steps, shares = [], _posterior(self._sums(work))
        for row, place in self._keywords(title=title[:read], text=text[: max(0, read - len(title))]):
            vector = np.zeros(len(self.classes), np.float32)
            add_keyword(self.matrix, row, NO_CLASS, vector)
            before, good = self._sums(work), self._good(work)
            outcome = take(self.matrix, self.rules, work, row)
            # A noisy keyword shows the distance that it would have given, as in Table 5.4.
            shares = _posterior(before + vector if good == self._good(work) else self._sums(work))
            step = self._step(row, place, vector, _posterior(before), shares)
            if self.rules.revised:
                steps.append(self._with_buffer(step, row, before, good, work))
                shares = _posterior(self._sums(work))
            else:
                steps.append(self._with_dropped(step, before, work))
            if outcome != GO_ON:
                break
        if steps:
            notes = steps[-1].note, self._ending(decision)
            steps[-1] = replace(steps[-1], note="; ".join(filter(None, notes)))
        likeliest = np.argsort(-shares, kind="stable")[: _MOST_NAMED if steps else 0]
        ranking = tuple((self.classes[index], float(shares[index])) for index in likeliest)
        return Explanation(title, text, tuple(steps), read, ranking)

    def _keywords(self, **fields: str) -> Iterator[tuple[int, tuple[str, int, int]]]:
        for field, text in fields.items():
            words = split_words(text)
            hashes = np.array([word.hash for word in words], np.uint64)
            rows, ends = locate(self.lexicon, hashes, np.array([0, len(words)]))
            firsts = ends - keyword_keys([self.spellings[row] for row in rows])[1] + 1
            for row, first, last in zip(rows.tolist(), firsts, ends, strict=True):
                yield row, (field, words[first].start, words[last].end)

    def _good(self, work: Work) -> int:
        return int(work.progress[0]["good"]) if self.rules.revised else 0

    def _sums(self, work: Work) -> Vector:
        return np.array(work.sums[self._good(work)])

    def _step(
        self, row: int, place: tuple[str, int, int], vector: Vector, before: Vector, after: Vector
    ) -> Step:
        return Step(
            self.spellings[row],
            *place,
            supports=self.classes[direction(vector)],
            strength=float(vector.max() - vector.mean()),
            magnitude=float(magnitude(after)),
            direction=self.classes[direction(after)],
            information=entropy(before) - entropy(after),
            entropy=entropy(after),
        )

    def _with_buffer(self, step: Step, row: int, before: Vector, good: int, work: Work) -> Step:
        refused = np.array_equal(work.sums[good], before)
        if good != self._good(work):
            note = "buffers swapped: the noisy keywords are as many, agree, and have the greater magnitude"
            return replace(step, buffer="good" if refused else "noisy", note=note)
        if not refused:
            return replace(step, buffer="good")
        if step.direction != self.classes[direction(before)]:
            return replace(step, buffer="noisy", note="turns the direction")
        if self.rules.own_direction and not favours(self.matrix, row, NO_CLASS, direction(before)):
            return replace(step, buffer="noisy", note="points to another class by itself")
        return replace(step, buffer="noisy", note="lowers the magnitude")

    def _with_dropped(self, step: Step, before: Vector, work: Work) -> Step:
        dropped = np.flatnonzero(np.isinf(self._sums(work)) & ~np.isinf(before))
        names = ", ".join(self.classes[index] for index in dropped[:_MOST_NAMED])
        more = f" and {len(dropped) - _MOST_NAMED} more" if len(dropped) > _MOST_NAMED else ""
        return replace(step, note=f"dropped {names}{more}" if names else "")

    def _ending(self, decision: Any) -> str:
        if decision["status"] == CLASSIFIED:
            return "decided"
        if decision["status"] == LOW_CONFIDENCE:
            return "the text ended with the magnitude under S"
        short = "fewer than Q good keywords" if self.rules.revised else "more than one class left"
        return f"the text ended with {short}"


def _posterior(sums: Vector) -> Vector:
    shares = np.empty_like(sums)
    posterior(sums, shares)
    return shares


@dataclass(frozen=True, eq=False)
class CountedClassifier:
    taxonomy: Taxonomy
    settings: CountedSettings
    spellings: tuple[str, ...]  # the keywords, by row of the matrix
    matrix: ProbabilityMatrix

    def __post_init__(self) -> None:
        for array in self.matrix:
            array.flags.writeable = False  # as a loaded model's are, so that one compiled kernel serves both

    @property
    def method(self) -> str:
        return self.settings.method

    @cached_property
    def lexicon(self) -> Lexicon:
        return build_lexicon(self.spellings)

    @cached_property
    def rules(self) -> Parameters:
        return rules_of(self.settings)

    @cached_property
    def _handle(self) -> Method:
        """Nothing in it is written to, so threads share it."""
        return handle_on(Method(alphabet(), self.lexicon, self.matrix, self.rules))

    def decide(
        self, texts: Sequence[object], titles: Sequence[object] | None, posteriors: Vector = _NO_POSTERIORS
    ) -> Decisions:
        bodies, heads = plain_texts(texts), None if titles is None else plain_texts(titles)
        assert heads is None or len(heads) == len(bodies)
        decisions = undecided(len(bodies))
        decide_texts(self._handle, id(heads) if heads else 0, id(bodies), decisions, posteriors)
        return decisions

    def rank(
        self, texts: Sequence[object], titles: Sequence[object] | None, top: int
    ) -> tuple[Decisions, Ranking]:
        def decide_some(rows: slice, posteriors: Vector) -> tuple[Decisions, Vector]:
            decided = self.decide(texts[rows], None if titles is None else titles[rows], posteriors)
            # The sequential method's confidence is from before it dropped the last rivals.
            return decided, np.minimum(posteriors, decided["confidence"][:, None].astype(np.float32))

        return rank_densely(decide_some, len(texts), len(self.taxonomy.classes), top)

    def explain(self, text: str, title: str) -> Explanation:
        tracer = Tracer(self.taxonomy.classes, self.spellings, self.lexicon, self.matrix, self.rules)
        return tracer.explain(plain_text(text), plain_text(title), self.decide([text], [title])[0])

    def keywords(self, index: int, count: int) -> ClassKeywords:
        starts, columns, weights, log_priors, _ = self.matrix
        own = np.add.reduceat(weights * (columns == index), starts[:-1])
        strengths = own - np.add.reduceat(weights, starts[:-1]) / len(log_priors)
        favoured = own == np.maximum.reduceat(weights, starts[:-1])

        def strongest(sign: int, rows: np.typing.NDArray[np.intp]) -> tuple[tuple[str, float], ...]:
            best = rows[np.argsort(-sign * strengths[rows], kind="stable")[:count]]
            return tuple((self.spellings[row], float(strengths[row])) for row in best)

        return ClassKeywords(
            strongest(1, np.flatnonzero(favoured)), strongest(-1, np.flatnonzero(strengths < 0))
        )

    def pack(self) -> Section:
        """Keywords are kept as text and hashed on loading, which is leaner than the table beside them."""
        names = ("method", *METHOD_OPTIONS[self.method])
        values = {name: np.asarray(getattr(self.settings, name)).item() for name in names}
        spellings = np.frombuffer("\n".join(self.spellings).encode(errors="surrogatepass"), np.uint8)
        return Section({"settings": values}, {"spellings": spellings, **self.matrix._asdict()})


def unpack(section: Section, taxonomy: Taxonomy) -> CountedClassifier:
    spellings = tuple(section.arrays["spellings"].tobytes().decode(errors="surrogatepass").split("\n"))
    matrix = ProbabilityMatrix(*(section.arrays[name] for name in ProbabilityMatrix._fields))
    check_matrix(matrix, len(spellings), len(taxonomy.classes))
    return CountedClassifier(taxonomy, CountedSettings(**section.values["settings"]), spellings, matrix)
