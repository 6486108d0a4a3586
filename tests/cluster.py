"""Reading and writing a test index directly, as another application would."""

from click.testing import CliRunner
from opensearchpy import helpers

from classmark.cli.main import main


def write_plainly(client, index, records, **action):
    """Index records under their ids, with no codes."""
    actions = ({"_index": index, "_id": record["id"], "_source": record, **action} for record in records)
    helpers.bulk(client, actions, refresh=True)


def read_hits(client, index):
    """Every hit by id, with its version."""
    client.indices.refresh(index=index)
    return {hit["_id"]: hit for hit in helpers.scan(client, {"version": True}, index=index)}


def read_codes(client, index):
    """Each document's stored object by id, or None."""
    return {key: hit["_source"].get("classmark") for key, hit in read_hits(client, index).items()}


def own_fields(hit):
    return {key: value for key, value in hit["_source"].items() if key != "classmark"}


def run(*arguments):
    """A `classmark` command, in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read_records(client, index):
    """The corrections on record for a concrete index, by document id."""
    name = client.indices.get_mapping(index=index)[index]["mappings"]["_meta"].get(
        "classmark_corrections", ""
    )
    body = {"query": {"term": {"set": name}}, "size": 1000}
    found = client.search(index=".classmark-corrections", body=body, params={"ignore_unavailable": "true"})
    return {hit["_source"]["id"]: hit["_source"] for hit in found["hits"]["hits"]}
