"""A rule file from what a model keeps of one. It means the same, but has lost its comments and layout."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import yaml

from classmark.topics.language.expressions import WEIGHT_UNIT, Definition
from classmark.topics.language.syntax import PREFIX, TOKEN, TYPOGRAPHY, with_plain_signs


def topic_entry(definition: Definition, hidden: bool, force: Sequence[str], veto: Sequence[str]) -> object:
    """What stands after a topic's name, with no setting that it need not have."""
    weights: Counter[str] = Counter()
    for rule, weight in zip(definition.evidence, definition.weights, strict=True):
        weights[_as_written(rule)] += weight  # a plain list may repeat a rule, and a mapping may not
    settings = {
        "when": _one_or_list([*map(_as_written, definition.when)]),
        "evidence": {rule: _number(weight) for rule, weight in weights.items()},
        "hidden": hidden,
        "force": _one_or_list(force),
        "veto": _one_or_list(veto),
    }
    given: dict[str, object] = {name: value for name, value in settings.items() if value}
    if weights:
        given["threshold"] = _number(definition.threshold)
    return given["when"] if list(given) == ["when"] else given


def rule_file(language: str, entries: Mapping[str, object]) -> str:
    content = {**({} if language == "english" else {"language": language}), "topics": dict(entries)}
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=math.inf)


def _as_written(rule: str) -> str:
    """On one line. To the release that built a model, full-width signs may have been mere punctuation."""
    rule = " ".join(rule.splitlines()).strip()
    return rule if rule.isascii() else TOKEN.sub(_quoted_if_need_be, rule.translate(TYPOGRAPHY))


def _quoted_if_need_be(token: re.Match[str]) -> str:
    if with_plain_signs(token[1]) == token[1]:
        return token[0]
    prefix = PREFIX.fullmatch(token[1])
    word = prefix[3] if prefix else token[1]
    return f'{token[0].removesuffix(word)}"{word}"'


def _one_or_list(texts: Sequence[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else list(texts)


def _number(millionths: int) -> float:
    return millionths / WEIGHT_UNIT if millionths % WEIGHT_UNIT else millionths // WEIGHT_UNIT
