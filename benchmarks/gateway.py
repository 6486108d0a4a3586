"""What the gateway costs a writer, on arXiv.

- Annotating: bulks of 500 abstracts with ids, bytes to bytes, on one core with no cluster. Best of five.
- Bulk rate: one client sends the same bodies to three new one-shard indices, taking turns body by body:
  through a gateway, already annotated straight to an index of the same layout, and plain to an unsorted one.
  A first pass warms the JVM and is thrown away. Five are timed together, since a merge can fall on any side.
  After each, a third of the documents is sent again.
- Latency: the median of single requests on one connection, through the gateway and direct in turn. Direct
  writes carry their object already. A sparse writer pauses 55 ms before each. With a label field, a document
  that comes without a label is looked up for an earlier one.
- Memory: a worker's resident size while documents stream through it, and its peak for one large body. The
  cluster is a sink that discards them, since its part is not what is measured. Linux only.
"""

import http.client
import re
import statistics
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

import classmark
from benchmarks.harness import Bench, best_seconds
from classmark.ingest.annotate.lookup import Found
from classmark.ingest.annotate.rewriter import Rewriter
from classmark.ingest.bulk.body import Key, join_bulk, read_bulk
from classmark.mappings.binding.attach import attach
from classmark.mappings.cluster.connection import connect
from classmark.mappings.document.stored import Annotator
from tests.gateway_fixtures import RunningGateway

BULK_SIZE = 500
MB = 1 << 20
_ITEM = (
    b'{"index":{"_index":"bench-12345678-gateway","_id":"123456","_version":1,"result":"created","_shards":'
    b'{"total":2,"successful":1,"failed":0},"_seq_no":123456,"_primary_term":1,"status":201}}'
)


def run(bench: Bench) -> None:
    model = bench.model("arxiv")
    records = bench.records("arxiv", "train", 4_000 if bench.quick else 60_000)
    sources = [msgspec.json.encode({key: r[key] for key in ("id", "title", "text")}) for r in records]
    items = [b'{"index":{"_id":"%d"}}\n%b\n' % pair for pair in enumerate(sources)]
    bodies = [b"".join(items[start : start + BULK_SIZE]) for start in range(0, len(items), BULK_SIZE)]
    (seconds,) = best_seconds(lambda: [_annotate(model, body) for body in bodies])
    rows = [("Annotating, one core, abstracts/s", f"{len(items) / seconds:,.0f}")]
    with RunningGateway(bench.url) as gateway:
        rows += _bulk_rates(bench, gateway.url, model, bodies)
        rows += _latencies(bench, gateway.url, model, sources)
    rows += _memory(bench, model, bodies, [r["title"] for r in records])
    bench.table("The gateway", ["", "Measured"], rows)


class _AllNew:
    """A look-up that takes every document to be new, as one does after the first few."""

    expects_new = True

    def sources(self, *_: object) -> dict[Key, Found]:
        return {}

    labels = sources


def _annotate(model: "classmark.Model", body: bytes, *, keep_conditions: bool = True) -> bytes:
    rewriter, parts = Rewriter(Annotator(model), _AllNew(), set(), {}.get), []
    for writes in read_bulk(body):
        rewriter.rewrite(writes)
        for write in () if keep_conditions else writes:
            write.condition = None
        parts.append(join_bulk(writes))
    return b"".join(parts)


class LeanClient:
    """The leanest client there is, so that its own time hides nothing."""

    def __init__(self, url: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def seconds(self, method: str, path: str, body: bytes | None = None) -> float:
        start = time.perf_counter()
        self._connection.request(method, path, body, {"Content-Type": "application/json"})
        reply = self._connection.getresponse()
        self.content = reply.read()
        elapsed = time.perf_counter() - start
        if reply.status >= 300 or reply.headers["Warning"] or b'"errors":true' in self.content[:80]:
            raise RuntimeError(f"{method} {path}: {reply.headers['Warning']} {self.content[:300]!r}")
        return elapsed


@contextmanager
def _indices(bench: Bench, model: "classmark.Model") -> Iterator[tuple[str, str, str]]:
    """Two attached indices and a plain one."""
    client, prefix = connect(bench.url), f"bench-{uuid.uuid4().hex[:8]}"
    try:
        attach(client, f"{prefix}-gateway,{prefix}-direct", model, wait=False)
        client.indices.create(index=f"{prefix}-plain")
        yield f"{prefix}-gateway", f"{prefix}-direct", f"{prefix}-plain"
    finally:
        client.indices.delete(index=f"{prefix}-*")


def _bulk_rates(
    bench: Bench, url: str, model: "classmark.Model", bodies: list[bytes]
) -> list[tuple[str, ...]]:
    annotated = [_annotate(model, body, keep_conditions=False) for body in bodies]
    callers = LeanClient(url), LeanClient(bench.url), LeanClient(bench.url)

    def rates(names: Sequence[str], bulks: int) -> list[float]:
        seconds = [0.0, 0.0, 0.0]
        for turn in range(bulks):
            for way in ((turn + step) % 3 for step in range(3)):
                body = annotated[turn] if way == 1 else bodies[turn]
                seconds[way] += callers[way].seconds("POST", f"/{names[way]}/_bulk", body)
        return [bulks * BULK_SIZE / each for each in seconds]

    with _indices(bench, model) as names:
        rates(names, len(bodies) // 3)
    passes = []
    for _ in range(1 if bench.quick else 5):
        with _indices(bench, model) as names:
            passes.append(rates(names, len(bodies)) + rates(names, len(bodies) // 3))
    through, direct, plain, *again = map(statistics.harmonic_mean, zip(*passes, strict=True))
    ratios = [one[0] / one[2] for one in passes]
    return [
        ("Bulk through the gateway, documents/s", f"{through:,.0f}"),
        (f"Against annotated, direct ({direct:,.0f}/s)", f"{through / direct:.2f}x"),
        ("The same, documents sent again", f"{again[0] / again[1]:.2f}x"),
        (f"Against plain, direct, unsorted ({plain:,.0f}/s)", f"{through / plain:.2f}x"),
        ("Its range over the passes", f"{min(ratios):.2f} to {max(ratios):.2f}x"),
    ]


def _latencies(
    bench: Bench, url: str, model: "classmark.Model", sources: list[bytes]
) -> list[tuple[str, ...]]:
    through, direct, numbers = LeanClient(url), LeanClient(bench.url), count()
    requests = 200 if bench.quick else 3000
    annotated = _annotate(model, b"".join(b'{"index":{}}\n%b\n' % each for each in sources[:requests]))
    pairs = cycle(zip(sources, annotated.split(b"\n")[1::2], strict=False))

    def added(job: Callable[[], float], times: int) -> str:
        differences = [job() for _ in range(times)]
        return f"{statistics.median(differences[times // 3 :]) * 1000:.2f} ms"

    with _indices(bench, model) as (behind, bare, _):

        def write(method: str = "PUT", pause: float = 0) -> float:
            (source, with_object), path = next(pairs), f"_doc/{next(numbers)}" if method == "PUT" else "_doc"
            time.sleep(pause)
            slower = through.seconds(method, f"/{behind}/{path}", source)
            time.sleep(pause)  # whichever follows a pause also pays for waking the cluster
            return slower - direct.seconds(method, f"/{bare}/{path}", with_object)

        def read() -> float:
            return through.seconds("GET", f"/{bare}/_doc/0") - direct.seconds("GET", f"/{bare}/_doc/0")

        figures = {
            "a write with an id": added(write, requests),
            "a write with none": added(lambda: write("POST"), requests),
            "a passed-through request": added(read, requests),
            "a sparse writer's write with an id": added(lambda: write(pause=0.055), requests // 10),
        }
        attach(connect(bench.url), behind, model, label_field="label")
        figures["a write that is looked up"] = added(write, requests // 3)
    return [(f"Added to {name}", figure) for name, figure in figures.items()]


@contextmanager
def _sink(url: str) -> Iterator[str]:
    """A cluster that takes every bulk and keeps none. It asks the real one for everything else."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.endswith("/_bulk"):  # a reply as long as the cluster's
                content = b'{"errors":false,"items":[%b]}' % b",".join([_ITEM] * (body.count(b"\n") // 2))
            else:
                cluster = LeanClient(url)
                cluster.seconds(self.command, self.path, body)
                content = cluster.content
            head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            self.wfile.write(head % len(content) + content)

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _memory(
    bench: Bench, model: "classmark.Model", bodies: list[bytes], titles: list[str]
) -> list[tuple[str, ...]]:
    documents = 50_000 if bench.quick else 1_000_000
    with (
        _indices(bench, model) as (name, *_),
        _sink(bench.url) as url,
        RunningGateway(url, "--workers", 1) as gateway,
    ):
        caller, sizes = LeanClient(gateway.url), []

        def megabytes(measure: str) -> float:
            status = Path(f"/proc/{gateway.workers()[0]}/status").read_text()
            return int(re.findall(rf"{measure}:\s*(\d+)", status)[0]) / 1024

        for body in islice(cycle(bodies), documents // BULK_SIZE):
            caller.seconds("POST", f"/{name}/_bulk", body)
            sizes.append(megabytes("VmRSS"))

        def peak(texts: Iterable[bytes], size: int) -> str:
            large = bytearray()
            for number, text in enumerate(texts):
                if len(large) + len(text) + 40 > size:
                    break
                large += b'{"index":{"_id":"%d"}}\n%b\n' % (number, text)
            caller.seconds("POST", f"/{name}/_bulk", large)
            return f"{(megabytes('VmHWM') - sizes[-1]) * MB / len(large):.1f}x"

        short = peak(cycle(msgspec.json.encode({"text": title}) for title in titles), 25 * MB)
        long = peak(cycle(line for body in bodies for line in body.split(b"\n")[1::2]), 100 * MB)
    flat = f"{sizes[len(sizes) // 10]:.0f}, then {sizes[-1]:.0f} MB"
    return [
        (f"A worker after {documents // 10:,} and {documents:,} documents", flat),
        ("Peak memory for a 25 MB body of titles", short),
        ("Peak memory for a 100 MB body of abstracts", long),
    ]
