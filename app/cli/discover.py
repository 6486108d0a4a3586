"""`classmark discover`: classes from documents alone."""

import re
import shlex
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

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
from classmark.cli.train import (
    advise_teacher,
    describe_model,
    named_fields,
    print_classes,
    remembered_fields,
    teacher_option,
)
from classmark.files.fields import Fields

if TYPE_CHECKING:
    from classmark.mappings.cluster.access import Access

# The options that say where the documents are and how to read them, but for secrets.
_REPEATED = {"index", "title_field", "text_field", "encoding", "url", "user", "client_cert", "client_key"}
_REPEATED |= {"aws_region", "aws_service", "ca_cert", "insecure"}
_MOST_REPEATED = 3  # files


def _source(data: tuple[str, ...]) -> list[str]:
    """The arguments with which `train` reads the same documents."""
    context, arguments = click.get_current_context(), list(data if len(data) <= _MOST_REPEATED else ["DATA"])
    for name, given in context.params.items():
        if name in _REPEATED and context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            for value in given if isinstance(given, tuple) else (given,):
                shown = re.sub(r"(^|//)[^/]*@", r"\1", value) if name == "url" else str(value)
                arguments += [f"--{name.replace('_', '-')}", *([] if value is True else [shown])]
    return arguments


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
    from classmark.model.unlabelled.sample import Excerpt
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
        documents = (Excerpt.of(*pair) for pair in progress(pairs, "Reading"))
        found = discover_classes(documents, classes, chosen, progress, share)
    model = Model(found.model.classifier, title_field=read.title, text_field=read.text)
    table = save_discovery(replace(found, model=model), out, lambda it: print_line(it, err=True))
    if as_json:
        listed = [{key: value for key, value in vars(it).items() if key != "members"} for it in found.classes]
        about = {"model": model.id, "documents": found.documents, "taxonomy": str(table), **origin_of(model)}
        print_json({**about, "classes": listed})
        return
    print_classes([(it.name, it.size, it.keywords, it.examples) for it in found.classes])
    describe_model(model, None, out, time.monotonic() - started)
    print_line(f"To rename, merge or drop classes, edit the names and rows of {table}, and run:")
    print_line(
        f"  classmark train {shlex.join([*_source(data), '--taxonomy', str(table), '--out', str(out)])}"
    )
    if not teacher:
        advise_teacher()
