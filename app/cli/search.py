"""`calibrate`, `pin` and `search`: routing, from a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.cli.binding import shape_lines
from classmark.cli.connection import client_options
from classmark.cli.options import encoding_option, json_option, print_json, print_line, progress

if TYPE_CHECKING:
    from opensearchpy import OpenSearch

    from classmark.engine.taxonomy import Taxonomy
    from classmark.mappings.binding.binding import Binding
    from classmark.retrieval.calibration.calibrate import Calibration
    from classmark.retrieval.routing.explanation import RouteExplanation

MODE = click.Choice(["auto", "filter", "boost", "shadow", "off"])

_CLASSES_SHOWN = 8
_FACETS_SHOWN = 20
_HEADING = 100  # characters


def _attached(client: "OpenSearch", index: str) -> tuple[dict[str, "Binding"], "Taxonomy"]:
    from classmark.mappings.binding.binding import read_bindings
    from classmark.mappings.document.names import stored_taxonomy

    bindings = read_bindings(client, index)
    return bindings, stored_taxonomy(client, (it.model for it in bindings.values()))


@click.command()
@click.argument("index")
@click.option("--queries", type=click.Path(path_type=Path), help="A log of real queries, one a line.")
@click.option(
    "--search",
    "searches",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A search body of your own with {{query}} in a string, to prove ahead of traffic. Repeatable.",
)
@click.option("--keep", default=0.95, help="Share of the plain top 10 that routed searches keep.")
@click.option("--route-facets", is_flag=True, help="Let facets count only the route, which is quicker.")
@click.option("--mode", type=MODE, default="auto", help="For searches that do not name one.")
@encoding_option
@json_option
@client_options
def calibrate(
    client: "OpenSearch",
    index: str,
    queries: Path | None,
    searches: tuple[Path, ...],
    keep: float,
    route_facets: bool,
    mode: str,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Measure what routing keeps and saves on INDEX, and route its searches where that pays."""
    from classmark.files.queries import read_queries, read_template
    from classmark.retrieval.calibration.calibrate import calibrate

    log = read_queries(queries, encoding).values() if queries else None
    bodies = [read_template(path, encoding) for path in searches]
    reports = calibrate(
        client, index, log, searches=bodies, keep=keep, route_facets=route_facets, mode=mode, track=progress
    )
    if as_json:
        print_json({"pays": any(report.pays for report in reports), "indices": reports})
        return
    for report in reports:
        click.echo("\n".join(_calibration_lines(report)))


@click.command()
@click.argument("index")
@click.argument("query", required=False)
@click.argument("codes", nargs=-1)
@click.option("--remove", is_flag=True, help="Remove the pin of QUERY.")
@json_option
@client_options
def pin(
    client: "OpenSearch", index: str, query: str | None, codes: tuple[str, ...], remove: bool, as_json: bool
) -> None:
    """Send searches for QUERY to the classes CODES, or names. With no QUERY, list the pins of INDEX."""
    from classmark.retrieval.routing.pins import pin, read_pins

    if (query is None and remove) or (query is not None and remove == bool(codes)):
        raise click.UsageError("Give QUERY with one or more CODES, or QUERY with --remove.")
    _, named = _attached(client, index)
    if query is not None:
        pin(client, index, query, [code for it in codes for code in named.find(it)])
    found = read_pins(client, index)
    if as_json:
        print_json(found)
        return
    for name, pins in found.items():
        click.echo(f"{name}: {len(pins):,} pinned")
        for text, those in pins.items():
            print_line(f"  {text} -> {', '.join(map(named.titled, those))}")


def _calibration_lines(report: "Calibration") -> Iterator[str]:
    yield f"{report.index}: {report.documents:,} documents, {report.classified:,} with a class"
    yield from shape_lines(report.shapes)
    for number, reason in report.never_routed.items():
        yield f"  Searches like --search number {number} always run whole, because {reason}."
    if not report.pays:
        yield f"  Routing does not pay, so searches run whole. {report.reason}"
        return
    facets = "Facets describe the route." if report.route_facets else "Totals and facets stay exact."
    if report.mode == "auto":
        yield f"  Routing pays. The mode is auto, so only the shapes that gain are routed. {facets}"
    elif report.mode == "filter":
        yield f"  Routes keep the target. The mode is filter, which takes them even if slower. {facets}"
    else:
        yield f"  Routes keep the target. The mode is {report.mode}; the states show what auto would do."
    if not report.sorted:
        yield f"  It is not sorted by class, which costs speed. Run: classmark reorganize {report.index}"


@click.command()
@click.argument("index")
@click.argument("query", default="")
@click.option("--mode", type=MODE, help="Instead of the index's own mode.")
@click.option(
    "--class", "code", metavar="CODE|NAME", help="Only documents with this class, ancestor or topic."
)
@click.option("--size", type=click.IntRange(0, 10_000), default=10, help="Hits to show.")
@click.option("--facets", is_flag=True, help="Count the hits by code.")
@click.option("--explain", is_flag=True, help="Show how the route came about, keyword by keyword.")
@json_option
@client_options
def search(
    client: "OpenSearch",
    index: str,
    query: str,
    mode: str | None,
    code: str | None,
    size: int,
    facets: bool,
    explain: bool,
    as_json: bool,
) -> None:
    """Search INDEX for the words of QUERY, or with no QUERY browse it."""
    from classmark.retrieval.searcher import Searcher

    searcher = Searcher(client)
    bindings, named = _attached(client, index)
    codes = named.find(code) if code else [code]
    if len(codes) > 1:
        raise click.UsageError(f"--class fits several classes. Give one of: {', '.join(map(str, codes))}")
    body = searcher.body(index, query, codes[0], size, _FACETS_SHOWN if facets else 0)
    response = searcher.search(index, body, mode=mode)
    if code and named.classes and codes[0] not in named.known and not response["hits"]["hits"]:
        click.echo("The model has no such class. List its classes with `classmark inspect`.", err=True)
    explanation = searcher.explain(index, query, mode=mode, body=body) if explain else None
    if as_json:
        more = {"route": explanation, "names": named.names_of(_codes_in(response, explanation))}
        print_json(response | {key: value for key, value in more.items() if value})
        return
    lines = [*_route_lines(explanation, "classmark" in response, named)] if explanation else []
    for line in [*lines, *_result_lines(response, bindings, named)]:
        print_line(line)


def _some(codes: Sequence[str], named: "Taxonomy", unlisted: int = 0) -> str:
    more = len(codes) + unlisted - _CLASSES_SHOWN
    return ", ".join(map(named.name, codes[:_CLASSES_SHOWN])) + (f" and {more:,} more" if more > 0 else "")


def _facets(response: dict[str, Any]) -> dict[str, int]:
    buckets = response.get("aggregations", {}).get("codes", {}).get("buckets", ())
    return {bucket["key"]: bucket["doc_count"] for bucket in buckets}


def _codes_in(response: dict[str, Any], explanation: "RouteExplanation | None") -> Iterator[str | None]:
    from classmark.mappings.document.stored import read_stored

    for stored in filter(None, (read_stored(hit.get("_source", {})) for hit in response["hits"]["hits"])):
        yield from stored.codes
    yield from (*_facets(response), *response.get("classmark", {}).get("classes", ()))
    if explanation:
        yield from dict(explanation.posterior)
        yield from (code for step in explanation.steps for code in (step.supports, step.direction))


def _result_lines(
    response: dict[str, Any], bindings: dict[str, "Binding"], named: "Taxonomy"
) -> Iterator[str]:
    total = response["hits"]["total"]
    found = (
        f"{'At least ' if total['relation'] == 'gte' else ''}{total['value']:,} hits in {response['took']} ms"
    )
    if route := response.get("classmark"):
        verb = {"boost": "favouring", "shadow": "and routing would search"}.get(route["mode"], "searching")
        classes = _some(route["classes"], named, route.get("more_classes", 0))
        by = f" by {route['keywords']} keywords" if "keywords" in route else ""
        part = f"{route['share']:.1%} of the index{by}: {classes}" if classes else f"the whole index{by}"
        yield f"{found}, {verb} {part}"
        if "kept" in route:
            yield f"It would keep {route['kept']:.0%} of the top hits."
    else:
        yield f"{found}, searching the whole index"
    hits = response["hits"]["hits"]
    objects = (hit.get("_source", {}).get("classmark") for hit in hits)
    primaries = [named.titled(str((isinstance(it, dict) and it.get("primary")) or "-")) for it in objects]
    width = max([18, *map(len, primaries)])
    for hit, primary in zip(hits, primaries, strict=True):
        source, binding = hit.get("_source", {}), bindings.get(hit["_index"])
        heading = binding and (binding.fields.titles([source])[0] or binding.fields.texts([source])[0])
        shown = " ".join((heading or "").split())[:_HEADING]
        yield f"{hit['_score']:8.2f}  {primary:{width}} {hit['_id']:14} {shown}"
    if facets := _facets(response):
        yield ""
        yield from (f"{count:10,}  {named.titled(code)}" for code, count in facets.items())


def _route_lines(explanation: "RouteExplanation", is_routed: bool, named: "Taxonomy") -> Iterator[str]:
    supported = [named.name(step.supports or "(unknown)") for step in explanation.steps]
    width = max([20, *map(len, supported)])
    if explanation.steps:
        yield f"{'keyword':22}{'documents':>10}  {'supports':{width}}{'magnitude':>10}  direction"
    for step, supports in zip(explanation.steps, supported, strict=True):
        distance = f"{step.magnitude:10.3f}  {named.titled(step.direction)}"
        yield f"{step.keyword:22}{step.documents:10,}  {supports:{width}}{distance}"
    if likeliest := explanation.posterior[:5]:
        yield "Likeliest: " + ", ".join(f"{named.titled(code)} {share:.1%}" for code, share in likeliest)
    if explanation.pinned:
        yield f"An editor pinned this query to {_some(explanation.classes, named)}."
    if explanation.reason:
        yield f"It runs whole because {explanation.reason}."
    elif not is_routed:
        yield "It ran again whole, because its route held too few hits."
    yield ""
