"""Verdicts on simulated shapes, whose true figures are known."""

import random
from itertools import chain

import msgspec
import pytest

from classmark.mappings.binding.shapes import ShapeStatus
from classmark.retrieval.verdicts.evidence import FEWEST, Comparison, Evidence
from classmark.retrieval.verdicts.options import CLASSES, KEYWORD_OPTIONS, Option
from classmark.retrieval.verdicts.store import MOST_SHAPES, _bounded

KEYWORDS = Option(keywords=8)


class Site:
    """Each width loses two thirds of what the one before it does."""

    def __init__(self, lost=0.02, speed=2.0, keywords_lost=0.3, keywords_speed=1.0, mode="auto", seed=0):
        self.lost, self.speed, self.mode = lost, speed, mode
        self.keywords_lost, self.keywords_speed = keywords_lost, keywords_speed
        self.random = random.Random(seed)
        self.evidence = Evidence(ShapeStatus("id", "", "short", "learning"), (), "")

    def compare(self, options):
        draws = [self.random.random() for _ in range(10)]
        lost = {one: self.lost * (2 / 3) ** one.width for one in CLASSES} if options[0] in CLASSES else {}
        lost |= {KEYWORDS: self.keywords_lost} if KEYWORDS in options else {}
        kept = {one: sum(draw > share for draw in draws) / 10 for one, share in lost.items()}
        speeds = {
            one: (self.keywords_speed if one == KEYWORDS else self.speed) * self.random.lognormvariate(0, 0.3)
            for one in options
        }
        self.evidence = self.evidence.after([Comparison(kept, {}, speeds)], self.mode, 0.95, [KEYWORDS])

    def learn(self):
        while not self.verdict and (options := self.evidence.contenders(self.mode, 0.95, [KEYWORDS])):
            self.compare(options)
        return self

    def audit(self, times):
        """The verdicts that stood meanwhile."""
        seen = []
        while len(seen) < times and self.verdict:
            self.compare([self.verdict])
            seen.append(self.verdict)
        return seen

    @property
    def verdict(self):
        return self.evidence.verdict(self.mode)


@pytest.mark.parametrize("lost", [0.01, 0.06, 0.15, 0.4])
def test_a_route_is_as_wide_as_its_shape_needs_and_little_wider(lost):
    for seed in range(10):
        site = Site(lost, seed=seed).learn()
        truly = lost * (2 / 3) ** site.verdict.width
        assert truly < 0.05 and (truly > 0.01 or not site.verdict.width)
        assert FEWEST <= site.evidence.compared < 1.5 * FEWEST


def test_of_two_very_quick_plans_the_quicker_is_taken():
    site = Site(speed=20, keywords_lost=0.005, keywords_speed=40).learn()
    assert site.verdict == KEYWORDS
    assert 30 < site.evidence.status.speed < 50


def test_a_stored_verdict_finds_its_own_speed():
    for option in chain(CLASSES, *KEYWORD_OPTIONS.values()):
        evidence = Site().evidence.after([Comparison({}, {}, {option: 5.0})], "auto", 0.95, [])
        evidence.quickest = option
        stored = msgspec.json.decode(msgspec.json.encode(evidence), type=Evidence)
        assert stored.speed(stored.quickest) == pytest.approx(5)


@pytest.mark.parametrize("speed", [0.6, 1.0])
def test_auto_takes_no_plan_that_saves_no_time_and_filter_does(speed):
    for seed in range(10):
        site = Site(speed=speed, seed=seed).learn()
        assert (site.verdict, site.evidence.status.state) == (None, "whole")
        assert site.evidence.compared < 60
    assert Site(speed=speed, mode="filter").learn().verdict == CLASSES[0]


@pytest.mark.parametrize(("keywords_lost", "wanted"), [(0.01, KEYWORDS), (0.08, CLASSES[0])])
def test_the_quickest_plan_that_keeps_the_target_is_taken(keywords_lost, wanted):
    assert Site(keywords_lost=keywords_lost, keywords_speed=4).learn().verdict == wanted


def test_a_sound_verdict_stands():
    site = Site().learn()
    assert site.audit(1000) == [CLASSES[0]] * 1000


@pytest.mark.parametrize(("lost", "audits"), [(0.25, 15), (0.07, 200)])
def test_a_route_widens_when_what_it_keeps_slips(lost, audits):
    site = Site().learn()
    site.lost = lost
    assert site.audit(audits)[-1] != CLASSES[0]
    assert site.learn().verdict.width > 0


def test_a_route_stops_when_it_no_longer_saves_time():
    site = Site().learn()
    site.speed = 0.7
    assert site.audit(100)[-1] is None
    assert site.learn().verdict is None


def test_no_traffic_narrows_a_route_below_what_calibration_found():
    site = Site(lost=0.3, keywords_speed=4).learn()
    site.evidence = site.evidence.concluded("auto", 0.95, [KEYWORDS], is_made_up=False)
    found, site.lost, site.keywords_lost = site.verdict, 1, 0
    site.audit(100)
    site.lost = 0
    assert {(one.kind, one.width >= found.width) for one in site.learn().audit(1000)} == {("classes", True)}


def calibrated_on_made_up_queries(**figures):
    site = Site(lost=0.005, keywords_lost=0.005, **figures).learn()
    site.evidence = site.evidence.concluded("auto", 0.95, [KEYWORDS], is_made_up=True)
    return site


@pytest.mark.parametrize("keywords_speed", [1, 4], ids=["classes", "keywords"])
def test_the_first_real_queries_overrule_made_up_ones_that_were_easier(keywords_speed):
    for seed in range(10):
        site = calibrated_on_made_up_queries(keywords_speed=keywords_speed, seed=seed)
        taken, site.lost, site.keywords_lost = site.verdict, 0.068, 0.068
        assert site.audit(FEWEST)[-1] != taken


def test_real_queries_confirm_a_sound_verdict_once_each_and_are_then_left_alone():
    site = calibrated_on_made_up_queries()
    site.lost, same = 0.02, Comparison({CLASSES[0]: 1}, {}, {}, query=7)
    for _ in range(FEWEST):
        site.evidence = site.evidence.after([same], "auto", 0.95, [KEYWORDS])
    site.audit(FEWEST - 2)
    assert site.evidence.wants_queries("auto")
    assert site.audit(1) == [CLASSES[0]] and not site.evidence.wants_queries("auto")
    assert site.evidence.status.kept == pytest.approx(0.98, abs=0.01)


def test_a_plan_that_is_mostly_quick_and_now_and_then_very_slow_is_not_taken():
    speeds = [0.08 if number % 14 == 0 else 2 for number in range(FEWEST)]
    comparisons = [Comparison({CLASSES[0]: 1}, {}, {CLASSES[0]: speed}) for speed in speeds]
    evidence = Site().evidence.after(comparisons, "auto", 0.95, [])
    assert (evidence.width, evidence.quickest) == (0, None)


def test_a_query_teaches_once_whichever_worker_has_it():
    comparisons = [Comparison({CLASSES[0]: 1}, {}, {}, query=number % 10) for number in range(2 * FEWEST)]
    evidence = Site().evidence.after(comparisons, "filter", 0.95, [])
    assert (evidence.compared, evidence.width) == (10, None)


def test_invented_shapes_displace_only_each_other():
    proven = Site().learn().evidence
    invented = Site(speed=0.5).learn().evidence
    kept = _bounded({"proven": proven} | {str(number): invented for number in range(2 * MOST_SHAPES)})
    assert len(kept) == MOST_SHAPES and "proven" in kept
    assert "new" in _bounded({str(number): proven for number in range(MOST_SHAPES)} | {"new": invented})
