"""libyaml's events, with lighter ones for texts.

PyYAML's C module makes each text's event by a class written in Python, which takes a third of its time. It
has no setting for that class, so ours stands in for it while a batch is read. Only `yaml.parse` and
`yaml.emit`, with the C classes and in another thread, could meet it.
"""

from collections.abc import Callable, Iterator
from itertools import chain, repeat
from operator import call
from threading import Lock
from typing import Any

import msgspec
import yaml
from yaml import _yaml

_BATCH = 128
_STANDING_IN = Lock()


class Text(msgspec.Struct, eq=False, gc=False):
    """The fields are those of `yaml.ScalarEvent`."""

    anchor: str | None
    tag: str | None
    implicit: tuple[bool, bool]
    value: str
    start_mark: Any
    end_mark: Any
    style: str | None  # the quote or block sign that YAML took off


def events(source: bytes) -> Iterator[Any]:
    """After the stream's end comes None, without end."""
    return chain.from_iterable(_batches(yaml.CBaseLoader(source).get_event))


def _batches(next_event: Callable[[], Any]) -> Iterator[list[Any]]:
    while True:
        batch: list[Any] = []
        try:
            _read(next_event, batch)
        except yaml.YAMLError:
            yield batch  # a mistake in these comes first
            raise
        yield batch


def _read(next_event: Callable[[], Any], batch: list[Any]) -> None:
    names = vars(_yaml)
    with _STANDING_IN:
        try:
            names["ScalarEvent"] = Text
            batch += map(call, repeat(next_event, _BATCH))
        finally:
            names["ScalarEvent"] = yaml.ScalarEvent
