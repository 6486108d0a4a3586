"""The whole product in one run, on a node and a gateway that last only as long as it does.

Its corpus is the docstrings of this Python's standard library, labelled by their module's subject.
"""

import ast
import csv
import io
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypedDict

import urllib3
from opensearchpy import OpenSearch, helpers

from classmark import train
from classmark.engine.errors import ClassmarkError
from classmark.engine.modelfile import write_whole
from classmark.local.node import Node, free_port, is_free
from classmark.mappings.binding.attach import attach
from classmark.mappings.cluster.connection import cluster_errors, connect
from classmark.model.model import Model
from classmark.retrieval.calibration.calibrate import calibrate

FEWEST_WORDS = 12

_MODULES_OF_SUBJECT = {
    "asyncio": "asyncio selectors",
    "collections": "collections _collections_abc heapq bisect graphlib weakref copy functools operator",
    "command-line": "argparse optparse getopt cmd shlex getpass curses configparser",
    "compression": "gzip bz2 lzma zipfile tarfile zipapp compression",
    "dates": "datetime _pydatetime calendar zoneinfo _strptime sched",
    "debugging": "pdb bdb trace traceback tracemalloc profile cProfile pstats timeit inspect dis",
    "files": "os pathlib shutil glob fnmatch tempfile filecmp fileinput posixpath ntpath genericpath _pyio",
    "graphics": "turtle",
    "gui": "tkinter",
    "imports": "importlib pkgutil runpy zipimport modulefinder site venv",
    "logging": "logging warnings",
    "mail": "email mailbox imaplib poplib smtplib mimetypes",
    "markup": "xml html json csv tomllib plistlib",
    "networking": "socket ssl socketserver ipaddress ftplib",
    "numbers": "_pydecimal fractions numbers random statistics",
    "processes": "multiprocessing threading concurrent subprocess queue",
    "testing": "unittest doctest",
    "text": "string re textwrap difflib codecs gettext locale base64 pprint",
    "types": "typing dataclasses enum abc types contextlib",
    "web": "http urllib wsgiref xmlrpc webbrowser",
}

_Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef

INDEX = "docstrings"
GATEWAY_PORT = 9280
QUERIES = (
    "parse the headers of an email message",
    "round a decimal number to the nearest integer",
    "wait for a task in the event loop",
    "extract a member from a zip archive",
)

Say = Callable[[str], None]


class Docstring(TypedDict):
    id: str
    title: str
    text: str
    label: str


def read_docstrings() -> list[Docstring]:
    """The title is a docstring's first line. Its id, the dotted name, is no part of what is classified."""
    library = Path(sysconfig.get_path("stdlib"))
    found: dict[str, Docstring] = {}
    for subject, modules in _MODULES_OF_SUBJECT.items():
        for path in (path for module in modules.split() for path in _files(library, module)):
            module = ".".join(path.relative_to(library).with_suffix("").parts).removesuffix(".__init__")
            for name, docstring in _docstrings(ast.parse(path.read_bytes()), module):
                if len(docstring.split()) >= FEWEST_WORDS:
                    title, _, text = docstring.partition("\n")
                    found[name] = Docstring(id=name, title=title, text=text.strip(), label=subject)
    return list(found.values())


def write_docstrings(path: Path) -> int:
    """Write them as CSV, and return how many there are."""
    documents, table = read_docstrings(), io.StringIO()
    writer = csv.DictWriter(table, list(Docstring.__annotations__))
    writer.writeheader()
    writer.writerows(documents)
    write_whole(path, table.getvalue().encode(errors="replace"))
    return len(documents)


def _files(library: Path, module: str) -> list[Path]:
    paths = [*library.glob(f"{module}.py"), *sorted((library / module).rglob("*.py"))]
    return [path for path in paths if "test" not in path.relative_to(library).parts]


def _docstrings(node: _Documented, name: str) -> Iterator[tuple[str, str]]:
    yield name, ast.get_docstring(node) or ""
    for child in node.body:
        if isinstance(child, _Documented):
            yield from _docstrings(child, f"{name}.{child.name}")


@contextmanager
def run_demo(say: Say) -> Iterator[str]:
    """Train, index, calibrate and search. Yields the gateway's URL, and afterwards leaves nothing behind."""
    with ExitStack() as stack:
        node = Node.temporary()
        stack.callback(node.remove)
        with ThreadPoolExecutor() as pool:  # Java starts while Python trains
            starting = pool.submit(node.start, free_port(), say=say)
            documents = read_docstrings()
            model = _train(documents, say)
            url = starting.result().url
        gateway_url = stack.enter_context(_gateway(url))
        with connect(url) as cluster, connect(gateway_url) as gateway, cluster_errors(gateway):
            attach(cluster, INDEX, model)
            _index(gateway, documents, say)
            _calibrate(cluster, say)
            for query in QUERIES:
                _search(gateway, query, say)
        yield gateway_url


def _train(documents: list[Docstring], say: Say) -> Model:
    say(f"Training on {len(documents):,} docstrings of the standard library, less a fifth held back")
    held = documents[::5]
    rest = [document for position, document in enumerate(documents) if position % 5]
    model = train(
        [one["text"] for one in rest], [one["label"] for one in rest], [one["title"] for one in rest]
    )
    result = model.classify([one["text"] for one in held], [one["title"] for one in held])
    right = sum(primary == one["label"] for primary, one in zip(result.primary, held, strict=True))
    say(f"  {len(model.classes)} classes; {right / len(held):.0%} of those held back are classified right")
    return model


def _index(gateway: OpenSearch, documents: list[Docstring], say: Say) -> None:
    say("Indexing all of them through the gateway, without their labels, by opensearch-py's own bulk helper")
    helpers.bulk(
        gateway,
        (
            {"_index": INDEX, "_id": one["id"], "title": one["title"], "text": one["text"]}
            for one in documents
        ),
    )
    gateway.indices.refresh(index=INDEX)


def _calibrate(cluster: OpenSearch, say: Say) -> None:
    say("Calibrating, so that routed searches keep the plain top 10")
    (calibration,) = calibrate(cluster, INDEX)
    for length in calibration.lengths:
        speed = f", at {length.speedup:.1f}x the plain speed" if length.speedup else ""
        searched = f"search {length.share:.0%} of the index"
        say(f"  {length.name} queries keep {length.kept:.0%} of it and {searched}{speed}")
    say("The mode auto routes only what gets quicker, which little does on so small an index.")
    say("The mode filter routes all the same. Each search below runs in both.")


def _search(gateway: OpenSearch, text: str, say: Say) -> None:
    body = {"query": {"multi_match": {"query": text, "fields": ["title", "text"]}}, "size": 3}
    say(f'\n"{text}"')
    for mode in "auto", "filter":
        reply: dict[str, Any] = gateway.search(index=INDEX, body=body, params={"classmark": mode})
        route = reply.get("classmark", {})
        if classes := ", ".join(route.get("classes", ())):
            say(f"  {mode} searched {route['share']:.0%} of the index, in the classes {classes}")
        else:
            say(f"  {mode} searched the whole index")
    for hit in reply["hits"]["hits"]:
        say(f"  {hit['_source']['classmark']['primary']!s:<13} {hit['_id']}: {hit['_source']['title'][:60]}")


@contextmanager
def _gateway(cluster_url: str) -> Iterator[str]:
    port = GATEWAY_PORT if is_free(GATEWAY_PORT) else free_port()
    url = f"http://127.0.0.1:{port}"
    serve = [sys.executable, "-c", "from classmark.cli.main import main; main()", "serve", "--workers", "1"]
    # Its environment would lend it the settings and credentials that the user keeps for a real cluster.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CLASSMARK_")}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [*serve, "--url", cluster_url, "--port", str(port)], env=environment, stderr=log
        ) as process,
    ):
        try:
            while not _answers(f"{url}/_classmark/health"):
                if process.poll() is not None:
                    log.seek(0)
                    raise ClassmarkError(f"The gateway did not start:\n{log.read()}")
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()


def _answers(url: str) -> bool:
    try:
        return urllib3.request("GET", url, timeout=5, retries=False).status == 200
    except urllib3.exceptions.HTTPError:
        return False
