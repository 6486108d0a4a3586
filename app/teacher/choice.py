"""From `--teacher auto|NAME|FOLDER` to an encoder. Nothing else in classmark downloads a model."""

import os
import re
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

from classmark.engine.errors import ClassmarkError
from classmark.model.unlabelled.teacher import Teacher, TeacherFor

AUTO = "auto"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LIBRARIES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
_JUDGED_TEXTS = 1000
_ENGLISH_WORDS = 0.12  # of a text's words. English prose has a third or more on the list.
_ENGLISH_TEXTS = 0.8


def teacher_for(choice: str | os.PathLike[str] | TeacherFor) -> TeacherFor:
    """A named teacher is fetched at once, so that a fault shows before the documents are read."""
    if callable(choice):
        return choice
    if missing := [name for name in _LIBRARIES if not find_spec(name)]:
        raise ClassmarkError(
            f"A teacher needs {missing[0]}, which is not installed. Run: pip install 'classmark[teacher]'"
        )
    from classmark.teacher.encoder import Encoder

    opened = cache(Encoder)
    if choice != AUTO:
        opened(os.fspath(choice))

    def suited(texts: Sequence[str]) -> Teacher:
        return opened(suited_to(texts) if choice == AUTO else os.fspath(choice))

    return suited


def suited_to(texts: Sequence[str]) -> str:
    """The English encoder is quicker and better, but only there. The other reads fifty languages."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    split = (re.findall(r"[^\W\d_]+", text.lower()) for text in texts[:_JUDGED_TEXTS])
    shares = [sum(map(ENGLISH_STOP_WORDS.__contains__, words)) / len(words) for words in split if words]
    english = sum(share >= _ENGLISH_WORDS for share in shares)
    return ENGLISH if english >= _ENGLISH_TEXTS * len(shares) else MULTILINGUAL
