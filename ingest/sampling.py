"""An index's documents, or a fair sample of them, for learning without labels."""

from collections.abc import Iterator

from opensearchpy import OpenSearch

from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.cluster.paging import all_hits
from classmark.mappings.document.sources import SourceFields

_MARGIN = 2  # times as many as wanted, since some are copies or empty


def sample_index(
    client: OpenSearch, index: str, fields: SourceFields, wanted: int
) -> tuple[Iterator[tuple[str, str]], float]:
    """(text, title) pairs, and the share of the index that they are."""
    with cluster_errors(client):
        share = min(1.0, _MARGIN * wanted / max(client.count(index=index)["count"], 1))
    drawn = {"function_score": {"random_score": {"seed": 0, "field": "_seq_no"}, "min_score": 1 - share}}
    body = {"query": drawn if share < 1 else {"match_all": {}}, "_source": fields.title_and_text}

    def pairs() -> Iterator[tuple[str, str]]:
        with cluster_errors(client):
            for hit in all_hits(client, index, body):
                source = [hit.get("_source", {})]
                yield fields.texts(source)[0], fields.titles(source)[0]

    return pairs(), share
