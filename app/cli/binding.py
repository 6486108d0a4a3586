"""`attach`, `detach` and `status`: an index and its model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from classmark.cli.connection import client_options
from classmark.cli.options import json_option, print_json

if TYPE_CHECKING:
    from opensearchpy import OpenSearch

    from classmark.mappings.binding.rebinding import Rebound
    from classmark.mappings.binding.shapes import ShapeStatus
    from classmark.mappings.binding.status import IndexStatus

_WORDS = {"short": "1 to 4", "medium": "5 to 24", "long": "25 up"}

template_option = click.option("--template", is_flag=True, help="INDEX is the name of an index template.")


@click.command()
@click.argument("index")
@click.option("--model", "model_path", type=click.Path(path_type=Path), help="A model file from `train`.")
@click.option("--previous", is_flag=True, help="Roll back to the model that was attached before this one.")
@click.option("--title-field", metavar="NAME", help="Field that holds the title.  [default: the model's]")
@click.option(
    "--text-field", metavar="NAME", multiple=True, help="Field of text; repeatable.  [default: the model's]"
)
@click.option("--label-field", metavar="NAME", help="Field whose labels win over the prediction.")
@click.option(
    "--sort/--no-sort",
    default=None,
    help="Sort new indices by class.  [default: those that we create, not those of your templates]",
)
@template_option
@json_option
@client_options
def attach(
    client: "OpenSearch",
    index: str,
    model_path: Path | None,
    previous: bool,
    title_field: str | None,
    text_field: tuple[str, ...],
    label_field: str | None,
    sort: bool | None,
    template: bool,
    as_json: bool,
) -> None:
    """Classify what is written to INDEX with a model.

    INDEX is an index, which is created if need be, or an alias, a data stream or a pattern like 'logs-*'.
    The last three include their future indices. Fields not named stay as they were.
    """
    from classmark.mappings.binding import attach as attaching

    if previous == bool(model_path):
        raise click.UsageError("Give either --model MODEL or --previous.")
    if model_path:
        rebound = attaching.attach(
            client,
            index,
            model_path,
            title_field=title_field,
            text_field=text_field,
            label_field=label_field,
            template=template,
            sort=sort,
        )
    else:
        rebound = attaching.roll_back(client, index, template=template)
    print_json(rebound) if as_json else click.echo("\n".join(_attached_lines(rebound)))


def _attached_lines(rebound: "Rebound") -> Iterator[str]:
    for name in rebound.indices:
        if name in rebound.created:
            yield f"Created {name} and attached the model."
        else:
            yield f"Attached {name}. To classify the documents it holds: classmark backfill {name}"
        yield from _details(rebound, name)
    for name in rebound.templates:
        yield f"Future indices get the model from the template {name}."
        yield from _details(rebound, name)


def _details(rebound: "Rebound", name: str) -> Iterator[str]:
    if fields := rebound.fields.get(name):
        title = f"the title from {fields.title}, " if fields.title else ""
        labels = f", labels from {fields.label}" if fields.label else ""
        yield f"  It reads {title}the text from {' + '.join(fields.text)}{labels}."
    yield from (f"  {note}" for note in rebound.notes.get(name, ()))
    if name in rebound.unsorted:
        yield f"  It is not sorted by class ({rebound.unsorted[name]}). Routing works, but gains less."


@click.command()
@click.argument("index")
@template_option
@json_option
@client_options
def detach(client: "OpenSearch", index: str, template: bool, as_json: bool) -> None:
    """Stop classifying and routing INDEX. Its documents keep their codes."""
    from classmark.mappings.binding.attach import detach

    rebound = detach(client, index, template=template)
    names = ", ".join([*rebound.indices, *(f"the template {name}" for name in rebound.templates)])
    print_json(rebound) if as_json else click.echo(
        f"Detached {names}." if names else f"{index} has no model."
    )


@click.command()
@click.argument("index")
@json_option
@client_options
def status(client: "OpenSearch", index: str, as_json: bool) -> None:
    """Show the model of INDEX, and how many documents have current, stale or no codes."""
    from classmark.mappings.binding.status import status

    report = status(client, index)
    if as_json:
        print_json(report)
        return
    for one in report.indices:
        click.echo("\n".join(_status_lines(one)))
    if not report.indices:
        click.echo(f"No index matches {index} yet.")


def _status_lines(status: "IndexStatus") -> Iterator[str]:
    layout = "sorted by class" if status.sorted else "not sorted by class"
    yield f"{status.index}: {status.documents:,} documents, {layout}"
    if not status.fields:
        yield f"  No model. Attach one: classmark attach {status.index} --model MODEL"
        return
    yield f"  model     {status.model}" + (
        f" (before: {status.previous_model})" if status.previous_model else ""
    )
    yield f"  reads     {', '.join(status.fields.title_and_text)}"
    if status.fields.label:
        yield f"  labels    {status.fields.label}"
    yield f"  routing   {f'calibrated, mode {status.mode}' if status.calibrated else 'not calibrated'}"
    yield f"  coverage  {status.coverage:.1%}: {status.current:,} current, {status.missing:,} with no codes"
    is_sampled = 0 < status.checked < status.current + status.changed
    sampled = f" (estimated from {status.checked:,})" if is_sampled else ""
    yield f"  stale     {status.other_model:,} of another model, {status.changed:,} changed since{sampled}"
    if status.statuses:
        yield "  status    " + ", ".join(f"{count:,} {name}" for name, count in status.statuses.items())
    if status.problem:
        yield f"  {status.problem}"
    elif status.stale or status.missing:
        yield f"  To bring them up to date: classmark backfill {status.index}"
    yield from shape_lines(status.shapes)


def shape_lines(shapes: Sequence["ShapeStatus"]) -> Iterator[str]:
    if shapes:
        heading = f"{'state':20}{'top 10 kept':>12}{'searched':>10}{'speed':>7}"
        yield f"  {'shape':14}{'words':9}{heading}  what it is"
    for one in shapes:
        state = "counted apart" if one.plan == "split" else f"routed by {one.plan}" if one.plan else one.state
        kept, share = ("-" if figure is None else f"{figure:.1%}" for figure in (one.kept, one.share))
        speed = "-" if one.speed is None else f"{one.speed:.1f}x"
        yield f"  {one.id:14}{_WORDS[one.length]:9}{state:20}{kept:>12}{share:>10}{speed:>7}  {one.outline}"
    if any(one.state != "routed" for one in shapes):
        yield "  A shape that is not routed shows what routing would keep and save."
