"""Classification and class-routed search for OpenSearch and Elasticsearch."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from classmark.engine.errors import ClassmarkError as ClassmarkError
    from classmark.evaluation.classifier.cross_validation import cross_validate as cross_validate
    from classmark.evaluation.classifier.evaluate import evaluate_classifier as evaluate_classifier
    from classmark.evaluation.render import print_report as print_report
    from classmark.evaluation.render import write_report as write_report
    from classmark.evaluation.retrieval.evaluate import evaluate_retrieval as evaluate_retrieval
    from classmark.files.discovered import save_discovery as save_discovery
    from classmark.files.fields import Fields as Fields
    from classmark.files.queries import read_qrels as read_qrels
    from classmark.files.queries import read_queries as read_queries
    from classmark.files.records import read_records as read_records
    from classmark.ingest.backfill.backfill import backfill as backfill
    from classmark.ingest.corrections import correct as correct
    from classmark.ingest.labelled import read_labelled as read_labelled
    from classmark.ingest.loading import index_documents as index_documents
    from classmark.ingest.reorganize.reorganize import reorganize as reorganize
    from classmark.mappings.binding.attach import attach as attach
    from classmark.mappings.binding.attach import detach as detach
    from classmark.mappings.binding.attach import roll_back as roll_back
    from classmark.mappings.binding.status import status as status
    from classmark.mappings.cluster.connection import connect as connect
    from classmark.model.estimator import Classifier as Classifier
    from classmark.model.model import Model as Model
    from classmark.model.unlabelled.discovery import Discovery
    from classmark.retrieval.calibration.calibrate import calibrate as calibrate
    from classmark.retrieval.routing.pins import pin as pin
    from classmark.retrieval.searcher import Searcher as Searcher
    from classmark.retrieval.searcher import rewrite as rewrite
    from classmark.retrieval.searcher import route as route
    from classmark.retrieval.searcher import search as search
    from classmark.topics.rules import Rules as Rules

# Imported on first use, so that the command line starts at once.
_MODULE_OF_NAME = {
    "attach": "mappings.binding.attach",
    "detach": "mappings.binding.attach",
    "roll_back": "mappings.binding.attach",
    "connect": "mappings.cluster.connection",
    "status": "mappings.binding.status",
    "index_documents": "ingest.loading",
    "backfill": "ingest.backfill.backfill",
    "reorganize": "ingest.reorganize.reorganize",
    "correct": "ingest.corrections",
    "read_labelled": "ingest.labelled",
    "calibrate": "retrieval.calibration.calibrate",
    "pin": "retrieval.routing.pins",
    "Searcher": "retrieval.searcher",
    "rewrite": "retrieval.searcher",
    "route": "retrieval.searcher",
    "search": "retrieval.searcher",
    "ClassmarkError": "engine.errors",
    "Model": "model.model",
    "Rules": "topics.rules",
    "read_qrels": "files.queries",
    "read_queries": "files.queries",
    "evaluate_classifier": "evaluation.classifier.evaluate",
    "cross_validate": "evaluation.classifier.cross_validation",
    "evaluate_retrieval": "evaluation.retrieval.evaluate",
    "print_report": "evaluation.render",
    "write_report": "evaluation.render",
    "save_discovery": "files.discovered",
    "Fields": "files.fields",
    "read_records": "files.records",
    "Classifier": "model.estimator",
}
__all__ = [*_MODULE_OF_NAME, "discover", "train"]


def train(
    texts: Iterable[object] = (),
    labels: Iterable[object] | None = None,
    titles: Iterable[object] | None = None,
    *,
    fields: Mapping[str, Sequence[str]] | None = None,
    **settings: Any,
) -> "Model":
    """Train a model. An entry of `labels` is one label, several with the primary one first, or None.

    The settings are `method`, `precision`, `separator`, `parents`, `names`, `taxonomy`, `language`, `rules`,
    `teacher`, `progress` and those of the revised and sequential methods. The model remembers `title_field`
    and `text_field`, for `attach`. `fields` has a column for each further field that the rules read.
    """
    from classmark.files.rules import read_rules
    from classmark.files.taxonomy import class_list
    from classmark.model.training import Trainer
    from classmark.teacher.choice import teacher_for

    read_taxonomy = partial(class_list, language=settings.pop("language", None))
    for name, read in (("rules", read_rules), ("taxonomy", read_taxonomy), ("teacher", teacher_for)):
        if settings.get(name) is not None:
            settings[name] = read(settings[name])
    return Trainer(**settings).train(texts, labels, titles, fields)[0]


def discover(
    texts: Iterable[object],
    titles: Iterable[object] | None = None,
    *,
    classes: int | None = None,
    teacher: "str | PathLike[str] | None" = None,
) -> "Discovery":
    """Find classes in unlabelled documents: that many, or as many as they show. The result has a `model`."""
    from classmark.model.unlabelled.discovery import discover_classes
    from classmark.model.unlabelled.sample import Excerpt
    from classmark.teacher.choice import teacher_for
    from classmark.topics.columns import columns_of

    chosen, columns = teacher_for(teacher) if teacher else None, columns_of(texts, titles, None)
    return discover_classes(map(Excerpt.of, columns["text"], columns["title"]), classes, chosen)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module 'classmark' has no attribute '{name}'")
    return getattr(import_module(f"classmark.{_MODULE_OF_NAME[name]}"), name)
