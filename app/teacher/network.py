"""An encoder's network in ONNX Runtime: the publisher's own ONNX file, or a graph built around its weights.

Most encoders are BERT or MPNet, and some are saved as safetensors alone. Building
their graph here spares users several gigabytes of PyTorch.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from classmark.engine.errors import ClassmarkError

ONNX_FILES = ("onnx/model.onnx", "model.onnx")
WEIGHTS_FILE = "model.safetensors"

Floats = NDArray[np.float32]
Network = Callable[[NDArray[np.int64]], Floats]
"""From (texts, tokens) ids to (texts, tokens, width) states. A batch's texts are equally long: no padding."""

# A layer's query, key, value, their output, its norm, the wide step, the narrow step, and its norm.
_FEED_FORWARD = ("intermediate.dense", "output.dense", "output.LayerNorm")
_BERT = (
    *(f"attention.self.{part}" for part in ("query", "key", "value")),
    *("attention.output.dense", "attention.output.LayerNorm", *_FEED_FORWARD),
)
_MPNET = (*(f"attention.attn.{part}" for part in "qkvo"), "attention.LayerNorm", *_FEED_FORWARD)
# By model type: a layer's parts, and the row of the first token's position. Only types whose vectors were
# compared with their publisher's are here, since a slip would go unnoticed.
_FAMILIES = {"bert": (_BERT, 0), "mpnet": (_MPNET, 2)}


def open_network(folder: Path, config: Mapping[str, Any]) -> Network:
    for name in ONNX_FILES:
        if (folder / name).is_file():
            return partial(_run_exported, _session(str(folder / name)))
    is_plain = config.get("position_embedding_type", "absolute") == "absolute" and (
        config.get("hidden_act") == "gelu"
    )
    if config.get("model_type") not in _FAMILIES or not is_plain or not (folder / WEIGHTS_FILE).is_file():
        raise ClassmarkError(
            f"it has neither {ONNX_FILES[0]} nor a {WEIGHTS_FILE} of the type {', '.join(_FAMILIES)}"
        )
    return _Built(load_file(folder / WEIGHTS_FILE), config)


def _session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # batches run side by side, which wastes less than sharing one
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _run_exported(session: Any, ids: NDArray[np.int64]) -> Floats:
    known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return np.asarray(session.run(None, {it.name: known[it.name] for it in session.get_inputs()})[0])


class _Built:
    """The layers run in the graph. Tokens are looked up outside it, since their table is most of a model."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], config: Mapping[str, Any]) -> None:
        parts, first_position = _FAMILIES[config["model_type"]]
        words = "embeddings.word_embeddings.weight"
        prefix = next((name for name in weights if name.endswith(words)), words).removesuffix(words)
        weights = {name.removeprefix(prefix): np.asarray(it, np.float32) for name, it in weights.items()}
        self._words = weights[words]
        self._positions = weights["embeddings.position_embeddings.weight"][first_position:]
        self._positions = self._positions + weights.get("embeddings.token_type_embeddings.weight", [0])[0]
        self._distances = weights.get("encoder.relative_attention_bias.weight")
        heads = config["num_attention_heads"]
        graph = _Graph(weights, heads, config.get("layer_norm_eps", 1e-12))
        states = graph.norm("tokens", "embeddings.LayerNorm")
        for layer in range(config["num_hidden_layers"]):
            states = graph.layer(states, *(f"encoder.layer.{layer}.{part}" for part in parts))
        self._session = _session(graph.serialised(states))

    def __call__(self, ids: NDArray[np.int64]) -> Floats:
        length = ids.shape[1]
        bias = np.zeros((1, 1, 1), np.float32)
        if self._distances is not None:
            bias = np.ascontiguousarray(self._distances[_distance_buckets(length)].transpose(2, 0, 1))
        tokens = self._words[ids] + self._positions[:length]
        return np.asarray(self._session.run(None, {"tokens": tokens, "bias": bias})[0])


def _distance_buckets(length: int) -> NDArray[np.intp]:
    """MPNet's 16 each way: one for each distance under 8, then ever wider ones up to 128."""
    ahead = np.arange(length) - np.arange(length)[:, None]
    apart = np.abs(ahead)
    far = 8 + (2 * np.log2(np.maximum(apart, 8) / 8)).astype(np.intp)
    return np.asarray(16 * (ahead > 0) + np.where(apart < 8, apart, np.minimum(far, 15)))


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Mapping[str, Floats], heads: int, epsilon: float) -> None:
        self._weights, self._heads, self._epsilon = weights, heads, epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def _constant(self, value: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _dense(self, states: str, part: str, scale: float = 1.0) -> str:
        weight, bias = (self._weights[f"{part}.{kind}"] * scale for kind in ("weight", "bias"))
        return self._node("Add", self._node("MatMul", states, self._constant(weight.T)), self._constant(bias))

    def _by_head(self, states: str, order: tuple[int, ...]) -> str:
        split = self._node("Reshape", states, self._constant(np.array([0, 0, self._heads, -1], np.int64)))
        return self._node("Transpose", split, perm=order)

    def norm(self, states: str, part: str) -> str:
        shape = (self._constant(self._weights[f"{part}.{kind}"]) for kind in ("weight", "bias"))
        return self._node("LayerNormalization", states, *shape, epsilon=self._epsilon)

    def layer(self, states: str, *parts: str) -> str:
        query, key, value, joined, joined_norm, wide, narrow, narrow_norm = parts
        scale = math.sqrt(self._heads / len(self._weights[f"{query}.bias"]))
        queries = self._by_head(self._dense(states, query, scale), (0, 2, 1, 3))
        scores = self._node("MatMul", queries, self._by_head(self._dense(states, key), (0, 2, 3, 1)))
        attention = self._node("Softmax", self._node("Add", scores, "bias"))
        heads = self._node("MatMul", attention, self._by_head(self._dense(states, value), (0, 2, 1, 3)))
        heads = self._node("Transpose", heads, perm=(0, 2, 1, 3))
        heads = self._node("Reshape", heads, self._constant(np.array([0, 0, -1], np.int64)))
        states = self.norm(self._node("Add", self._dense(heads, joined), states), joined_norm)
        widened = self._node("Gelu", self._dense(states, wide))
        return self.norm(self._node("Add", self._dense(widened, narrow), states), narrow_norm)

    def serialised(self, result: str) -> bytes:
        tokens, bias, states = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3)
            for name in ("tokens", "bias", result)
        )
        graph = helper.make_graph(self._nodes, "encoder", [tokens, bias], [states], self._constants)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
        return bytes(model.SerializeToString())
