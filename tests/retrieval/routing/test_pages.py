"""Paging, totals and facets on a real cluster, under plans that miss many hits."""

import pytest

import classmark
from classmark.engine.errors import ClassmarkError
from classmark.retrieval.verdicts.options import CLASSES, SPLIT, Option
from tests.routed import SPACE, given_verdict, ranking

# Some good hits lie in other classes, and many lack the rarest word.
WORDS = {"match": {"text": "comet astronaut today"}}
FACETS = {"shelves": {"terms": {"field": "shelf.keyword"}}}
OPTIONS = [CLASSES[0], Option(reach=0.09), Option(keywords=1), Option(0, keywords=1)]


def walk(searcher, index, body, size):
    """Every page, as an application reads them: until one is short."""
    pages = []
    while not pages or len(pages[-1]["hits"]["hits"]) == size:
        page = {"from": len(pages) * size, "size": size, "_source": False}
        pages.append(searcher.search(index, body | page, mode="auto"))
    return pages


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.name)
def test_paging_shows_every_plain_hit_once_with_the_clusters_own_numbers(client, copied, option):
    body = {"query": WORDS, "aggs": FACETS}
    given_verdict(client, copied, body, option)
    pages = walk(classmark.Searcher(client, audits=False), copied, body, 60)
    plain = client.search(index=copied, body=body | {"size": 2000, "_source": False})
    shown, first = [hit for page in pages for hit in ranking(page)], ranking(pages[0])
    assert first != ranking(plain)[:60]
    assert shown == first + [hit for hit in ranking(plain) if hit not in first]
    for page in pages:
        assert (page["hits"]["total"], page["aggregations"]) == (
            plain["hits"]["total"],
            plain["aggregations"],
        )
        assert page["classmark"] == pages[0]["classmark"]


@pytest.mark.parametrize("option", [SPLIT, Option(reach=0.09)], ids=["split", "keywords"])
def test_facets_on_the_first_page_alone_hide_no_hit(client, copied, option):
    faceted = {"query": WORDS, "aggs": FACETS, "size": 60, "_source": False}
    given_verdict(client, copied, faceted, None)
    given_verdict(client, copied, faceted, option)
    searcher = classmark.Searcher(client, audits=False)
    first, plain = (
        searcher.search(copied, faceted, mode="auto"),
        client.search(index=copied, body=faceted | {"size": 2000}),
    )
    assert first["classmark"]["mode"] == "auto" and first["aggregations"] == plain["aggregations"]
    later = [hit for page in walk(searcher, copied, {"query": WORDS}, 60)[1:] for hit in ranking(page)]
    assert sorted(ranking(first) + later) == sorted(ranking(plain))


def test_a_page_past_the_result_window_gets_the_clusters_error(client, copied):
    client.indices.put_settings(index=copied, body={"max_result_window": 100})
    with pytest.raises(ClassmarkError, match="Result window is too large"):
        classmark.search(client, copied, {"query": WORDS, "from": 100})


def test_paging_shows_every_collapsed_group_once(client, copied):
    script = "if (ctx._id.length() > 3) ctx._source.pair = ctx._id.substring(0, ctx._id.length() - 1)"
    client.indices.put_mapping(index=copied, body={"properties": {"pair": {"type": "keyword"}}})
    wanted = {"query": {"match": {"text": "comet"}}, "script": script}
    client.update_by_query(index=copied, body=wanted, refresh=True)
    body = {"query": WORDS, "collapse": {"field": "pair"}}
    given_verdict(client, copied, body, Option(reach=0.09))

    def groups(responses):
        return [str(hit.get("fields", {}).get("pair")) for one in responses for hit in one["hits"]["hits"]]

    pages = walk(classmark.Searcher(client, audits=False), copied, body, 7)
    plain = client.search(index=copied, body=body | {"size": 2000})
    assert all("classmark" in page and page["hits"]["total"] == plain["hits"]["total"] for page in pages)
    assert sorted(groups(pages)) == sorted(groups([plain]))


def test_a_page_that_overlaps_the_first_continues_it(client, copied):
    given_verdict(client, copied, {"query": WORDS}, Option(reach=0.09))
    searcher = classmark.Searcher(client, audits=False)
    first, second, between = (
        ranking(searcher.search(copied, {"query": WORDS, "from": start}, mode="auto")) for start in (0, 10, 4)
    )
    assert between == (first + second)[4:14]


def test_rewritten_pages_show_every_hit_once(client, calibrated):
    def page(start):
        body = classmark.rewrite(client, calibrated, {"query": WORDS, "from": start, "size": 100})
        return ranking(client.search(index=calibrated, body=body))

    plain = ranking(client.search(index=calibrated, body={"query": WORDS, "size": 2000}))
    assert sorted(hit for start in range(0, len(plain), 100) for hit in page(start)) == sorted(plain)


@pytest.mark.parametrize(
    ("page", "is_full"),
    [
        ({"size": 10}, True),
        ({"size": 900}, False),
        ({"size": 1, "collapse": {"field": "shelf.keyword"}}, True),
        ({"size": 6, "collapse": {"field": "shelf.keyword"}}, False),
    ],
)
def test_a_first_page_is_rewritten_only_if_its_route_fills_it(client, calibrated, page, is_full):
    body = {"query": SPACE, **page}
    assert (classmark.Searcher(client, keep=0.9).rewrite(calibrated, body) != body) == is_full


@pytest.mark.parametrize("mode", ["filter", "boost"])
def test_whatever_may_start_a_cursor_runs_whole(client, calibrated, mode):
    body = {"query": WORDS, "sort": ["_score", "id.keyword"]}
    assert "classmark" not in classmark.Searcher(client, keep=0.9).search(calibrated, body, mode=mode)


def test_a_pin_holds_on_every_page_and_totals_count_its_classes(client, copied):
    classmark.pin(client, copied, "today", "food")
    searcher, body = classmark.Searcher(client), {"query": {"match": {"text": "today"}}, "size": 25}
    in_food = {"bool": {"must": body["query"], "filter": {"term": {"classmark.primary": "food"}}}}
    wanted = client.search(index=copied, body={"query": in_food, "size": 2000})
    assert [hit for page in walk(searcher, copied, body, 25) for hit in ranking(page)] == ranking(wanted)

    body |= {
        "sort": ["_score", "id.keyword"],
        "pit": {"id": client.create_pit(index=copied, keep_alive="1m")["pit_id"]},
    }
    shown, page = [], searcher.search("", body)
    while page["hits"]["hits"]:
        assert page["hits"]["total"] == wanted["hits"]["total"]
        shown += page["hits"]["hits"]
        page = searcher.search("", body | {"search_after": shown[-1]["sort"]})
    assert sorted(hit["_id"] for hit in shown) == sorted(key for _, key, _ in ranking(wanted))
