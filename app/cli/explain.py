"""`classmark explain` and `classmark inspect`: seeing inside a model."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from classmark.cli.options import json_option, model_option, origin_of, print_json, print_line
from classmark.engine.errors import ClassmarkError

if TYPE_CHECKING:
    from classmark.engine.classifier import Explanation
    from classmark.engine.result import Classification
    from classmark.engine.taxonomy import Taxonomy


def _named_values(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("write the field's name and its text: author=Smith")
    return dict(pair.split("=", 1) for pair in given)


def _print_steps(explanation: "Explanation", taxonomy: "Taxonomy") -> None:
    from rich.cells import cell_len, set_cell_size

    steps = explanation.steps
    columns = {
        "keyword": [step.keyword for step in steps],
        "supports": [taxonomy.name(step.supports) for step in steps],
        "buffer": [step.buffer or "" for step in steps],
        "magnitude": [f"{step.magnitude:.3f}" for step in steps],
        "direction": [taxonomy.name(step.direction) for step in steps],
        "information": [f"{step.information:+.3f}" for step in steps],
        "1-magnitude": [f"{1 - step.magnitude:.3f}" for step in steps],
        "entropy/2": [f"{step.entropy / 2:.3f}" for step in steps],
        "note": [step.note for step in steps],
    }
    shown = [[name, *cells] for name, cells in columns.items() if any(cells)]
    widths = [max(map(cell_len, column)) for column in shown]
    for row in zip(*shown, strict=True):
        print_line("  ".join(map(set_cell_size, row, widths)).rstrip())


def _print_decision(explanation: "Explanation", decision: "Classification", taxonomy: "Taxonomy") -> None:
    length = len(explanation.title) + len(explanation.text)
    stopped = explanation.read < length
    click.echo(
        f"\nStopped after {explanation.read:,} characters."
        if stopped
        else "\nRead to the end: never stopped early."
    )
    likeliest = [f"{taxonomy.titled(code)} {share:.3f}" for code, share in explanation.posterior]
    if likeliest and taxonomy.names:
        click.echo("Likeliest:")
        for line in likeliest:
            print_line(f"  {line}")
    elif likeliest:
        print_line("Posterior: " + ", ".join(likeliest))
    if decision.primary is None:
        click.echo("unclassified: the text holds too little evidence for any class.")
    else:
        also = f", secondary {taxonomy.titled(decision.secondary)}" if decision.secondary else ""
        primary = taxonomy.titled(decision.primary)
        print_line(f"{decision.status}: {primary} (confidence {decision.confidence:.3f}){also}")


@click.command()
@model_option
@click.argument("text")
@click.option("--title", default="", show_default=False, help="The text's title.")
@click.option(
    "--field", "fields", multiple=True, metavar="NAME=TEXT", callback=_named_values, help="For rules."
)
@click.option("--topic", "topics", multiple=True, help="Show this topic's evidence, met or not.")
@json_option
def explain(
    model_path: Path, text: str, title: str, fields: dict[str, str], topics: tuple[str, ...], as_json: bool
) -> None:
    """Show how TEXT (`-` for standard input) is read, keyword by keyword."""
    from dataclasses import asdict

    from classmark.files.opening import STANDARD_INPUT, as_text, open_bytes
    from classmark.model.model import Model

    model = Model.load(model_path)
    if text == STANDARD_INPUT:
        with open_bytes(text) as stream:
            text = as_text(stream, None).read()
    text, title = (field.encode(errors="replace").decode() for field in (text, title))  # printable
    explanation, evidence = model.explain(text, title), model.evidence(text, title, fields, topics)
    decision = model.classify([text], [title], {name: [value] for name, value in fields.items()})[0]
    if as_json:
        stepped = (code for step in explanation.steps for code in (step.supports, step.direction))
        names = model.taxonomy.names_of([*decision.codes, *dict(explanation.posterior), *stepped])
        print_json(
            {
                **decision._asdict(),
                **asdict(explanation),
                "names": names,
                "topics": evidence,
                **origin_of(model),
            }
        )
        return
    _print_steps(explanation, model.taxonomy)
    _print_decision(explanation, decision, model.taxonomy)
    for note in model.notes:
        print_line(note)
    for tree in evidence:
        click.echo("\n".join(["", *tree.lines()]))


@click.command()
@model_option
@click.argument("codes", nargs=-1)
@click.option("--class", "more_codes", multiple=True, metavar="CODE", help="The same as an argument.")
@click.option("--top", type=click.IntRange(1, 30), default=12, help="Keywords for, and as many against.")
@click.option("--rules", "as_rules", is_flag=True, help="Print the model's rules as a rule file instead.")
@json_option
def inspect(
    model_path: Path,
    codes: tuple[str, ...],
    more_codes: tuple[str, ...],
    top: int,
    as_rules: bool,
    as_json: bool,
) -> None:
    """List the strongest keywords for and against the classes CODES, or all classes. A name will do too."""
    from classmark.model.model import Model

    if as_rules and (codes or more_codes or as_json):
        raise click.UsageError("--rules prints all the rules, as YAML. Give it no class and no --json.")
    model = Model.load(model_path)
    if as_rules:
        if not model.rules:
            raise ClassmarkError(f"{model_path} has no rules. Add some with `classmark train --rules`.")
        click.echo(model.rules.as_file().encode(), nl=False)  # UTF-8, whatever the terminal's encoding
        return
    chosen = [code for it in codes + more_codes for code in model.taxonomy.find(it)]
    keywords = {code: model.keywords(code, top) for code in chosen or model.classes}
    if as_json:
        fields = {"title": model.title_field, "text": model.text_fields}
        about = {"model": model.id, "method": model.method, "fields": fields, **origin_of(model)}
        print_json({**about, "classes": keywords, "names": model.taxonomy.names_of(keywords)})
        return
    click.echo(f"Model {model.id}: {model.method}, {len(model.classes):,} classes")
    print_line(f"Title field: {model.title_field or 'none'}. Text fields: {', '.join(model.text_fields)}.")
    for note in model.notes:
        print_line(note)
    for code, listed in keywords.items():
        name = model.taxonomy.name(code)
        click.echo()
        print_line(code if name == code else f"{code}: {name}")
        if synonyms := model.taxonomy.synonyms.get(code):
            print_line(f"  {'names':8} " + "; ".join(synonyms))
        for side, pairs in (
            (("for", listed.supporting), ("against", listed.opposing)) if listed.supporting else ()
        ):
            print_line(f"  {side:8} " + ", ".join(word for word, _ in pairs))
