"""Fills numba's cache while the image is built, by using each method once on a made-up collection."""

import classmark
from classmark.mappings.document.stored import Annotator
from classmark.model.training import METHODS
from classmark.retrieval.routing.planner import warm_up_routing
from classmark.topics.rules import Rules

SUBJECTS = {"space": "orbit rocket comet", "food": "butter garlic oven"}
RULES = Rules.parse("topics: {launch: '\"rocket comet\" AND orb* AND NOT oven', meal: {evidence: [oven]}}")

labels = list(SUBJECTS) * 20
texts = [f"{SUBJECTS[label]} <b>café</b> number{number}" for number, label in enumerate(labels)]
for method in METHODS:
    trained = classmark.train(texts, labels, method=method, rules=RULES)
    for model in (trained, classmark.Model.from_bytes(trained.to_bytes())):
        Annotator(model).annotate([{"title": text, "text": text} for text in texts])
        model.classify(texts, top=2)
        model.explain(texts[0])
warm_up_routing()
