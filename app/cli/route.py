"""`route`: what queries are about."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.cli.connection import client_options
from classmark.cli.options import encoding_option, print_line

if TYPE_CHECKING:
    from opensearchpy import OpenSearch


@click.command()
@click.argument("index")
@click.argument("asked", metavar="[QUERY]...", nargs=-1)
@click.option("--queries", type=click.Path(path_type=Path), help="A file of queries, one a line.")
@click.option(
    "--top", type=click.IntRange(1, 1000), default=5, metavar="K", help="Classes to give for each query."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each query.")
@encoding_option
@client_options
def route(
    client: "OpenSearch",
    index: str,
    asked: tuple[str, ...],
    queries: Path | None,
    top: int,
    as_json: bool,
    encoding: str | None,
) -> None:
    """Tell the likeliest classes of each QUERY in the calibrated INDEX, without searching it."""
    import json

    from classmark.files.queries import read_query_log
    from classmark.retrieval.searcher import Searcher

    if not asked and queries is None:
        raise click.UsageError("Give a QUERY, in quotes if it has several words, or --queries FILE.")
    searcher = Searcher(client)
    for query in (*asked, *(read_query_log(queries, encoding) if queries else ())):
        answer = searcher.route(index, query, top=top)
        if as_json:
            click.echo(json.dumps(answer))
            continue
        print_line(query)
        for line in [_line(one) for one in answer["classes"]] or [
            "  Its words are all too common, or were not in the index when it was calibrated."
        ]:
            print_line(line)
        if "parent" in answer:
            print_line(f"{_line(answer['parent'])}, as a whole")


def _line(found: dict[str, Any]) -> str:
    from classmark.engine.taxonomy import Taxonomy

    titled = Taxonomy((), names={found["code"]: found["name"]}).titled(found["code"])
    return f"  {found['probability']:6.1%}  {titled}"
