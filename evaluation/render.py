"""A report on the terminal, or as one HTML file with plots."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from classmark.engine.modelfile import write_whole
from classmark.evaluation.classifier.evaluate import ClassifierReport
from classmark.evaluation.classifier.report import classifier_page
from classmark.evaluation.report.sections import Page
from classmark.evaluation.retrieval.report import retrieval_page
from classmark.evaluation.retrieval.results import RetrievalReport

_MOST_STEPS = 5

_TERMINAL_ROWS, _PIPED_WIDTH = 30, 200
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    start: float  # in pixels
    end: float

    def place(self, value: float) -> float:
        along = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + along * (self.end - self.start), 1)


def axis(values: Iterable[float], start: float, end: float) -> Axis:
    values = list(values)
    high = max(values, default=1)
    low = min(*values, high - 0.05) if values else 0  # a flat line should look flat
    rough = (high - low) / _MOST_STEPS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return Axis([round(number * step, 6) for number in range(first, last + 1)], start, end)


def _page(report: ClassifierReport | RetrievalReport) -> Page:
    return classifier_page(report) if isinstance(report, ClassifierReport) else retrieval_page(report)


def print_report(report: ClassifierReport | RetrievalReport) -> None:
    """Print the report's tables. Labels and queries are never read as markup or terminal codes."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console()
    wide = console if console.is_terminal else Console(width=_PIPED_WIDTH)  # so that codes stay whole

    def text(words: str, style: str = "") -> Text:
        printable = words.encode(console.encoding, "replace").decode(console.encoding)
        return Text(_CONTROL.sub(" ", printable), style)

    page = _page(report)
    console.print(text(f"{page.title}: {page.subject}", "bold"), text(page.verdict), sep="\n")
    for caution in page.cautions:
        console.print(text(caution, "yellow"))
    for section in page.sections:
        if not section.table:
            continue
        columns = (
            Column(
                text(name), justify="left" if place < section.table.text_columns else "right", overflow="fold"
            )
            for place, name in enumerate(section.table.columns)
        )
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in section.table.rows[:_TERMINAL_ROWS]:
            table.add_row(*map(text, row))
        console.print("", text(section.title, "bold"), *filter(None, [text(section.note, "dim")]), sep="\n")
        wide.print(table)
        if (more := len(section.table.rows) - _TERMINAL_ROWS) > 0:
            console.print(text(f"and {more:,} more, in --json and --html", "dim"))


def write_report(report: ClassifierReport | RetrievalReport, path: str | os.PathLike[str]) -> None:
    """Write the report, with its plots, as an HTML file that runs no script and loads nothing."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("classmark.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"axis": axis, "kind_of": lambda picture: type(picture).__name__.lower()}
    html = templates.get_template("report.html").render(page=_page(report))
    write_whole(path, html.encode(errors="replace"))
