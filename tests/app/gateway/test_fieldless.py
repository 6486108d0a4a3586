"""The same searches, of a bare index directly and of an attached one through the gateway, answer alike."""

import base64
import json
import random
import uuid
from urllib.parse import urlencode

import pytest

import classmark
from classmark.retrieval.verdicts.options import CLASSES
from tests import corpus
from tests.cluster import write_plainly
from tests.gateway_fixtures import send
from tests.routed import fill, given_verdict, ranking, untimed

# The first are class codes and statuses, which documents hold now and then as words too.
WORDS = ["food", "money", "science", "sport", "science.space", "classified", "orbit", "butter", "7"]
NAMES = ["c", "cl", "class", "classes", "classmarks", "city", "énoncé", "題", "_own", "@tag", "Z", "$ref"]
KINDS = {
    "alias": ({"heading": {"type": "alias", "path": "title"}}, None),
    "nested": ({"parts": {"type": "nested"}, "place": {"type": "geo_point"}}, None),
    "copy_to": ({"all": {"type": "text"}, "text": {"type": "text", "copy_to": "all"}}, ["all"]),
    "wild default": ({"coords": {"type": "geo_point"}}, ["title^2", "c*"]),
    "boosted default": ({}, ["*", "title^3"]),
}
TEXTS = [
    *("{0}", "{0} {1}", "{0} AND {1}", "{0} -{1}", '"{0}"', "{0}~1", "foo*", "sci*ce", "/mon.y/", "*", "*:*"),
    *("* -{0}", "*:{0}", "*:({0} OR {1})^2", "title:{1} OR {0}", "title:*", "[food TO foof]", ">2001"),
    *("*:>=2001 AND title:{1}", "_exists_:year AND {0}", "{0} AND"),
]
FIELDS = [None, None, None, ["*"], ["*^2"], ["*", "title^3"], ["c*"], ["*y", "text"], ["*.*"], ["t*", "*^2"]]


def documents(seed):
    pick = random.Random(seed)
    return [
        {
            **{name: one[name] for name in ("id", "title", "text")},
            **{name: pick.choice(WORDS) for name in pick.sample(NAMES, 2)},
            "year": 2000 + number % 3,
            "parts": [{"note": pick.choice(WORDS)}],
        }
        for number, one in enumerate(corpus.documents(36, seed, length=12))
    ]


def make_pair(client, model, name, kind, seed):
    properties, defaults = KINDS[kind]
    body = {
        "mappings": {"properties": {"title": {"type": "text"}, **properties}},
        "settings": {"number_of_replicas": 0, **({"query.default_field": defaults} if defaults else {})},
    }
    for side in "bare", "ours":
        client.indices.create(index=name.format(side), body=body)
    write_plainly(client, name.format("bare"), documents(seed))
    fill(client, name.format("ours"), model, documents(seed))


@pytest.fixture(scope="module")
def pairs(client, model):
    """Index names in which `{0}` stands for the side. Tests must leave them as they find them."""
    stem = f"test-{uuid.uuid4().hex[:12]}"
    names = {kind: f"{stem}-{{0}}-{seed}" for seed, kind in enumerate(KINDS)}
    for seed, (kind, name) in enumerate(names.items()):
        make_pair(client, model, name, kind, seed)
    for side in "bare", "ours":
        write_plainly(client, f"{stem}-{side}-unattached", documents(9))
    yield names | {"all together": f"{stem}-{{0}}-*"}
    client.indices.delete(index=f"{stem}*")


def text(pick):
    return pick.choice(TEXTS).format(*pick.sample(WORDS, 2))


def query(pick):
    words, fields = " ".join(pick.sample(WORDS, 2)), pick.choice(FIELDS)
    options = {"fields": fields} if fields else {}
    if fields and "*" not in fields:
        options["lenient"] = True
    kind = pick.choice(["best_fields", "most_fields", "cross_fields", "phrase"])
    made = pick.choice(
        [
            {"query_string": {"query": text(pick), **options}},
            {
                "query_string": {
                    "query": text(pick),
                    "default_field": pick.choice(["*", "title"]),
                    "lenient": True,
                }
            },
            {"simple_query_string": {"query": pick.choice([words, "*", "foo* -orbit"]), **options}},
            {"multi_match": {"query": words, "type": kind, **options}},
            {"more_like_this": {"like": {"_id": "d4"}, "min_term_freq": 1, "min_doc_freq": 1}},
        ]
    )
    wrapped = {"wrapper": {"query": base64.b64encode(json.dumps(made).encode()).decode()}}
    return pick.choice(
        [made, made, made, {"bool": {"must_not": [made]}}, {"dis_max": {"queries": [made]}}, wrapped]
    )


def request(pick):
    """A target after the index's name, and a body."""
    asked, in_url = query(pick), urlencode({"q": text(pick)})
    marks = {"fields": {"*": {}}, "require_field_match": pick.random() < 0.5}
    facets = {"params": {"filters": {"filters": {"match": asked}}}}
    return pick.choice(
        [
            *[("_search?size=300", {"query": asked})] * 3,
            ("_search?size=300&classmark=off", {"query": asked}),
            (
                "_search?size=300",
                {"query": {"multi_match": {"query": pick.choice(WORDS)}}, "highlight": marks},
            ),
            ("_search?size=300", {"post_filter": asked, "aggs": facets}),
            ("_search?size=300", {"rescore": {"window_size": 300, "query": {"rescore_query": asked}}}),
            ("_search?size=300&scroll=1s", {"query": asked}),
            (f"_search?size=300&{in_url}", None),
            ("_msearch", b'{}\n%s\n{}\n{"size":0}\n' % json.dumps({"query": asked, "size": 300}).encode()),
            ("_count", {"query": asked}),
            (f"_count?{in_url}", None),
            ("_explain/d4", {"query": asked}),
            ("_validate/query", {"query": asked}),
        ]
    )


def gist(answer):
    if "responses" in answer:
        return [gist(one) for one in answer["responses"]]
    hits = answer.get("hits", {})
    found = {
        (hit["_index"].rpartition("-")[2], hit["_id"]): (
            pytest.approx(hit["_score"], rel=1e-5),
            hit.get("highlight"),
        )
        for hit in hits.get("hits", ())
    }
    facets = [one["buckets"] for one in answer.get("aggregations", {}).values()]
    return (
        [answer.get(key) for key in ("count", "matched", "valid", "status")],
        hits.get("total"),
        found,
        facets,
    )


@pytest.fixture
def both(node_url, gateway_url):
    """The answers for the bare index and for ours."""

    def ask(name, target, body=None):
        bare = send(node_url, "POST", f"/{name.format('bare')}/{target.removesuffix('&classmark=off')}", body)
        ours = send(gateway_url, "POST", f"/{name.format('ours')}/{target}", body)
        if scrolls := [one.json()["_scroll_id"] for one in (bare, ours) if b'"_scroll_id"' in one.body]:
            send(node_url, "DELETE", "/_search/scroll", {"scroll_id": scrolls})
        return bare, ours

    return ask


@pytest.mark.parametrize("kind", [*KINDS, "all together"])
def test_generated_searches_answer_as_on_a_bare_index(both, pairs, kind):
    pick = random.Random(kind)
    for _ in range(80):
        target, body = request(pick)
        bare, ours = both(pairs[kind], target, body)
        assert (ours.status, gist(ours.json())) == (bare.status, gist(bare.json())), (target, body)


@pytest.mark.parametrize(
    "text", ["*:food money", "c\\*:food", "c\\*:(food OR money) orbit", "title:(*:food)"]
)
@pytest.mark.parametrize("kind", ["nested", "copy_to"])
def test_wildcard_before_a_colon_finds_the_same_among_other_terms(both, pairs, kind, text):
    body = {"query": {"query_string": {"query": text, "lenient": True}}, "size": 300}
    bare, ours = (
        {hit["_id"] for hit in one.json()["hits"]["hits"]} for one in both(pairs[kind], "_search", body)
    )
    assert ours == bare != set()


def test_library_and_point_in_time_answer_as_on_a_bare_index(client, gateway_client, pairs):
    bare, ours = (pairs["all together"].format(side) for side in ("bare", "ours"))
    body = {"query": {"query_string": {"query": "food"}}, "size": 300}
    point = client.create_pit(index=ours, params={"keep_alive": "1m"})["pit_id"]
    answers = [
        classmark.search(client, ours, body),
        classmark.search(client, ours, {"size": 300}, params={"q": "food"}),
        client.search(index=ours, body=classmark.rewrite(client, ours, body)),
        classmark.search(client, None, body | {"pit": {"id": point}}),
        gateway_client.search(body=body | {"pit": {"id": point}}),
    ]
    client.delete_pit(body={"pit_id": [point]})
    wanted = client.search(index=bare, body=body)
    assert [gist(one) for one in answers] == [gist(wanted)] * len(answers)
    assert client.search(index=ours, body=body)["hits"]["total"] != wanted["hits"]["total"]


def test_writes_by_query_touch_the_same_documents_even_once_detached(client, gateway_client, model, index):
    name, query = f"{index}-{{0}}", {"query_string": {"query": "food"}}
    make_pair(client, model, name, "alias", 0)
    done = []
    for side, through in ("bare", client), ("ours", gateway_client):
        own, now = name.format(side), {"refresh": "true"}
        copy = {"source": {"index": [own], "query": query}, "dest": {"index": f"{own}-copy"}}
        update = {"query": query, "script": {"source": "ctx._source.year = 1999"}}
        counts = [
            through.reindex(body=copy)["total"],
            through.update_by_query(index=own, body=update, params=now)["total"],
        ]
        if side == "ours":
            classmark.detach(client, own)
        client.index(index=own, id="new", body={"ärende": "money"}, params=now)
        counts.append(
            through.transport.perform_request("POST", f"/{own}/_delete_by_query", now | {"q": "money"})[
                "total"
            ]
        )
        done.append(
            (counts, sorted(key for _, key, _ in ranking(client.search(index=own, body={"size": 300}))))
        )
    assert done[1] == done[0]
    assert min(done[0][0]) > 0


def test_our_fields_still_answer_to_their_names(gateway_client, client, pairs):
    index = pairs["alias"].format("ours")
    for options in {"query": "classmark.codes:food"}, {"query": "food", "fields": ["classmark.c*s"]}:
        body = {"query": {"query_string": options}, "aggs": {"a": {"terms": {"field": "classmark.primary"}}}}
        through, direct = (one.search(index=index, body=body) for one in (gateway_client, client))
        assert gist(through) == gist(direct)
        assert "food" in [bucket["key"] for bucket in through["aggregations"]["a"]["buckets"]]


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("_search", b'{"query": {"multi_match": {"query": "food"}},  "size": "x"}'),
        ("_count", b'{"query": {"multi_match": {"query": "food", "query": "orbit"}}}'),
        ("_search", b'{"query": {"query_string": {"query": "a", "fields": ["*"], "default_field": "*"}}}'),
        ("_search", b'{"query": {"query_string": {"query": "*:(food"}}}'),
        ("_delete_by_query", b'{"query": {"multi_match": {"query": "food",  "colour": 1}}}'),
        ("_msearch", b'{}\n{"query": {"query_string": {"query": "*:food AND"}}}\n'),
    ],
    ids=range(6),
)
def test_malformed_request_gets_the_clusters_own_error(node_url, gateway_url, pairs, target, body):
    path = f"/{pairs['alias'].format('ours')}/{target}"
    through, direct = (send(url, "POST", path, body) for url in (gateway_url, node_url))
    assert b'"error"' in direct.body
    assert (through.status, untimed(through.json())) == (direct.status, untimed(direct.json()))


@pytest.mark.parametrize("mode", ["filter", "boost", "shadow"])
def test_routed_search_that_names_no_field_skips_class_codes(gateway_client, client, copied, mode):
    words = {"query": "orbit planet science.space"}
    named = words | {"fields": ["id*", "title*", "text*", "labels*", "shelf*"]}
    body, plain = ({"query": {"simple_query_string": options}} for options in (words, named))
    given_verdict(client, copied, body, CLASSES[0])
    routed = gateway_client.search(index=copied, body=body, params={"classmark": mode})
    assert ranking(routed) == ranking(
        gateway_client.search(index=copied, body=plain, params={"classmark": mode})
    )
    assert mode == "boost" or ranking(routed) == ranking(client.search(index=copied, body=plain))
    assert routed["classmark"]["classes"][0] == "science.space"
