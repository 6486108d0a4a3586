"""What a classifier's report shows, and says."""

from collections.abc import Callable, Iterator, Sequence

from classmark.engine.taxonomy import Taxonomy
from classmark.evaluation.classifier.evaluate import ClassifierReport, Comparison
from classmark.evaluation.classifier.measures import ClassScores, Scores
from classmark.evaluation.report.sections import (
    Figure,
    Heatmap,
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

_MATRIX_CLASSES = 40
_LISTED_CLASSES = 300
_WORTHWHILE_GAIN = 0.01
_MEASURES: dict[str, Callable[[ClassifierReport], str]] = {
    "Accuracy, all documents": lambda it: percent(it.accuracy),
    "Accuracy, classified documents": lambda it: percent(it.accuracy_classified),
    "Accuracy, against any label": lambda it: percent(it.accuracy_any_label) if _has_both(it) else "",
    "Classified": lambda it: percent(it.coverage),
    "Unclassified documents": lambda it: f"{it.unclassified:,}",
    "Micro precision / recall / F1": lambda it: _scores(it.micro),
    "Macro precision / recall / F1": lambda it: _scores(it.macro),
    "Multi-label micro P / R / F1": lambda it: (
        _scores(it.multi_label.micro) if it.multi_label and _has_both(it) else ""
    ),
    "Multi-label macro P / R / F1": lambda it: (
        _scores(it.multi_label.macro) if it.multi_label and _has_both(it) else ""
    ),
    "F1@5": lambda it: decimal(it.f1_at_5),
    "nDCG@5": lambda it: decimal(it.ndcg_at_5),
    "Precision@1 / 3 / 5": lambda it: " / ".join(
        map(decimal, (it.precision_at_1, it.precision_at_3, it.precision_at_5))
    ),
    "Calibration error": lambda it: percent(it.calibration.expected_error if it.calibration else None),
    "Text read": lambda it: percent(it.share_read),
    "Documents an hour": lambda it: f"{it.documents_per_hour:,}",
}


def classifier_page(report: ClassifierReport) -> Page:
    reports = [report, report.comparison.other] if report.comparison else [report]
    how = f", by {report.folds}-fold cross-validation" if report.folds else ""
    low, high = report.accuracy_interval
    figures = [
        Figure("Accuracy", percent(report.accuracy), f"95% interval {percent(low)} to {percent(high)}"),
        Figure(
            "When confident", percent(report.accuracy_classified), f"on {percent(report.coverage)} of all"
        ),
        Figure("Macro F1", decimal(report.macro.f1), f"over {len(report.classes):,} classes"),
        Figure("Text read", percent(report.share_read), "before deciding"),
    ]
    if report.unordered:
        ranked = [
            ("F1@5", report.f1_at_5, "of the five likeliest"),
            ("nDCG@5", report.ndcg_at_5, "of their order"),
        ]
        figures = [*(Figure(name, decimal(value), note) for name, value, note in ranked), *figures[:2]]
    rows = [[name, *map(show, reports)] for name, show in _MEASURES.items() if show(report)]
    sections = [
        ReportSection("Summary", "", Table(["Measure", *(it.name for it in reports)], rows)),
        *_learning(report),
        *_confidence(reports),
        *_confusions(report),
        *_by_class(reports),
    ]
    subject = f"{' and '.join(it.name for it in reports)} on {report.documents:,} documents{how}"
    return Page(
        "Classifier evaluation", subject, _verdict(report), list(_cautions(reports)), figures, sections
    )


def _scores(scores: Scores | ClassScores) -> str:
    return " / ".join(map(decimal, (scores.precision, scores.recall, scores.f1)))


def _has_both(report: ClassifierReport) -> bool:
    """Whether it scores the first label, and all labels besides."""
    return bool(report.multi_label) and not report.unordered


def _verdict(report: ClassifierReport) -> str:
    if report.comparison:
        return _compared(report, report.comparison)
    if report.unordered:
        return (
            f"F1@5 is {decimal(report.f1_at_5)}. The likeliest subject is one of the labels for "
            f"{percent(report.accuracy)} of documents, which is what accuracy means here."
        )
    commonest = max(it.support for it in report.classes) / report.documents
    curve = "" if report.folds else " For a learning curve, evaluate the training file with no --model."
    return (
        f"The primary class is right for {percent(report.accuracy)} of documents. "
        f"Always giving the commonest class would get {percent(commonest)}.{curve}"
    )


def _compared(report: ClassifierReport, comparison: Comparison) -> str:
    best, rest = sorted((report, comparison.other), key=lambda it: -it.accuracy)
    fewer, more = sorted((comparison.only_first_right, comparison.only_other_right))
    finding = (
        f"{best.name} is more accurate" if comparison.p_value < 0.05 else "The difference could be chance"
    )
    return (
        f"{finding}: {best.name} alone is right on {more:,} documents, and {rest.name} alone on {fewer:,} "
        f"(McNemar's test, {p_value(comparison.p_value)})."
    )


def _cautions(reports: Sequence[ClassifierReport]) -> Iterator[str]:
    if reports[0].unlabelled:
        yield f"Documents with no label, left out of every figure: {reports[0].unlabelled:,}."
    for report in reports:
        yield from (f"{report.name}: {note}" for note in report.notes)
        if report.unknown_labels:
            names = listed([f"{label} ({count:,})" for label, count in report.unknown_labels.items()])
            yield f"Labels that {report.name} has no class for, and so cannot get right: {names}."


def _learning(report: ClassifierReport) -> Iterator[ReportSection]:
    curve = report.learning_curve
    if len(curve) < 2:
        return
    gain = curve[-1].accuracy - curve[-2].accuracy
    advice = "More labels should help." if gain >= _WORTHWHILE_GAIN else "More of the same would add little."
    yield ReportSection(
        "Learning curve",
        f"The last doubling of the labels changed accuracy by {100 * gain:+.1f} points. {advice}",
        Table(["Trained on", "Accuracy"], [[f"{it.documents:,}", percent(it.accuracy)] for it in curve], 0),
        Plot(
            "Documents trained on",
            "Accuracy",
            [Series(report.name, [(it.documents, it.accuracy) for it in curve])],
            x_is_share=False,
        ),
    )


def _confidence(reports: Sequence[ClassifierReport]) -> Iterator[ReportSection]:
    first = reports[0]
    if not first.calibration:
        return
    curves = [Series(it.name, [(at.coverage, at.precision) for at in it.coverage_curve]) for it in reports]
    shown = first.coverage_curve[::-3][::-1]
    yield ReportSection(
        "Precision against coverage",
        f"What {first.name} gets right if only predictions above a confidence are accepted.",
        Table(
            ["Confidence from", "Coverage", "Precision"],
            [[decimal(at.threshold), percent(at.coverage), percent(at.precision)] for at in shown],
            0,
        ),
        Plot("Coverage", "Precision", curves),
    )
    bins = {it.name: it.calibration.bins for it in reports if it.calibration}
    lines = [Series(name, [(at.confidence, at.accuracy) for at in bins[name]]) for name in bins]
    yield ReportSection(
        "Calibration",
        f"Confidence and accuracy differ by {100 * first.calibration.expected_error:.1f} points on average. "
        f"The error rate is {percent(first.calibration.error_rate)}, and the magnitude's bound on it is "
        f"{percent(first.calibration.error_bound)}.",
        Table(
            ["Confidence", "Accuracy", "Documents"],
            [[percent(at.confidence), percent(at.accuracy), f"{at.documents:,}"] for at in bins[first.name]],
            0,
        ),
        Plot("Confidence", "Accuracy", lines, diagonal=True),
    )


def _confusions(report: ClassifierReport) -> Iterator[ReportSection]:
    if report.unordered:
        return
    support = {it.code: it.support for it in report.classes}
    named = Taxonomy((), names={it.code: it.name for it in report.classes})
    largest = set(sorted(support, key=lambda code: -support[code])[:_MATRIX_CLASSES])
    place = {code: index for index, code in enumerate(code for code in support if code in largest)}
    cells = [
        (place[it.label], place[it.predicted], it.count, it.count / support[it.label])
        for it in report.confusion_matrix
        if it.label in place and it.predicted in place
    ]
    rows = [
        [
            *(named.titled(code) for code in (it.label, it.predicted) if code),
            f"{it.count:,}",
            percent(it.count / support[it.label]),
        ]
        for it in report.most_confused
    ]
    if rows:
        yield ReportSection(
            "Most confused", "", Table(["Label", "Taken for", "Documents", "Of the label"], rows, 2)
        )
    part = f" Shown are the {len(place)} largest classes." if len(place) < len(support) else ""
    note = f"Rows are labels and columns are predictions. A stronger colour is more of the row.{part}"
    yield ReportSection("Confusion matrix", note, picture=Heatmap(list(map(named.name, place)), cells))


def _by_class(reports: Sequence[ClassifierReport]) -> Iterator[ReportSection]:
    note = "The largest first. A dash marks a class never predicted, or never a label."
    if (count := len(reports[0].classes)) > _LISTED_CLASSES:
        note += f" These are {_LISTED_CLASSES} of the {count:,} classes, and --json has them all."
    yield ReportSection("By class", note, _class_table(reports, [it.classes for it in reports]))
    if several := [it.multi_label.classes for it in reports if it.multi_label and _has_both(it)]:
        yield ReportSection(
            "By class, multi-label", "Every label against every code.", _class_table(reports, several)
        )


def _class_table(reports: Sequence[ClassifierReport], scores: Sequence[list[ClassScores]]) -> Table:
    others = [{it.code: it.f1 for it in classes} for classes in scores[1:]]
    named = any(it.name != it.code for it in scores[0])
    rows = [
        [
            *[it.name] * named,
            it.code,
            f"{it.support:,}",
            *map(decimal, (it.precision, it.recall, it.f1, *(other.get(it.code) for other in others))),
        ]
        for it in sorted(scores[0], key=lambda it: (-it.support, it.code))[:_LISTED_CLASSES]
    ]
    beside = [f"F1 of {it.name}" for it in reports[1:]]
    return Table(
        [*["Name"] * named, "Class", "Documents", "Precision", "Recall", "F1", *beside], rows, 1 + named
    )
