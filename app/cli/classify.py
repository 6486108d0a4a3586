"""`classify` and `match`, which print a JSON line for each record."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classmark.cli.options import data_options, expecting, model_option, progress
from classmark.files.fields import Fields

if TYPE_CHECKING:
    from classmark.files.records import Documents, Record

_BATCH = 1024  # each record may meet thousands of profiles


def print_lines(
    records: Iterable["Record"],
    rule_paths: tuple[str, ...],
    answer: Callable[["Documents"], Iterable[bytes]],
) -> None:
    """`answer` gives a JSON object for each document, and the record's id is put first in it."""
    from msgspec.json import encode

    from classmark.files.records import batches, documents_of

    unseen, count = set(rule_paths), 0
    for batch in batches(records if sys.stdout.isatty() else progress(records, "Records"), _BATCH):
        documents = documents_of(batch, rule_paths)
        unseen, count = {path for path in unseen if not any(documents.fields[path])}, count + len(batch)
        pairs = zip(batch, answer(documents), strict=True)
        click.echo(b"\n".join([b'{"id":%b,%b' % (encode(record.id), it[1:]) for record, it in pairs]))
    if not count:
        click.echo("There were no records to read.", err=True)
    elif unseen:
        click.echo(f"The rules name fields that no record has: {', '.join(sorted(unseen))}.", err=True)


@click.command()
@model_option
@click.option("--top", type=click.IntRange(1), metavar="K", help='Add the K likeliest classes, as "ranked".')
@data_options
def classify(data: tuple[str, ...], fields: Fields, model_path: Path, top: int | None) -> None:
    """Print a JSON line for each record of DATA: its id, what would be stored, and its codes' names."""
    from classmark.files.records import read_records
    from classmark.mappings.document.stored import encode_stored, predict, with_names
    from classmark.model.model import Model

    model = Model.load(model_path)
    fields = expecting(fields, (model.title_field, model.text_fields))
    print_lines(
        read_records(data, fields),
        model.fields,
        lambda it: map(encode_stored, with_names(predict(model, *it, top), model.taxonomy)),
    )
    if not model.confidence_is_measured:
        click.echo(model.notes[-1], err=True)


@click.command()
@click.option("--rules", "rules_path", type=click.Path(), help="A rule file.")
@click.option(
    "--model",
    "model_path",
    type=click.Path(path_type=Path),
    help="A model file: its learned classes and, without --rules, its compiled rules.",
)
@data_options
def match(data: tuple[str, ...], fields: Fields, rules_path: str | None, model_path: Path | None) -> None:
    """Print a JSON line for each record of DATA: its id, and the topics that it meets."""
    if not (rules_path or model_path):
        raise click.UsageError("Give --rules FILE, or a --model that was trained with rules.")
    from msgspec.json import encode

    from classmark.files.records import read_records
    from classmark.files.rules import read_rules
    from classmark.model.model import Model

    model = Model.load(model_path) if model_path else None
    records = read_records(
        data, expecting(fields, (model.title_field, model.text_fields)) if model else fields
    )
    if rules_path:
        model = Model(model.classifier if model else None, read_rules(rules_path, fields.encoding))
    assert model
    print_lines(records, model.fields, lambda it: (encode({"topics": met}) for met in model.match(*it)))
