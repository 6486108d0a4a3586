"""`classmark train`, with the options of every method."""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classmark.cli.connection import access_options
from classmark.cli.options import (
    Command,
    check_output,
    data_options,
    decorated,
    is_named,
    json_option,
    origin_of,
    print_json,
    print_line,
    progress,
)
from classmark.engine.counted.settings import KEYWORD_OPTIONS, METHOD_OPTIONS, Q_RULES, CountedSettings
from classmark.engine.errors import ClassmarkError
from classmark.files.fields import Fields

if TYPE_CHECKING:
    from classmark.engine.examples import HeldOut
    from classmark.mappings.cluster.access import Access
    from classmark.mappings.document.sources import SourceFields
    from classmark.model.classlist import ClassList
    from classmark.model.model import Model
    from classmark.topics.rules import Rules

METHOD = click.Choice(["fitted", "subjects", "revised", "sequential"])
_FEW_CLASSES = 15  # with more, each shows one example
_TOPICS_NAMED = 10
_MOST_SHOWN = 12_000  # documents that the classes' sizes are estimated from
_KEYWORDS_SHOWN = 8


def _lines(_: click.Context, __: click.Parameter, path: str | None) -> list[str] | None:
    from classmark.files.opening import as_text, open_bytes

    if path is None:
        return None
    with open_bytes(path) as stream:
        return [line.strip() for line in as_text(stream, None) if line.strip()]


def _warn(message: str) -> None:
    print_line(f"Warning: {message}", err=True)


def _parameter(*names: str, help: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that is None unless given, so that one for another method can be refused."""
    name = names[-1].removeprefix("--").replace("-", "_")
    method = next(method for method, options in METHOD_OPTIONS.items() if name in options)
    default = getattr(CountedSettings, name)
    shown = "" if default is False else f"  [default: {default}]"
    settings.setdefault("type", type(default))
    return click.option(*names, default=None, help=f"{method.title()}: {help}{shown}", **settings)


_OPTIONS = (
    click.option("--method", type=METHOD, help="[default: fitted, or subjects where the data calls for it]"),
    click.option(
        "--precision",
        type=float,
        help="How often `classified` should be right.  "
        "[default: 0.9; with several subjects in no order, each that is likelier than not]",
    ),
    click.option(
        "--separator", metavar="TEXT", help="What parts a code's levels: with `.`, cs.IR is under cs."
    ),
    click.option(
        "--taxonomy",
        type=click.Path(),
        help="The classes: a name a line, a table (code, name, parent, description), SKOS or Annif's.",
    ),
    click.option(
        "--language", metavar="CODE", help="Of the documents, such as en, where --taxonomy has several."
    ),
    click.option(
        "--rules", type=click.Path(), help="A rule file. With no labels, its topics are the classes."
    ),
    click.option(
        "--keywords",
        metavar="FILE",
        callback=_lines,
        help="Sequential, revised: a word or phrase a line.  [default: chosen from DATA]",
    ),
    click.option(
        "--stop-words",
        metavar="FILE",
        callback=_lines,
        help="Sequential, revised: words that are never keywords.  [default: English ones]",
    ),
    click.option(
        "--drop-bad-keywords",
        is_flag=True,
        default=None,
        help="Sequential, revised: drop those of --keywords that mostly mislead.",
    ),
    click.option(
        "--count-every-label",
        is_flag=True,
        default=None,
        help="Sequential, revised: count a document in all its classes, not just the first.",
    ),
    _parameter("--alpha", help="drop classes whose posterior is under this."),
    _parameter("-T", "--first-test", help="keywords before the first test."),
    _parameter("-R", "--test-every", help="keywords between later tests."),
    _parameter(
        "--secondary-ratio", help="a secondary class's posterior over the primary's must exceed this."
    ),
    _parameter("--secondary-correlation", help="and the two classes' correlation must exceed this."),
    _parameter("-Q", "--good-keywords", help="good keywords needed to decide."),
    _parameter("-S", "--saturation", help="the magnitude that they must reach."),
    _parameter("--q-rule", type=click.Choice(Q_RULES), help="when fewer than Q will do."),
    _parameter(
        "--own-direction", is_flag=True, help="a keyword that points elsewhere by itself is noisy too."
    ),
    _parameter(
        "--borrow-ratio", help="S_T, above which a good keyword backs a secondary class; inf for never."
    ),
)
teacher_option = click.option(
    "--teacher",
    metavar="auto|NAME|FOLDER",
    help="A sentence encoder that helps to label documents, in training only. It is downloaded if need be.",
)
_COUNTED = (*KEYWORD_OPTIONS, *METHOD_OPTIONS["sequential"], *METHOD_OPTIONS["revised"])


def training_options(command: Command) -> Command:
    """Add the options that shape a model. The command receives `settings`, for `classmark.train`."""

    @functools.wraps(command)
    def with_settings(taxonomy: str | None, language: str | None, **options: Any) -> None:
        settings = {name: options.pop(name) for name in ("method", "precision", "separator", "rules")}
        settings |= {name: value for name in _COUNTED if (value := options.pop(name)) is not None}
        encoding = options["fields"].encoding
        if settings["rules"]:
            from classmark.files.rules import read_rules

            settings["rules"] = read_rules(settings["rules"], encoding)
        if taxonomy:
            from classmark.files.taxonomy import read_taxonomy

            settings["taxonomy"] = read_taxonomy(taxonomy, encoding, language)
            settings["warn"] = _warn
        elif language:
            raise click.UsageError("--language chooses among the names in a --taxonomy. Give one.")
        command(settings=settings, **options)

    return decorated(with_settings, _OPTIONS)


def _from_files(
    data: tuple[str, ...], fields: Fields, rules: "Rules | None", has_classes: bool
) -> tuple[Any, ...]:
    from classmark.engine.examples import NO_LABELS
    from classmark.files.records import documents_of, read_records

    records = list(read_records(data, fields, labelled=True, may_lack_labels=True))
    if not (rules or has_classes or any(it.labels for it in records)):
        present = ", ".join(name[:40] for name in list(records[0].source)[:30])
        raise ClassmarkError(f"{NO_LABELS} The fields are: {present}.")
    texts, titles, others = documents_of(records, rules.fields if rules else ())
    return texts, [it.labels for it in records], titles, others


def _from_index(access: "Access", index: str, fields: Fields) -> tuple[tuple[Any, ...], "SourceFields"]:
    """The columns, and the fields that they came from. One that the user did not name is the binding's."""
    from classmark.ingest.labelled import find_labelled
    from classmark.ingest.sampling import sample_index
    from classmark.mappings.binding.attach import fields_to_read
    from classmark.mappings.binding.fields import Named
    from classmark.mappings.cluster.connection import connect
    from classmark.model.unlabelled.limits import MOST_LABELLED, SAMPLED

    title, text = named_fields(fields)
    with connect(access) as client:
        read = fields_to_read(client, index, Named(title, text, fields.label))
        found = find_labelled(
            client,
            index,
            title_field=title and read.title,
            text_field=text and read.text,
            label_field=fields.label and read.label,
        )
        texts, labels, titles = found.texts, found.labels, found.titles
        if len(labels) <= MOST_LABELLED:
            known = set(zip(texts, titles, strict=True))
            # Sorted, since the order of a scan varies.
            others = sorted(set(progress(sample_index(client, index, read, SAMPLED)[0], "Reading")) - known)
            texts, titles = texts + [it[0] for it in others], titles + [it[1] for it in others]
            labels = labels + [[] for _ in others]
    return (texts, labels, titles, None), read


def named_fields(fields: Fields) -> tuple[str | None, list[str] | None]:
    text = [fields.text, *fields.more_text]
    return fields.title if is_named("title") else None, text if is_named("text") else None


def remembered_fields(fields: Fields, base: "Model | None") -> "SourceFields":
    """The fields of files as a model keeps them. A column's number means nothing elsewhere."""
    from classmark.mappings.document.sources import SourceFields

    title, text = named_fields(fields)
    earlier = SourceFields(base.title_field, base.text_fields) if base else SourceFields()
    return earlier.changed(
        None if title and title.isdigit() else title, [it for it in text or () if not it.isdigit()], None
    )


def _describe_subjects(report: "HeldOut") -> None:
    from classmark.engine.subjects.training import HeldOutSubjects

    assert isinstance(report, HeldOutSubjects)
    right = "" if report.precision is None else f", of which {report.precision:.1%} right"
    click.echo(
        f"Trained by the subjects method, in which a document's labels have no order.\n"
        f"On {report.texts:,} held-out documents, F1@5 is {report.f1_at_5:.3f}, "
        f"and the likeliest subject applies to {report.accuracy:.1%}.\n"
        f"A document gets {report.codes_given:.1f} subjects on average, best guesses included, "
        f"and {report.codes_right:.1%} apply.\n"
        f"Sure enough for `classified`: {report.coverage:.1%}{right}."
    )
    if report.coverage < 0.5:
        click.echo("A lower --precision gives more of both, and `classify --top 5` always suggests five.")


def describe_model(model: "Model", report: "HeldOut | None", out: Path, seconds: float) -> None:
    size, classes = out.stat().st_size / 1e6, f"{len(model.classes):,} class{'es' * (len(model.classes) > 1)}"
    click.echo(f"Wrote {out}: {classes}, {size:.1f} MB, in {seconds:.1f} s. Model {model.id}.")
    for note in model.notes:
        print_line(note)
    if not report:
        return
    if model.method == "subjects":
        _describe_subjects(report)
        return
    judges = "labelled documents" if model.provenance else "documents"
    click.echo(f"Held-out accuracy: {report.accuracy:.1%} of {report.texts:,} {judges}.")
    if model.provenance and (untested := model.provenance.labelled - report.texts):
        click.echo(f"That leaves out {untested:,}, which are their class's only example or repeat another.")
    if report.precision is not None:
        click.echo(
            f"Sure enough for `classified`: {report.coverage:.1%}, of which {report.precision:.1%} right."
        )
    if report.weakest:
        click.echo("Weakest classes:")
    for code, recall, texts in report.weakest:
        print_line(f"  {model.taxonomy.titled(code)}: {recall:.0%} of {texts:,} found")


def print_classes(classes: Sequence[tuple[str, int, Sequence[str], Sequence[str]]]) -> None:
    """Each has a name, a size, keywords and examples."""
    for name, size, keywords, examples in classes:
        print_line(f"{name} ({size:,} documents){': ' * bool(keywords)}{', '.join(keywords)}")
        for example in examples[: None if len(classes) <= _FEW_CLASSES else 1]:
            print_line(f"    {example}")
    click.echo()


def _show_guesses(model: "Model", texts: list[object], titles: list[object]) -> None:
    """With nothing measured, only a look at the classes tells whether their names were understood."""
    from classmark.model.unlabelled.sample import Excerpt

    step = -(-len(texts) // _MOST_SHOWN)
    texts, titles = texts[::step], titles[::step]
    result = type(model)(model.classifier).classify(texts, titles)
    members: dict[str | None, list[int]] = {code: [] for code in model.classes}
    for row in (-result.confidence).argsort(kind="stable").tolist():
        members.setdefault(result.primary[row], []).append(row)
    classes = []
    for code, rows in sorted(members.items(), key=lambda pair: -len(pair[1])):
        keywords = [word for word, _ in model.keywords(code, _KEYWORDS_SHOWN).supporting] if code else []
        examples = [Excerpt.of(texts[row], titles[row]).beginning for row in rows[:: len(rows) // 2 + 1]]
        classes.append(
            (model.taxonomy.titled(code) if code else "In no class", step * len(rows), keywords, examples)
        )
    print_classes(classes)


def advise_teacher() -> None:
    from classmark.teacher.choice import INSTALL, missing_library

    first = f"{INSTALL}, and add" if missing_library() else "Add"
    click.echo(f"A teacher would help, above all with short texts. {first} --teacher auto.", err=True)


def _advise(model: "Model", labels: list[Any], listed: "ClassList | None") -> None:
    """Say what was not used, and what would help."""
    if not (model.provenance and model.provenance.model_labelled):
        if unlabelled := sum(not it for it in labels):
            click.echo(f"Left out {unlabelled:,} with no label, which had nothing to add.", err=True)
    elif model.method == "fitted" and not (model.provenance.teacher or (listed and listed.members)):
        advise_teacher()


def _own_up_to_dropping(topics: list[str], base: Path, out: Path) -> None:
    """The old model may hold the only copy of these topics' rules."""
    named = ", ".join(topics[:_TOPICS_NAMED]) + ", …" * (len(topics) > _TOPICS_NAMED)
    fact = f"The new rules drop {len(topics):,} of the topics of {base}: {named}."
    remedy = f"To keep them, add to the rule file that `classmark inspect --model {base} --rules` prints."
    if out.exists() and out.samefile(base):
        raise ClassmarkError(f"{fact} {remedy} To drop them, give another --out.")
    print_line(f"{fact} {remedy}", err=True)


@click.command()
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The model file.")
@click.option("--index", metavar="INDEX", help="Learn from this index's documents, in place of DATA.")
@click.option(
    "--model", "base", type=click.Path(), help="Keep what this model learned, and replace its --rules."
)
@data_options
@training_options
@teacher_option
@json_option
@access_options
def train(
    data: tuple[str, ...],
    fields: Fields,
    settings: dict[str, Any],
    out: Path,
    index: str | None,
    base: str | None,
    teacher: str | None,
    as_json: bool,
    access: "Access",
) -> None:
    """Train a model on DATA with labels, a few labels, a list of classes or rules."""
    from classmark.model.model import Model
    from classmark.model.training import Trainer
    from classmark.teacher.choice import teacher_for

    if sum(map(bool, (data, index, base))) > 1:
        raise click.UsageError("Give only one of DATA, --index and --model.")
    if base and not settings["rules"]:
        raise click.UsageError("--model changes a model's rules. Name them with --rules.")
    check_output(out, "--out")
    started = time.monotonic()
    settings["warn"] = _warn
    trainer = Trainer(**settings, teacher=teacher_for(teacher) if teacher else None, progress=progress)
    earlier = Model.load(base) if base else None
    read = remembered_fields(fields, earlier)
    if trainer.rules and not (data or index):
        model, report = trainer.with_rules(earlier.classifier if earlier else None), None
        if base and earlier and earlier.rules and (dropped := earlier.rules.missing_from(trainer.rules)):
            _own_up_to_dropping(dropped, Path(base), out)
    else:
        if index:
            columns, read = _from_index(access, index, fields)
        else:
            columns = _from_files(data, fields, trainer.rules, bool(settings.get("taxonomy")))
        total, labelled = len(columns[1]), sum(map(bool, columns[1]))
        with_labels = f", {labelled:,} of them labelled" if labelled < total else ""
        click.echo(f"Training on {total:,} documents{with_labels}.", err=True)
        model, report = trainer.train(*columns, judged=True)
        _advise(model, columns[1], settings.get("taxonomy"))
        if model.provenance and model.provenance.model_labelled and not (report or as_json):
            _show_guesses(model, columns[0], columns[2])
    model = Model(
        model.classifier,
        model.rules,
        title_field=read.title,
        text_field=read.text,
        recipe=(earlier or model).recipe,
    )
    model.save(out)
    if as_json:
        print_json({"model": model.id, "classes": len(model.classes), "held_out": report, **origin_of(model)})
    else:
        describe_model(model, report, out, time.monotonic() - started)
