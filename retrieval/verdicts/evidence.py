"""What a shape's searches have shown beside their plain answers, and the verdict that follows. Pure."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from classmark.mappings.binding.shapes import ShapeStatus
from classmark.retrieval.verdicts.options import CLASSES, SPLIT, Option

FEWEST = 150  # searches that prove what an option keeps
MOST = 400  # after which one that is not proven is given up
_FEWEST_TIMED, _MOST_TIMED = 20, 50
_TO_REFUTE_TIME, _TO_REFUTE_KEPT = 6, 25
_KEPT_MEMORY, _TIME_MEMORY, _COST_MEMORY = 1000, 60, 200
_WORTH, _STILL_WORTH = math.log(1.1), math.log(1.02)
_WILDEST = math.log(12)  # beyond the speed so far. A pause of the collector must not pass for one
_CHECKED_WITH = 500  # the margin also covers the luck of someone who checks with so many queries
_DEVIATIONS = 2.5
_TOLERATED = 0.015  # under the target, in one search, without counting towards a slip
_PROVING_MODES = ("auto", "filter")
SUSPECT, _SLIPPED = 0.7, 1.7


def margin(deviation: float, searches: float) -> float:
    """By how much a kept share must beat its target for others to find it met."""
    return _DEVIATIONS * deviation * math.sqrt(1 / searches + 1 / _CHECKED_WITH)


class Moments(Struct, array_like=True, frozen=True):
    count: float = 0
    mean: float = 0
    variance: float = 0

    def plus(self, value: float, memory: int) -> "Moments":
        """Past `memory` values, the older ones fade."""
        count, step = min(self.count + 1, memory), value - self.mean
        variance = (1 - 1 / count) * (self.variance + step * step / count)
        return Moments(count, round(self.mean + step / count, 7), round(variance, 8))

    @property
    def error(self) -> float:
        return math.sqrt(self.variance / max(self.count - 1, 1))


_UNSEEN = Moments()


@dataclass(frozen=True)
class Comparison:
    """One search, run whole and in other ways."""

    kept: Mapping[Option, float]
    shares: Mapping[Option, float]
    speeds: Mapping[Option, float]
    """Plain time over its own, for each option that was really run."""
    query: int | None = None
    """Sixteen bits of a hash of its words, if it should count only once."""


class Evidence(Struct):
    """Of one shape. It is never changed once it is shared."""

    status: ShapeStatus
    fields: tuple[str, ...]
    definition: str
    """The digest of the index's definition for `fields`. Under another, this is void."""
    width: int | None = None
    """Of the narrowest route that keeps the target."""
    quickest: Option | None = None
    """Of the options that keep the target and save time."""
    kept: dict[str, Moments] = field(default_factory=dict)
    confirming: dict[str, Moments] = field(default_factory=dict)
    """What real queries keep, where `kept` is of made-up ones. Once they are enough, they take its place."""
    shares: dict[str, Moments] = field(default_factory=dict)
    speeds: dict[str, Moments] = field(default_factory=dict)
    """Logarithms."""
    costs: dict[str, Moments] = field(default_factory=dict)
    """Time over plain time, which shows a few very slow searches where the logarithms do not."""
    slip: float = 0.0
    learning: tuple[str, ...] = _PROVING_MODES
    """The modes in which it has contenders."""
    is_calibrated: bool = False
    barred: tuple[str, ...] = ()
    """What `calibrate` found to lose too much. No traffic may overrule that."""
    queries: tuple[int, ...] = ()
    """Those that it has learned from, whichever worker had them."""
    compared: int = 0
    compared_at: float = 0.0

    def verdict(self, mode: str) -> Option | None:
        if mode == "auto":
            return self.quickest
        return None if self.width is None else CLASSES[self.width]

    def is_learning(self, mode: str) -> bool:
        return mode in self.learning

    def wants_queries(self, mode: str) -> bool:
        """Whether each new query should be compared, to reach a verdict or to confirm one."""
        taken = self.verdict(mode)
        return taken.name in self.confirming if taken else self.is_learning(mode)

    def is_whole(self, mode: str) -> bool:
        return mode in _PROVING_MODES and not (self.verdict(mode) or self.is_learning(mode))

    def speed(self, option: Option) -> float:
        return math.exp(self._speed(option).mean)

    def saves_time(self, option: Option) -> bool:
        speed = self._speed(option)
        return (
            speed.count >= _FEWEST_TIMED and speed.mean - 2 * speed.error > _WORTH and self._cost(option) < 1
        )

    def route_to_try(self, keep: float) -> Option:
        if self.width is not None:
            return CLASSES[self.width]
        if self._kept(CLASSES[0]).count < _TO_REFUTE_TIME:
            return CLASSES[2]
        return next((one for one in CLASSES if self._kept(one).mean >= keep + 0.02), CLASSES[-1])

    def contenders(self, mode: str, keep: float, options: Sequence[Option]) -> list[Option]:
        """Those that more searches could yet prove, and that would then be taken."""
        routes = [] if SPLIT in options else [self.route_to_try(keep)]
        if mode != "auto":
            return [one for one in routes if self.width is None and self._kept(one).count < MOST]
        best = self._best(keep, options)
        to_beat = self._speed(best).mean + 0.05 if best else _WORTH
        return [one for one in (*routes, *options) if self._may_win(one, keep, to_beat)]

    def after(
        self, comparisons: Sequence[Comparison], mode: str, keep: float, options: Sequence[Option]
    ) -> Self:
        later = replace(self, kept=dict(self.kept), shares=dict(self.shares), speeds=dict(self.speeds))
        later.costs, later.confirming = dict(self.costs), dict(self.confirming)
        for comparison in comparisons:
            later._add(comparison, keep)
        later._judge(keep, options)
        later.learning = tuple(one for one in _PROVING_MODES if later.contenders(one, keep, options))
        later.queries = later.queries if any(map(later.wants_queries, _PROVING_MODES)) else ()
        later.compared_at, later.status = round(time.time()), later._described(mode, keep)
        return later

    def concluded(self, mode: str, keep: float, options: Sequence[Option], is_made_up: bool) -> Self:
        """As `calibrate` leaves it: with the best that is proven, and a floor for all later traffic.

        Queries made from documents may be easier than real ones, as when each finds its own near copies.
        """
        is_known = self.width is not None or self._kept(CLASSES[0]).count >= MOST
        lossy = (
            *(CLASSES[: self.width] if is_known else ()),
            *(one for one in options if self._loses(one, keep)),
        )
        barred = tuple(one.name for one in lossy)
        ended = replace(self, is_calibrated=True, barred=barred, quickest=self._best(keep, options))
        ended.confirming = {name: _UNSEEN for name in self.kept if is_made_up and name != SPLIT.name}
        return ended.after([], mode, keep, options)

    def _add(self, comparison: Comparison, keep: float) -> None:
        if comparison.query in self.queries:
            return
        if comparison.query is not None:
            self.queries = (*self.queries[-MOST:], comparison.query)
        self.compared += 1
        for tallies, values in (self.kept, comparison.kept), (self.shares, comparison.shares):
            for option, value in values.items():
                tallies[option.name] = tallies.get(option.name, _UNSEEN).plus(value, _KEPT_MEMORY)
        for option, value in comparison.kept.items():
            if option.name in self.confirming:
                real = self.confirming.pop(option.name).plus(value, _KEPT_MEMORY)
                (self.confirming if real.count < FEWEST else self.kept)[option.name] = real
        for option, speed in comparison.speeds.items():
            bounded = max(-_WILDEST, min(math.log(speed), max(self._speed(option).mean, 0) + _WILDEST))
            self.speeds[option.timed_as] = self._speed(option).plus(bounded, _TIME_MEMORY)
            cost = self.costs.get(option.timed_as, _UNSEEN)
            self.costs[option.timed_as] = cost.plus(math.exp(-bounded), _COST_MEMORY)
        # A cumulative sum notices a sudden slip long before the mean does. The shape then starts again.
        if taken := comparison.kept.keys() & set(map(self.verdict, _PROVING_MODES)):
            self.slip = max(0, self.slip + keep - _TOLERATED - min(comparison.kept[one] for one in taken))
            if self.slip > _SLIPPED:
                self.width, self.quickest, self.slip, self.queries = None, None, 0.0, ()
                self.kept, self.confirming, self.shares, self.speeds, self.costs = {}, {}, {}, {}, {}

    def _judge(self, keep: float, options: Sequence[Option]) -> None:
        """A verdict stands until it is clearly wrong, since a change disturbs those who are paging."""
        narrowest = next((one.width for one in CLASSES if self._is_proven(one, keep)), None)
        is_wasteful = narrowest is not None and narrowest + 1 < (self.width or 0)
        if self.width is None or is_wasteful or not self._holds(CLASSES[self.width], keep):
            self.width = narrowest
        taken = self.quickest
        if taken and taken.kind == "classes":
            taken = self.verdict("filter")
        still_pays = taken and self._speed(taken).mean > _STILL_WORTH and self._cost(taken) < 1.05
        if taken and still_pays and self._holds(taken, keep):
            self.quickest = taken
        else:
            self.quickest = None if self.contenders("auto", keep, options) else self._best(keep, options)

    def _best(self, keep: float, options: Sequence[Option]) -> Option | None:
        keeping = [
            *filter(None, [self.verdict("filter")]),
            *(it for it in options if self._is_proven(it, keep)),
        ]
        return max(filter(self.saves_time, keeping), key=lambda one: self._speed(one).mean, default=None)

    def _may_win(self, option: Option, keep: float, to_beat: float) -> bool:
        speed = self._speed(option)
        if speed.count >= _TO_REFUTE_TIME and speed.mean + 2 * speed.error < to_beat:
            return False
        if option == self.verdict("filter") or self._is_proven(option, keep):
            return not self.saves_time(option) and speed.count < _MOST_TIMED
        if speed.count >= _MOST_TIMED and speed.mean < to_beat:
            return False
        is_lossy = option.kind != "classes" and (self._loses(option, keep) or self._is_barred(option))
        return not is_lossy and self._kept(option).count < MOST

    def _is_proven(self, option: Option, keep: float) -> bool:
        kept = self._kept(option)
        if kept.count < FEWEST or self._is_barred(option):
            return option == SPLIT  # which drops nothing
        # One bad search is assumed, lest a run of perfect ones seem to leave no doubt.
        return kept.mean - margin(math.sqrt(kept.variance + 0.25 / kept.count), kept.count) >= keep

    def _holds(self, option: Option, keep: float) -> bool:
        kept = self._kept(option)
        return kept.count < FEWEST or kept.mean >= keep

    def _loses(self, option: Option, keep: float) -> bool:
        """Whether it is unlikely to be proven even by the most searches that it will get."""
        kept = self._kept(option)
        hopeful = kept.mean + 1.5 * kept.error * math.sqrt(max(1 - kept.count / MOST, 0))
        return kept.count >= _TO_REFUTE_KEPT and hopeful - margin(math.sqrt(kept.variance), MOST) < keep

    def _is_barred(self, option: Option) -> bool:
        return option.name in self.barred

    def _kept(self, option: Option) -> Moments:
        return self.kept.get(option.name, _UNSEEN)

    def _cost(self, option: Option) -> float:
        return self.costs.get(option.timed_as, _UNSEEN).mean

    def _speed(self, option: Option) -> Moments:
        return self.speeds.get(option.timed_as, _UNSEEN)

    def _described(self, mode: str, keep: float) -> ShapeStatus:
        mode = mode if mode in _PROVING_MODES else "auto"
        taken = self.verdict(mode)
        shown = taken or (SPLIT if SPLIT.name in self.speeds else self.route_to_try(keep))
        kept, share, speed = self._kept(shown), self.shares.get(shown.name, _UNSEEN), self._speed(shown)
        return ShapeStatus(
            self.status.id,
            self.status.outline,
            self.status.length,
            state="routed" if taken else "learning" if self.is_learning(mode) else "whole",
            plan=taken.kind if taken else None,
            compared=self.compared,
            kept=round(kept.mean, 4) if kept.count else None,
            share=round(share.mean, 4) if share.count else None,
            speed=round(math.exp(speed.mean), 2) if speed.count else None,
        )
