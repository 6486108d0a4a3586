"""Arguments and options that several commands share, and their output."""

import functools
import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from classmark.engine.errors import ClassmarkError
from classmark.files.fields import ExpectedFields, Fields

if TYPE_CHECKING:
    from classmark.model.model import Model

Command = Callable[..., None]
Item = TypeVar("Item")

json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
model_option = click.option(
    "--model", "model_path", required=True, type=click.Path(path_type=Path), help="A model file from `train`."
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="Of files not in UTF-8 and with no byte-order mark, such as cp1252."
)

_RARELY = 100_000  # new objects between collections, which by default take a quarter of reading records
_INPUT_OPTIONS = ("rules", "taxonomy", "queries", "qrels")
_FIELD_OPTIONS = (
    click.option("--title-field", metavar="NAME", default="title", help="Field that holds the title."),
    click.option(
        "--text-field",
        metavar="NAME",
        default=["text"],
        multiple=True,
        help="Field that holds the text. May be repeated.",
    ),
    click.option("--label-field", metavar="NAME", help="Field of the labels.  [default: labels or label]"),
    click.option("--id-field", metavar="NAME", default="id", help="Field that holds the id."),
    click.option(
        "--label-separator",
        metavar="TEXT",
        help="What parts several labels in a cell, or `none`.  [default: as the labels show]",
    ),
    encoding_option,
)


def decorated(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    return functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def data_options(command: Command) -> Command:
    """Add DATA and the options that describe it. The command receives `data` and `fields`."""

    @functools.wraps(command)
    def with_fields(**options: Any) -> None:
        names = {role: options.pop(f"{role}_field") for role in ("title", "label", "id")}
        form = {name: options.pop(name) for name in ("label_separator", "encoding")}
        text, *more = options.pop("text_field")
        gc.set_threshold(_RARELY)
        command(fields=Fields(text=text, more_text=tuple(more), **names, **form), **options)

    data = click.argument("data", nargs=-1, type=click.Path(allow_dash=True))
    return decorated(with_fields, (data, *_FIELD_OPTIONS))


def is_named(role: str) -> bool:
    """Whether the command names the "title" or "text" field, if only as the default."""
    return click.get_current_context().get_parameter_source(f"{role}_field") != ParameterSource.DEFAULT


def expecting(fields: Fields, *likely: tuple[str | None, Sequence[str]]) -> Fields:
    """Where the command names no title or text, look first in the `likely` title and text fields."""
    titles = () if is_named("title") else tuple(title for title, _ in likely if title)
    texts = () if is_named("text") else tuple(tuple(text) for _, text in likely)
    return ExpectedFields(**vars(fields), titles=titles, texts=texts)


def check_output(out: Path, option: str) -> None:
    """Refuse, before any work, a file that has no folder or that the command also reads."""
    if not os.path.isdir(out.parent):  # noqa: PTH112 (Path.is_dir can raise)
        raise ClassmarkError(f"There is no folder {out.parent} to write {option} in. Make it first.")
    given = click.get_current_context().params
    inputs = (*given.get("data", ()), *given.get("model_paths", ()), *map(given.get, _INPUT_OPTIONS))
    for path in filter(None, inputs) if out.exists() else ():
        if any(Path(it).exists() and out.samefile(it) for it in (path, path.rpartition("#")[0])):
            raise ClassmarkError(f"{out} is one of the files to read. Give {option} another name.")


def print_json(report: object) -> None:
    """Write dataclasses, mappings and lists to standard output as indented JSON."""
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(report)))


def origin_of(model: "Model") -> dict[str, object]:
    """What a JSON report says of where a model's labels came from."""
    return {"provenance": model.provenance, "confidence_is_measured": model.confidence_is_measured}


def print_line(line: str, *, err: bool = False) -> None:
    """Write a line that holds users' text, which must not act as terminal codes."""
    click.echo("".join(it if it.isprintable() else " " for it in line), err=err)


def progress(items: Iterable[Item], description: str) -> Iterator[Item]:
    """Yield the items, counting them on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description} {task.completed:,.0f}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        yield from display.track(items, description=description)
