import json
import uuid
from statistics import fmean

import ir_measures
import pytest
from scipy.stats import ttest_rel

import classmark
from classmark import ClassmarkError
from classmark.retrieval.searcher import Searcher
from tests import corpus
from tests.cluster import run
from tests.routed import calibrate

DOCUMENTS = corpus.documents(600, seed=3, length=15)
ASKED = corpus.documents(18, seed=4)
QUERIES = {f"q{number}": it["title"] for number, it in enumerate(ASKED)}
QUERIES |= {"mixed": "orbit goal yacht oven bank nurse", "nothing": "zzzz", "unjudged": "oven garlic"}
QRELS = {
    f"q{number}": {
        it["id"]: 1 + place % 2 for place, it in enumerate(DOCUMENTS[:300]) if it["labels"] == asked["labels"]
    }
    for number, asked in enumerate(ASKED)
} | {"nothing": {"d0": 1, "absent": 1}, "mixed": {"d1": 0}}
MEASURES = {"ndcg": "nDCG@10", "map": "AP@100", "recall": "R@100", "mrr": "RR"}


@pytest.fixture(scope="module")
def routed(client, model):
    name = f"test-{uuid.uuid4().hex[:12]}"
    classmark.attach(client, name, model, wait=False)
    try:
        classmark.index_documents(client, name, DOCUMENTS)
        calibrate(client, name, sources=150, keep=0.8, mode="auto")
        yield name
    finally:
        client.indices.delete(index=name)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def report(client, routed, runs):
    return classmark.evaluate_retrieval(client, routed, QUERIES, QRELS | {"other": {"d1": 1}}, runs=runs)


def scored(runs, mode, measure):
    found = ir_measures.read_trec_run(str(runs / f"{mode}.run"))
    scores = {
        it.query_id: it.value
        for it in ir_measures.iter_calc([ir_measures.parse_measure(measure)], QRELS, found)
    }
    return [scores[query] for query in QRELS]


@pytest.mark.parametrize("mode", ["plain", "filter", "boost"])
def test_relevance_agrees_with_ir_measures_on_the_run_files(report, runs, mode):
    for name, measure in MEASURES.items():
        assert 0 < getattr(getattr(report, mode), name) == pytest.approx(fmean(scored(runs, mode, measure)))


def test_wins_losses_and_the_paired_test_agree_with_scipy(report, runs):
    routed, plain = scored(runs, "filter", "AP@100"), scored(runs, "plain", "AP@100")
    change = report.filter.against_plain["map"]
    assert (change.wins, change.losses) == tuple(
        sum(map(it, routed, plain)) for it in (float.__gt__, float.__lt__)
    )
    assert change.p_value == pytest.approx(ttest_rel(routed, plain).pvalue)


def test_kept_and_share_are_those_of_real_searches(client, routed, report):
    searcher, kept, shares = Searcher(client), [], []
    for text in QUERIES.values():
        responses = [searcher.search(routed, text, mode=mode) for mode in ("off", "filter")]
        plain, filtered = ({hit["_id"] for hit in it["hits"]["hits"]} for it in responses)
        kept += [len(plain & filtered) / len(plain)] if plain else []
        shares.append(responses[1].get("classmark", {"share": 1})["share"])
    assert (report.filter.kept, report.filter.share) == pytest.approx((fmean(kept), fmean(shares)))
    assert report.filter.share < report.boost.share == report.plain.share == report.plain.kept == 1


def test_the_trade_off_searches_more_to_keep_more(report):
    lowest, *_, highest = report.trade_off
    assert (lowest.keep, lowest.kept, lowest.share) == (0.8, report.filter.kept, report.filter.share)
    assert highest.share > lowest.share and highest.kept > lowest.kept


def test_a_hurt_query_names_its_route_and_the_classes_it_lost(report):
    assert report.hurt
    for query in report.hurt:
        assert sum(query.lost.values()) == round(10 * (1 - query.kept)) > 0
        assert query.searched[0] in query.why and next(iter(query.lost)) in query.why


def test_what_cannot_be_scored_is_reported(report):
    assert report.without_hits == ["nothing"]
    assert vars(report.judging) == {
        "judged": len(QRELS),
        "unjudged": ["unjudged"],
        "without_relevant": ["mixed"],
        "not_asked": ["other"],
        "relevant_not_indexed": 1,
    }


@pytest.mark.parametrize(
    ("queries", "qrels", "message"),
    [
        ([], None, "no queries"),
        (["zzzz"], None, "No query finds anything"),
        (["oven"], {"q1": {"d1": 1}}, 'No query has judgments.*"1".*"q1"'),
        (["oven"], {"1": {"1": 1}}, "No relevant document"),
    ],
)
def test_nothing_to_score_is_an_error_and_not_a_zero(client, routed, queries, qrels, message):
    with pytest.raises(ClassmarkError, match=message):
        classmark.evaluate_retrieval(client, routed, queries, qrels)


def test_an_uncalibrated_index_says_why_nothing_is_routed(client, attached):
    classmark.index_documents(client, attached, DOCUMENTS[:30])
    report = classmark.evaluate_retrieval(client, attached, ["oven garlic"])
    assert "not calibrated" in report.not_routed_because
    assert (report.filter.share, report.filter.ndcg, report.trade_off) == (1, None, [])


def test_the_command_reports_and_fails_on_a_missed_limit(node_url, routed, tmp_path):
    (tmp_path / "queries").write_text("1\toven <b>garlic\n2\torbit comet\n")
    (tmp_path / "qrels").write_text("1 0 d4 1\n")
    command = "evaluate", "retrieval", routed, "--url", node_url, "--queries", tmp_path / "queries"
    passed = run(*command, "--json", "--min", "filter.kept=0.1")
    assert (passed.exit_code, json.loads(passed.stdout)["queries"]) == (0, 2)
    failed = run(
        *command, "--qrels", tmp_path / "qrels", "--html", tmp_path / "a.html", "--max", "filter.share=0"
    )
    assert failed.exit_code == 3 and "filter.share is" in failed.stderr
    for shown in (failed.stdout, (tmp_path / "a.html").read_text()):
        assert "nDCG@10" in shown and "Queries with no judgments" in shown
