"""What a retrieval report shows, and says."""

from collections.abc import Callable, Iterator

from classmark.evaluation.report.sections import (
    NOT_MEASURED,
    Bars,
    Figure,
    Page,
    Plot,
    ReportSection,
    Series,
    Table,
    decimal,
    listed,
    p_value,
    percent,
)
from classmark.evaluation.retrieval.results import MODES, Difference, ModeReport, RetrievalReport

_QUERY_CHARACTERS = 100
_KEPT_TOLERANCE = 0.02
_SIGNIFICANT = 0.05


def retrieval_page(report: RetrievalReport) -> Page:
    routed, plain = report.filter, report.plain
    figures = [
        Figure(f"Top {report.k} kept", percent(routed.kept), f"calibrated for {report.keep:.0%}"),
        Figure("Index searched", percent(routed.share), f"{percent(routed.routed)} of queries routed"),
        Figure("Median latency", _time(routed.latency_ms.p50), f"plain: {_time(plain.latency_ms.p50)}"),
    ]
    if report.judging:
        figures.append(Figure(f"nDCG@{report.k}", decimal(routed.ndcg), f"plain: {decimal(plain.ndcg)}"))
    sections = [_modes(report), *_by_query(report), *_trade_off(report), *_hurt(report)]
    subject = f"{report.index}, with {report.queries:,} {'query' if report.queries == 1 else 'queries'}"
    return Page("Retrieval evaluation", subject, _verdict(report), list(_cautions(report)), figures, sections)


def _time(milliseconds: float) -> str:
    return f"{milliseconds:,.1f} ms"


def _measure_names(report: RetrievalReport) -> dict[str, str]:
    depth = report.depth
    return {
        "ndcg": f"nDCG@{report.k}",
        "map": f"MAP@{depth}",
        "recall": f"Recall@{depth}",
        "mrr": f"MRR@{depth}",
    }


def _verdict(report: RetrievalReport) -> str:
    routed = report.filter
    if report.not_routed_because:
        return f"filter routed no query, because {report.not_routed_because}.{_auto(report)}{_boost(report)}"
    change = routed.against_plain["ndcg"] if routed.against_plain else None
    speed = report.plain.latency_ms.p50 / routed.latency_ms.p50
    if change and _is_significant(change) and change.mean < 0:
        advice = f"Leave filter off, or raise --keep: it lowers nDCG by {-change.mean:.3f}."
    elif routed.kept < report.keep - _KEPT_TOLERANCE:
        advice = "Calibrate on these queries before using filter: it keeps less than its target."
    elif speed < 1:
        advice = "filter saves no time on these queries."
    else:
        advice = "filter is worth turning on."
    return (
        f"{advice} It keeps {percent(routed.kept)} of the plain top {report.k} "
        f"(the target is {report.keep:.0%}), searches {percent(routed.share)} of the index, "
        f"and runs at {speed:.2f}x the plain speed.{_auto(report)}{_boost(report)}"
    )


def _auto(report: RetrievalReport) -> str:
    if not report.auto.routed:
        is_news = report.whole_in_auto_because != report.not_routed_because
        return f" auto routes none, because {report.whole_in_auto_because}." if is_news else ""
    speed = report.plain.latency_ms.p50 / report.auto.latency_ms.p50
    routed, kept = percent(report.auto.routed), percent(report.auto.kept)
    return f" auto routes {routed} of them, keeps {kept}, and runs at {speed:.2f}x."


def _boost(report: RetrievalReport) -> str:
    change = report.boost.against_plain["ndcg"] if report.boost.against_plain else None
    if not change or not _is_significant(change):
        return ""
    return f" boost {'raises' if change.mean > 0 else 'lowers'} nDCG by {abs(change.mean):.3f}."


def _is_significant(change: Difference) -> bool:
    return change.p_value is not None and change.p_value < _SIGNIFICANT


def _cautions(report: RetrievalReport) -> Iterator[str]:
    groups = {"Queries that find nothing, left out of what is kept": report.without_hits}
    if judging := report.judging:
        groups |= {
            "Queries with no judgments, left out of nDCG, MAP, recall and MRR": judging.unjudged,
            "Judged queries with no relevant document, which score 0": judging.without_relevant,
            "Judged queries that are not in the query file": judging.not_asked,
        }
        if judging.relevant_not_indexed:
            yield f"Relevant documents that are not in the index: {judging.relevant_not_indexed:,}."
    yield from (f"{what}: {len(ids):,} ({listed(ids)})." for what, ids in groups.items() if ids)


def _modes(report: RetrievalReport) -> ReportSection:
    modes = (report.plain, report.auto, report.filter, report.boost)
    measures: dict[str, Callable[[ModeReport], str]] = {
        f"Top {report.k} kept": lambda it: percent(it.kept),
        "Index searched": lambda it: percent(it.share),
        "Queries routed": lambda it: percent(it.routed),
        "Latency, median": lambda it: _time(it.latency_ms.p50),
        "Latency, 90th percentile": lambda it: _time(it.latency_ms.p90),
        "Latency, 99th percentile": lambda it: _time(it.latency_ms.p99),
    }
    rows = [[name, *map(show, modes)] for name, show in measures.items()]
    if report.judging:
        names = _measure_names(report)
        rows += [[names[key], *(decimal(getattr(it, key)) for it in modes)] for key in names]
    return ReportSection("The modes", "", Table(["Measure", *MODES], rows))


def _by_query(report: RetrievalReport) -> Iterator[ReportSection]:
    if not report.judging:
        return
    names = _measure_names(report)
    for mode, changes in (("filter", report.filter.against_plain), ("boost", report.boost.against_plain)):
        gaps = [(it.id, it.ndcg[mode] - it.ndcg["plain"]) for it in report.by_query if it.ndcg]
        changed = sorted((pair for pair in gaps if pair[1]), key=lambda pair: -pair[1])
        rows = [
            [
                names[key],
                f"{it.mean:+.3f}",
                *(f"{count:,}" for count in (it.wins, it.losses, it.ties)),
                NOT_MEASURED if it.p_value is None else p_value(it.p_value),
            ]
            for key, it in (changes or {}).items()
        ]
        yield ReportSection(
            f"{mode} against plain",
            f"Over {report.judging.judged:,} judged queries, with a paired t-test.",
            Table(["Measure", "Change", "Wins", "Losses", "Ties", "Test"], rows),
            Bars("Queries that changed", f"Change in {names['ndcg']}", changed) if changed else None,
        )


def _trade_off(report: RetrievalReport) -> Iterator[ReportSection]:
    if not report.trade_off:
        return
    columns = ["--keep", "Kept", "Searched", *([f"nDCG@{report.k}"] if report.judging else [])]
    rows = [
        [f"{it.keep:g}", percent(it.kept), percent(it.share), decimal(it.ndcg)][: len(columns)]
        for it in report.trade_off
    ]
    curve = Series("filter", [(it.share, it.kept) for it in report.trade_off])
    yield ReportSection(
        "The trade-off",
        "What filter would do on these queries for each target of calibrate --keep.",
        Table(columns, rows, 0),
        Plot("Share of the index searched", f"Plain top {report.k} kept", [curve]),
    )


def _hurt(report: RetrievalReport) -> Iterator[ReportSection]:
    columns = ["Query", "Why", "Kept", *(["nDCG"] if report.judging else [])]
    rows = [
        [
            f"{it.id}: {it.text[:_QUERY_CHARACTERS]}{'…' * (len(it.text) > _QUERY_CHARACTERS)}",
            it.why,
            f"{it.kept:.0%}",
            NOT_MEASURED if it.ndcg_change is None else f"{it.ndcg_change:+.3f}",
        ][: len(columns)]
        for it in report.hurt
    ]
    if rows:
        yield ReportSection("Queries that filter hurt most", "", Table(columns, rows, 2))
