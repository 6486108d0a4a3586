"""The console's URLs: its page, the page's files, and a JSON call for each thing that a view asks."""

import flask
import msgspec

from classmark.console.access import Calls, IndexAccess
from classmark.console.views import classes, explain, model, overview, search, topics
from classmark.console.views.review import class_names, queues, saving
from classmark.http.messages import Refusal
from classmark.http.views import read_json, respond
from classmark.mappings.cluster.connection import ClusterError, cluster_errors

blueprint = flask.Blueprint("console", __name__, static_folder="static")

# All are POSTs, which the gateway refuses to other sites' pages.
_VIEWS = (overview, search, explain, classes, queues, class_names, saving, model, topics)
_CALLS: Calls = {name: call for view in _VIEWS for name, call in view.CALLS.items()}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"  # no string can be set as HTML
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@blueprint.get("/")
def page() -> flask.Response:
    return blueprint.send_static_file("index.html")


@blueprint.post("/console/indices")
def indices() -> flask.Response:
    return flask.jsonify(overview.readable_indices())


@blueprint.post(f"/console/<any({', '.join(map(repr, _CALLS))}):name>")
def call(name: str) -> flask.Response:
    shape, answer = _CALLS[name]
    asked = read_json(shape)
    access = IndexAccess.begin(asked.index)
    with cluster_errors(access.client):
        # Not msgspec's encoder, which refuses the half surrogate pair that a document may hold.
        return flask.jsonify(msgspec.to_builtins(answer(access, asked)))


@blueprint.errorhandler(ClusterError)
def refused(error: ClusterError) -> flask.Response:
    """The page tells a missing permission from a cluster in trouble by the status."""
    status = error.status if error.status in (400, 403, 404) else 503
    return respond(Refusal(status, "cluster", str(error)).reply())


@blueprint.after_request
def protect(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response
