"""From `--teacher auto|NAME|FOLDER` to an encoder. Nothing else in classmark downloads a model."""

import os
import re
from collections.abc import Container, Sequence
from importlib.util import find_spec

from classmark.engine.errors import ClassmarkError
from classmark.model.unlabelled.teacher import TeacherFor

AUTO = "auto"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LIBRARIES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
_JUDGED_TEXTS = 1000
_KNOWN_WORDS = 0.6  # of a text's longer words. English has about 0.85, and French, the nearest, 0.45.
_ENGLISH_TEXTS = 0.7
_LONGER_WORDS = re.compile(r"[^\W\d_]{4,}|[^\x00-\u024f\W]+")
INSTALL = "Install classmark's extra `teacher` (in its checkout: pip install '.[teacher]')"


def missing_library() -> str | None:
    return next((name for name in _LIBRARIES if not find_spec(name)), None)


def teacher_for(choice: str | os.PathLike[str] | TeacherFor) -> TeacherFor:
    """The hub is asked at once, so that a fault shows before the documents are read."""
    if callable(choice):
        return choice
    if missing := missing_library():
        raise ClassmarkError(f"A teacher needs {missing}, which is not installed. {INSTALL}.")
    from classmark.teacher.encoder import Encoder, vocabulary_of

    if choice != AUTO:
        encoder = Encoder(os.fspath(choice))
        return lambda _: encoder
    english = vocabulary_of(ENGLISH)
    return lambda texts: Encoder(suited_to(texts, english))


def suited_to(texts: Sequence[str], english: Container[str]) -> str:
    """The English encoder is quicker and better, if it knows the words. The other reads fifty languages."""
    split = (_LONGER_WORDS.findall(text.lower()) for text in texts[:_JUDGED_TEXTS])
    shares = [sum(it.isascii() and it in english for it in words) / len(words) for words in split if words]
    known = sum(share >= _KNOWN_WORDS for share in shares)
    return ENGLISH if known >= _ENGLISH_TEXTS * len(shares) else MULTILINGUAL
