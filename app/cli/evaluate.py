"""`classmark evaluate`: how well a model classifies, and what routing does to searches."""

import functools
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.cli.connection import client_options
from classmark.cli.options import (
    check_output,
    data_options,
    encoding_option,
    expecting,
    is_named,
    json_option,
    print_json,
    progress,
)
from classmark.cli.train import METHOD, training_options
from classmark.files.fields import Fields

if TYPE_CHECKING:
    from opensearchpy import OpenSearch

    from classmark.evaluation.classifier.evaluate import ClassifierReport
    from classmark.evaluation.retrieval.results import RetrievalReport


class LimitMissed(click.ClickException):
    exit_code = 3


def _figure(name: str) -> str:
    """The report prints f1_at_5 as F1@5."""
    return name.lower().replace("@", "_at_") if re.fullmatch(r"\w+@\d", name) else name


def _limits(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    try:
        return {_figure(name.strip()): float(value) for name, value in (it.rsplit("=", 1) for it in given)}
    except ValueError:
        raise click.BadParameter("write a figure of the --json report and a number: accuracy=0.9") from None


def _reporting(command: Callable[..., "ClassifierReport | RetrievalReport"]) -> Callable[..., None]:
    """Print and write the report that a command returns, then hold it to the limits."""
    limit = functools.partial(click.option, metavar="FIGURE=VALUE", multiple=True, callback=_limits)

    @json_option
    @click.option(
        "--html",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Also write the report, with plots, here.",
    )
    @limit("--min", "at_least", help="Exit with 3 if this figure of --json is lower. May be repeated.")
    @limit("--max", "at_most", help="Exit with 3 if this figure of --json is higher. May be repeated.")
    @functools.wraps(command)
    def report_on(
        as_json: bool,
        html: Path | None,
        at_least: dict[str, float],
        at_most: dict[str, float],
        **options: Any,
    ) -> None:
        from classmark.evaluation.render import print_report, write_report
        from classmark.evaluation.report.limits import missed_limits

        if html:
            check_output(html, "--html")
        report = command(**options)
        try:
            if html:
                write_report(report, html)
        finally:  # a full disk should not cost the whole run
            (print_json if as_json else print_report)(report)
        if missed := missed_limits(report, at_least, at_most):
            raise LimitMissed(" ".join(missed))

    return report_on


@click.group()
def evaluate() -> None:
    """Measure a classifier, or what routing does to searches."""


@evaluate.command()
@click.option(
    "--model", "model_paths", multiple=True, type=click.Path(), help="A model file. Give two to compare them."
)
@click.option("--folds", type=click.IntRange(2), help="With no --model: the number of folds.  [default: 5]")
@click.option("--against", type=METHOD, help="With no --model: a second method to compare with.")
@data_options
@training_options
@_reporting
def classifier(
    data: tuple[str, ...],
    fields: Fields,
    model_paths: tuple[str, ...],
    settings: dict[str, Any],
    folds: int | None,
    against: str | None,
) -> "ClassifierReport":
    """Score a model on labelled DATA.

    With no --model, cross-validate on DATA, training as `train` would, and draw a learning curve.
    """
    from classmark.evaluation.classifier.cross_validation import cross_validate
    from classmark.evaluation.classifier.evaluate import evaluate_classifier
    from classmark.model.model import Model

    if model_paths:
        if folds or against or any(settings.values()):
            raise click.UsageError("A --model is scored as it is. Leave it out to train new ones on DATA.")
        models = {path: Model.load(path) for path in model_paths}
        classes = {code for model in models.values() for code in model.taxonomy.codes}
        paths = {path for model in models.values() for path in model.fields}
        fields = expecting(fields, *((model.title_field, model.text_fields) for model in models.values()))
        if len({model.text_fields for model in models.values()}) > 1 and not is_named("text"):
            click.echo("The models' text fields differ. Both read the first that DATA has.", err=True)
        return evaluate_classifier(models, **_columns(data, fields, paths, classes))
    from classmark import train

    trainers = {settings["method"] or "default": functools.partial(train, **settings)}
    if against:
        trainers[f"default {against}"] = functools.partial(train, method=against)
    columns = _columns(data, fields, settings["rules"].fields if settings["rules"] else ())
    return cross_validate(trainers, **columns, folds=folds or 5, progress=progress)


def _columns(
    data: tuple[str, ...], fields: Fields, rule_paths: Collection[str], classes: Collection[str] = ()
) -> dict[str, Any]:
    from classmark.files.records import documents_of, read_records

    records = list(read_records(data, fields, labelled=True, classes=classes))
    return {**documents_of(records, rule_paths)._asdict(), "labels": [it.labels for it in records]}


@evaluate.command()
@click.argument("index")
@click.option("--queries", required=True, type=click.Path(allow_dash=True), help="Lines, TSV or BEIR's JSON.")
@click.option("--qrels", type=click.Path(), help="Relevance judgments, as TREC or BEIR writes them.")
@click.option("--search", metavar="FILE", help="A search body of your own, with {{query}} in a string.")
@click.option("-k", "--top", default=10, help="The results that `kept` and nDCG look at.")
@click.option("--depth", default=100, help="The results that MAP, recall, MRR and run files go down to.")
@click.option("--runs", type=click.Path(file_okay=False, path_type=Path), help="A folder for TREC run files.")
@encoding_option
@client_options
@_reporting
def retrieval(
    client: "OpenSearch",
    index: str,
    queries: str,
    qrels: str | None,
    search: str | None,
    encoding: str | None,
    top: int,
    **options: Any,
) -> "RetrievalReport":
    """Run the same queries on INDEX plain and in each routing mode, and compare."""
    from classmark.evaluation.retrieval.evaluate import evaluate_retrieval
    from classmark.files.queries import read_qrels, read_queries, read_template

    texts, judgments = read_queries(queries, encoding), read_qrels(qrels, encoding) if qrels else None
    body = read_template(search, encoding) if search else None
    return evaluate_retrieval(
        client, index, texts, judgments, search=body, k=top, progress=progress, **options
    )
