"""A pretrained sentence encoder, from a folder or the Hugging Face hub. It needs the extra `teacher`."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from tokenizers import Tokenizer, Truncation

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress, unwatched
from classmark.teacher.network import ONNX_FILES, WEIGHTS_FILE, Floats, open_network

MOST_TOKENS = 128  # of a text. Its subject shows by then, and the time grows faster than the length.
_BATCH_TOKENS = 1024
_MOST_THREADS = 16
_TOKENISER = "tokenizer.json"
_SETTINGS = ("config.json", _TOKENISER, "1_Pooling/config.json")


@contextmanager
def _from_hub(name: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError:
        raise ClassmarkError(f'There is no folder "{name}" to read a teacher from. Check the path.') from None
    except Exception as error:  # the client's errors have no common base
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        reason = "it cannot be reached" if response is None else f"it answered {response.status_code}"
        raise ClassmarkError(
            f'The teacher "{name}" is no folder, and could not be fetched from the Hugging Face hub: '
            f"{reason}. Check the name and the network, or give --teacher a folder that holds the model."
        ) from None


def _fetch(name: str) -> Path:
    """Only the files that are needed: a repository often holds its weights in five forms."""
    with _from_hub(name):
        kept = {file: try_to_load_from_cache(name, file) for file in (*_SETTINGS, *ONNX_FILES, WEIGHTS_FILE)}
        found = {file: path for file, path in kept.items() if isinstance(path, str)}
        if {"config.json", _TOKENISER} <= found.keys() and found.keys() - set(_SETTINGS):
            return Path(found["config.json"]).parent  # with no call, so that later runs give the same model
        folder = Path(snapshot_download(name, allow_patterns=[*_SETTINGS, *(f"{it}*" for it in ONNX_FILES)]))
        if not any((folder / file).is_file() for file in ONNX_FILES):
            folder = Path(snapshot_download(name, allow_patterns=[*_SETTINGS, WEIGHTS_FILE]))
    return folder


def vocabulary_of(name: str) -> frozenset[str]:
    """The words and pieces that a model on the hub knows. Its weights are not fetched."""
    with _from_hub(name):
        path = try_to_load_from_cache(name, _TOKENISER)
        if not isinstance(path, str):
            path = f"{snapshot_download(name, allow_patterns=_TOKENISER)}/{_TOKENISER}"
    return frozenset(_settings(Path(path))["model"]["vocab"])


def _settings(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


class Encoder:
    def __init__(self, name: str) -> None:
        is_folder = os.path.isdir(name)  # noqa: PTH112 (Path.is_dir can raise)
        folder = Path(name) if is_folder else _fetch(name)
        self.name = folder.resolve().name if is_folder else name  # a model file should hold no local path
        try:
            if not (folder / _TOKENISER).is_file():
                raise ClassmarkError("it has no tokenizer.json")
            config, _, pooling = (folder / file for file in _SETTINGS)
            self._tokeniser = Tokenizer.from_file(folder / _TOKENISER).compile()
            self._network = open_network(folder, _settings(config))
            self._takes_first = bool(_settings(pooling).get("pooling_mode_cls_token"))
            self.encode(["A trial."])
        except Exception as error:  # nor have those of the three libraries that read the files
            raise ClassmarkError(
                f'The teacher "{name}" cannot be used: {error}. '
                "Name a sentence-transformers model, or export this one to ONNX."
            ) from None

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self._tokeniser.encode_batch(texts, padding=None, truncation=Truncation(MOST_TOKENS))
        return [encoding.ids for encoding in encodings]

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._tokens(texts)))

    def encode(self, texts: Sequence[str], progress: Progress = unwatched) -> Floats:
        """(texts, width), each row of length 1."""
        tokens, batches = self._tokens(texts), []
        order = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        for length, group in groupby(order, lambda row: len(tokens[row])):
            rows, size = list(group), _BATCH_TOKENS // length
            batches += [rows[first : first + size] for first in range(0, len(rows), size)]

        def pooled(rows: list[int]) -> Floats:
            states = self._network(np.array([tokens[row] for row in rows], np.int64))
            return states[:, 0].copy() if self._takes_first else np.asarray(states.mean(axis=1))

        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            done = (vector for batch in pool.map(pooled, batches) for vector in batch)
            try:
                steps = progress(order, "The teacher reads")
                vectors = np.stack([vector for _, vector in zip(steps, done, strict=True)])
            finally:
                pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every batch
        vectors = vectors[np.argsort(order)]
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
