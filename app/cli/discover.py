"""`classmark discover`: classes from documents alone."""

import shlex
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classmark.cli.connection import access_options
from classmark.cli.options import (
    check_output,
    data_options,
    json_option,
    origin_of,
    print_json,
    print_line,
    progress,
)
from classmark.cli.train import TEACHER_HELPS, describe_model, named_fields, remembered_fields, teacher_option
from classmark.files.fields import Fields

if TYPE_CHECKING:
    from classmark.mappings.cluster.access import Access
    from classmark.model.unlabelled.discovery import Discovery

_FEW_CLASSES = 15  # with more, each shows one example


def _print_classes(found: "Discovery") -> None:
    for it in found.classes:
        print_line(f"{it.name} ({it.size:,} documents): {', '.join(it.keywords)}")
        for example in it.examples[: None if len(found.classes) <= _FEW_CLASSES else 1]:
            print_line(f"    {example}")
    click.echo()


@click.command()
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The model file.")
@click.option("--classes", type=int, help="How many to find.  [default: as many as the documents show]")
@click.option("--index", metavar="INDEX", help="Read this index's documents, in place of DATA.")
@teacher_option
@data_options
@json_option
@access_options
def discover(
    data: tuple[str, ...],
    fields: Fields,
    out: Path,
    classes: int | None,
    index: str | None,
    teacher: str | None,
    as_json: bool,
    access: "Access",
) -> None:
    """Find classes in unlabelled DATA, name them, and train a model of them."""
    from classmark.files.discovered import classes_path, save_discovery
    from classmark.files.records import read_records
    from classmark.ingest.sampling import sample_index
    from classmark.mappings.binding.attach import fields_to_read
    from classmark.mappings.binding.fields import Named
    from classmark.mappings.cluster.connection import connect
    from classmark.model.model import Model
    from classmark.model.unlabelled.discovery import discover_classes
    from classmark.model.unlabelled.limits import SAMPLED
    from classmark.model.unlabelled.sample import Document
    from classmark.teacher.choice import teacher_for

    if data and index:
        raise click.UsageError("Give only one of DATA and --index.")
    for path in (out, classes_path(out)):
        check_output(path, "--out")
    started, chosen = time.monotonic(), teacher_for(teacher) if teacher else None
    pairs: Iterable[tuple[str, str]]
    with ExitStack() as stack:
        if index:
            client = stack.enter_context(connect(access))
            read = fields_to_read(client, index, Named(*named_fields(fields), None))
            pairs, share = sample_index(client, index, read, SAMPLED)
        else:
            read, share = remembered_fields(fields, None), 1.0
            pairs = ((it.text, it.title) for it in read_records(data, fields))
        documents = (Document.of(*pair) for pair in progress(pairs, "Reading"))
        found = discover_classes(documents, classes, chosen, progress, share)
    provenance = found.model.provenance
    model = Model(found.model.classifier, title_field=read.title, text_field=read.text, provenance=provenance)
    table = save_discovery(replace(found, model=model), out)
    if as_json:
        listed = [{key: value for key, value in vars(it).items() if key != "members"} for it in found.classes]
        about = {"model": model.id, "documents": found.documents, "taxonomy": str(table), **origin_of(model)}
        print_json({**about, "classes": listed})
        return
    _print_classes(found)
    describe_model(model, None, out, time.monotonic() - started)
    source = shlex.join(["--index", index] if index else data if len(data) == 1 else ["DATA"])
    print_line(f"To rename, merge or drop classes, edit the names and rows of {table}, and run:")
    print_line(f"  classmark train {source} {shlex.join(['--taxonomy', str(table), '--out', str(out)])}")
    if not teacher:
        click.echo(TEACHER_HELPS, err=True)
