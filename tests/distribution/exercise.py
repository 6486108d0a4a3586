"""Run where only the wheel is installed: uses each part once, and prints what it saw as JSON.

The inputs are those that take a kernel to the ends of its arrays. Under bounds checking, a step beyond
raises IndexError.

First run it without arguments, and then with a cluster's URL and the name for an index.
"""

import json
import sys
from importlib import import_module, metadata
from pathlib import Path

import corpus
import numpy as np

import classmark
from classmark.engine.compiled import inline, kernel
from classmark.retrieval.calibration import proving, trials

ODD = [
    *("", " ", "a", "\0", "\ud800", "🚀", "北", "北京烤鸭 garlic 北", "İß ǅ e\u0301", None, 7),
    *("<", "garlic <b", "&", "oven &#x", "&#1114112;", "<!--", "<script>oven", "<p>rocket</p>&amp"),
    *("garlic " * 5000, "é" * 70_000, "a " * 40_000, "北京" * 5000, " ".join(map(str, range(20_000)))),
    *("x" * size for size in (7, 8, 9, 15, 16, 17, 63, 64, 65, 255, 256, 257, 2047, 2048, 2049)),
]
RULES = """
topics:
  launch: '"rocket comet" AND orb* AND NOT oven'
  close: garlic NEAR/2 (oven OR "butter sauce") OR 北京 OR title:a
  weighed: {threshold: 1, evidence: {"topic:close": 0.6, roasts~: 0.7, "class:food>=0.5": 0.5}}
"""


def checks_bounds():
    """Which of a kernel, and a stage merged into one, are stopped from reading past an array's end."""

    def item(values, place):
        return values[place]

    def direct(values, place):
        return values[place]

    def staged(values, place):
        return stage(values, place)

    for function in (item, direct, staged):
        function.__module__ = "classmark.engine"  # the decorators take only classmark's own functions
    stage, stopped = inline(item), []
    for function in (direct, staged):
        try:
            kernel(function)(np.zeros(8)[:4], 4)
        except IndexError:
            stopped.append(function.__name__)
    return stopped


def import_everything():
    files = [file for file in metadata.files("classmark") if file.suffix == ".py"]
    names = [".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files]
    return [import_module(name).__file__ for name in names]


def classify(method, records, rules):
    texts, labels, titles = corpus.columns(records)
    trained = classmark.train(
        texts + ODD, labels + [["odd"]] * len(ODD), titles + ODD[::-1], method=method, rules=rules
    )
    trained.save(f"{method}.model")
    model = classmark.Model.load(f"{method}.model")
    for batch in ([], ODD, *([text] for text in ODD)):
        model.classify(batch, batch[::-1])
        model.match(batch, batch[::-1])
    for text in ODD[:-1]:
        if isinstance(text, str):
            model.explain(text, text)
            model.evidence(text, topics=["launch", "weighed"])
    return model


def with_cluster(url, index):
    client, model = classmark.connect(url), classmark.Model.load("fitted.model")
    classmark.attach(client, index, model, wait=False)
    odd = [{"id": f"odd{n}", "text": text} for n, text in enumerate(ODD) if isinstance(text, str)]
    classmark.index_documents(client, index, corpus.documents(420, seed=2) + odd)
    trials.SOURCES, proving._MOST_FIELDS = 150, 0  # the same steps, on fewer queries
    classmark.calibrate(client, index)
    for query in ("a", "北京", "🚀", "unheard", "garlic " * 300, " ".join(corpus.SUBJECTS.values())):
        for mode in ("filter", "boost"):
            classmark.search(client, index, query, mode=mode)
    return classmark.search(client, index, "garlic butter oven", mode="filter")["classmark"]


def without_cluster():
    modules, rules = import_everything(), classmark.Rules.parse(RULES)
    records = corpus.documents(300)
    models = {method: classify(method, records, rules) for method in ("fitted", "revised", "sequential")}
    text = "garlic butter oven recipe flour simmer sauce pastry pepper roast"
    report = classmark.evaluate_classifier(models["fitted"], *corpus.columns(corpus.documents(30, seed=1)))
    classmark.write_report(report, Path("report.html"))
    return {
        "modules": modules,
        "primaries": {method: model.classify([text])[0].primary for method, model in models.items()},
        "topics": classmark.train(rules=classmark.Rules.parse("topics: {a: oven}")).match([text, *ODD[:2]]),
        "checked": checks_bounds(),
    }


if __name__ == "__main__":
    print(json.dumps(with_cluster(*sys.argv[1:]) if sys.argv[1:] else without_cluster()))
