"""The transport actions that a REST request sets off, which are what roles grant."""

import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

READ, WRITE, ADMIN = "indices:data/read", "indices:data/write", "indices:admin"
SEARCH, GET, SCROLL = f"{READ}/search", f"{READ}/get", f"{READ}/scroll"
BULK, MGET, MSEARCH, REINDEX = f"{WRITE}/bulk", f"{READ}/mget", f"{READ}/msearch", f"{WRITE}/reindex"
UPDATE, RESIZE, AUTO_CREATE = f"{WRITE}/update", f"{ADMIN}/resize", f"{ADMIN}/auto_create"
_ISM = "cluster:admin/opendistro/ism/managedindex"
_MANAGED = f"{ADMIN}/opensearch/ism/managedindex"
_SHARD = f"{BULK} {BULK}[s]"
_VERBS = {"GET": "get", "HEAD": "get", "PUT": "put", "POST": "put", "DELETE": "delete"}
_ANY = "GET POST"

# Methods, path, actions. In a path, I is the indices and X any other name; {} is the method's verb.
_ROUTES = [
    ("GET HEAD", "", "cluster:monitor/main"),
    ("GET", "/_cluster/health(/X)?", "cluster:monitor/health"),
    ("GET", "/_cluster/(state(/X){0,2}|settings)", "cluster:monitor/state"),
    ("GET", "/_nodes(/X)*", "cluster:monitor/nodes/info"),
    ("GET", "/_tasks/X", "cluster:monitor/task/get"),
    ("GET PUT POST DELETE", "/_scripts/X", "cluster:admin/script/{}"),
    ("GET PUT DELETE", "/_ingest/pipeline(/X)?", "cluster:admin/ingest/pipeline/{}"),
    ("POST", "/_index_template/_simulate_index/X", f"{ADMIN}/index_template/simulate_index"),
    ("POST", "/_index_template/_simulate(/X)?", f"{ADMIN}/index_template/simulate"),
    ("GET HEAD PUT POST DELETE", "/_index_template(/X)?", f"{ADMIN}/index_template/{{}}"),
    ("GET HEAD PUT POST DELETE", "/_template(/X)?", f"{ADMIN}/template/{{}}"),
    ("GET HEAD PUT POST DELETE", "/_component_template(/X)?", "cluster:admin/component_template/{}"),
    ("POST", "/_ingest/pipeline/_simulate", "cluster:admin/ingest/pipeline/simulate"),
    ("GET", "/_plugins/_ism/explain/I", f"{_ISM}/explain {_MANAGED}"),
    ("POST", "/_plugins/_ism/add/I", f"{_ISM}/add {_MANAGED}"),
    ("POST", "/_plugins/_ism/remove/I", f"{_ISM}/remove {_MANAGED}"),
    ("POST", "/_plugins/_ism/change_policy/I", f"{_ISM}/change {_MANAGED}"),
    ("GET", "/I/_ilm/explain", f"{ADMIN}/ilm/explain"),
    ("POST", "/I/_ilm/remove", f"{ADMIN}/ilm/remove_policy"),
    (_ANY, "/_search/scroll(/X)?", SCROLL),
    ("DELETE", "/_search/scroll(/X)?", f"{SCROLL}/clear"),
    (_ANY, "(/I)?/_(search|count)", SEARCH),
    (_ANY, "(/I)?/_msearch", MSEARCH),
    (_ANY, "(/I)?/_mget", MGET),
    (_ANY, "(/I)?/_field_caps", f"{READ}/field_caps {READ}/field_caps[index]"),
    (_ANY, "(/I)?/_validate/query", f"{ADMIN}/validate/query"),
    (_ANY, "/I/_analyze", f"{ADMIN}/analyze"),
    ("GET HEAD", "/I/_(doc|source)/X", GET),
    ("PUT POST", "(/I)?/_bulk", BULK),
    ("PUT POST", "/I/_doc/X", f"{WRITE}/index:op_type/index {_SHARD} {AUTO_CREATE}"),
    ("PUT POST", "/I/(_doc|_create/X)", f"{WRITE}/index:op_type/create {_SHARD} {AUTO_CREATE}"),
    ("POST", "/I/_update/X", f"{UPDATE} {AUTO_CREATE}"),
    ("DELETE", "/I/_doc/X", f"{WRITE}/delete {_SHARD}"),
    ("POST", "/I/_update_by_query", f"{UPDATE}/byquery {SEARCH} {SCROLL} {WRITE}/index {_SHARD}"),
    ("POST", "/I/_delete_by_query", f"{WRITE}/delete/byquery {SEARCH} {SCROLL} {WRITE}/delete {_SHARD}"),
    ("POST", "/_reindex", REINDEX),
    (_ANY, "(/I)?/_refresh", f"{ADMIN}/refresh {ADMIN}/refresh[s]"),
    (_ANY, "/I/_analyze", f"{ADMIN}/analyze {ADMIN}/analyze[s]"),
    (_ANY, "(/I)?/_flush", f"{ADMIN}/flush {ADMIN}/flush[s]"),
    ("POST", "(/I)?/_forcemerge", f"{ADMIN}/forcemerge"),
    ("GET", "(/I)?/_stats(/X)?", "indices:monitor/stats"),
    (_ANY, "(/I)?/_search_shards", f"{ADMIN}/shards/search_shards"),
    ("GET", "(/I)?/_mapping", f"{ADMIN}/mappings/get"),
    ("GET", "(/I)?/_mapping/field/X", f"{ADMIN}/mappings/fields/get {ADMIN}/mappings/fields/get[index]"),
    ("PUT POST", "/I/_mapping", f"{ADMIN}/mapping/put"),
    ("GET", "(/I)?/_settings(/X)?", "indices:monitor/settings/get"),
    ("PUT", "(/I)?/_settings", f"{ADMIN}/settings/update"),
    ("PUT", "/I/_block/X", f"{ADMIN}/block/add"),
    ("GET HEAD", "(/I)?/_alias(/X)?", f"{ADMIN}/aliases/get"),
    ("PUT POST DELETE", "/I/_alias(es)?/X|/_aliases", f"{ADMIN}/aliases"),
    ("PUT POST", "/I/_(clone|shrink|split)/X", RESIZE),
    ("POST", "/I/_rollover(/X)?", f"{ADMIN}/rollover"),
    ("POST", "/I/_open", f"{ADMIN}/open"),
    ("POST", "/I/_close", f"{ADMIN}/close"),
    ("GET", "/_resolve/index/I", f"{ADMIN}/resolve/index"),
    ("PUT", "/_data_stream/I", f"{ADMIN}/data_stream/create"),
    ("GET DELETE", "/_data_stream(/I)?", f"{ADMIN}/data_stream/{{}}"),
    ("GET HEAD", "/I", f"{ADMIN}/get"),
    ("PUT", "/I", f"{ADMIN}/create"),
    ("DELETE", "/I", f"{ADMIN}/delete"),
]
_COMPILED = [
    (methods.split(), re.compile(path.replace("X", "[^/]+").replace("I", "(?P<on>_all|[^_/][^/]*)")), actions)
    for methods, path, actions in _ROUTES
]


class UnknownRequest(Exception):
    """The stand-in cannot say what a secured cluster would do."""


@dataclass
class Item:
    """A part of a bulk, mget or msearch, which is allowed or refused by itself."""

    kind: str
    index: str
    actions: list
    head: dict
    lines: list = field(default_factory=list)
    narrowed: str = ""
    """The part of `index` that the user may see, if that is not all."""


def is_cluster_action(action):
    return action.startswith(("cluster:", f"{ADMIN}/template/", f"{ADMIN}/index_template/"))


def is_composite(action):
    """Judged by name alone: as a cluster permission by OpenSearch, and on any index by Elasticsearch."""
    return action in (BULK, MGET, MSEARCH, REINDEX) or action.startswith(SCROLL)


def route(method, path):
    """The actions of a request, its own first, and the index expression in its path."""
    for methods, pattern, actions in _COMPILED:
        if method in methods and (found := pattern.fullmatch(re.sub("(?i)%5F", "_", path).rstrip("/"))):
            return actions.format(_VERBS[method]).split(), unquote(found.groupdict().get("on") or "")
    raise UnknownRequest(f"{method} {path}")


def needs_of(actions, index, path, body):
    """Each action with the expression that it is judged on. Some requests name indices in the body."""
    if actions == [RESIZE]:
        return [(RESIZE, index), (f"{ADMIN}/create", unquote(path.rpartition("/")[2]))]
    if actions == [REINDEX]:
        source, target = (_joined(json.loads(body)[end]["index"]) for end in ("source", "dest"))
        written = [(action, target) for action in (BULK, *_item_actions("index"))]
        return [(REINDEX, ""), (SEARCH, source), (SCROLL, ""), *written]
    if actions == [f"{ADMIN}/aliases"] and not index:
        return [
            (f"{ADMIN}/delete" if verb == "remove_index" else actions[0], _joined(it[key]))
            for change in json.loads(body)["actions"]
            for verb, it in change.items()
            for key in sorted(it.keys() & {"index", "indices", "alias", "aliases"})
        ]
    return [(action, index) for action in actions]


def items_of(action, index, body):
    if action == MGET:
        asked = json.loads(body)
        docs = asked.get("docs") or [{"_id": key} for key in asked["ids"]]
        return [Item("get", doc.get("_index", index), [f"{MGET}[shard]"], doc) for doc in docs]
    items, lines = [], iter(body.removesuffix(b"\n").split(b"\n"))
    for line in lines:
        if action == MSEARCH:
            head = json.loads(line.strip() or b"{}")
            items.append(
                Item("search", _joined(head.get("index", index)), [SEARCH], head, [line, next(lines)])
            )
        elif line.strip():
            ((kind, head),) = json.loads(line).items()
            own = [line] if kind == "delete" else [line, next(lines)]
            items.append(Item(kind, head.get("_index", index), _item_actions(kind), head, own))
    return items


def _item_actions(kind):
    own = f"{WRITE}/{kind}" if kind in ("update", "delete") else f"{WRITE}/index:op_type/{kind}"
    return [f"{BULK}[s]", own, *([] if kind == "delete" else [AUTO_CREATE])]


def _joined(names):
    return names if isinstance(names, str) else ",".join(names)
