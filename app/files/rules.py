"""Rule files, and the fields of records that rules read."""

import io
import os
import re

from classmark.engine.errors import ClassmarkError
from classmark.files.opening import as_text, name_of, open_bytes
from classmark.topics.rules import Rules

MOST_CHARACTERS = 500_000_000
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_rules(rules: Rules | str | os.PathLike[str], encoding: str | None = None) -> Rules:
    """Compile a rule file. Rules that are compiled already come back as they are."""
    if isinstance(rules, Rules):
        return rules
    path = os.fspath(rules)
    with open_bytes(path) as stream:
        source = rule_text(stream, name_of(path), encoding, "name its --encoding")
    return Rules.parse(source, name_of(path))


def rule_text(stream: io.BufferedReader, name: str, encoding: str | None, remedy: str) -> str:
    """A rule file's characters. `remedy` says how to give another encoding."""
    source = as_text(stream, encoding).read(MOST_CHARACTERS + 1)
    if len(source) > MOST_CHARACTERS:
        raise ClassmarkError(f"{name} is over {MOST_CHARACTERS:,} characters long. Split it.")
    if not source.isascii() and (stray := _UNDECODED.search(source)):
        line, column = (
            source.count("\n", 0, stray.start()) + 1,
            stray.start() - source.rfind("\n", 0, stray.start()),
        )
        raise ClassmarkError(
            f"{name}, line {line}, column {column}: this is not {encoding or 'UTF-8'}. "
            f"Save the file as UTF-8, or {remedy}."
        )
    return source
