"""The one entry point: python -m benchmarks --data DIR [SUITE...]"""

from importlib import import_module
from pathlib import Path

import click

from benchmarks.harness import Bench

SUITES = (
    "classifier",
    "training",
    "unlabelled",
    "subjects",
    "review",
    "retraining",
    "kar_white",
    "profiles",
    "gateway",
    "backfill",
    "routing",
    "queries",
    "interfaces",
)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder for each collection, with train*.jsonl.xz and test.jsonl.xz.",
)
@click.option("--url", default="http://127.0.0.1:9200", envvar="CLASSMARK_URL", help="The cluster.")
@click.option(
    "--cache",
    default="build/benchmarks",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where trained models are kept between suites.",
)
@click.option("--quick", is_flag=True, help="Small samples, to check that a suite runs.")
def main(suites: tuple[str, ...], data: Path, url: str, cache: Path, quick: bool) -> None:
    """Run the SUITES, or all of them, and print Markdown tables."""
    bench = Bench(data, url, cache, quick)
    for suite in suites or SUITES:
        import_module(f"benchmarks.{suite}").run(bench)


if __name__ == "__main__":
    main()
