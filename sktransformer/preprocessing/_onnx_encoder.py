"""Run a pretrained tokenizer and encoder. Nothing here is part of a fitted estimator."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .._optional import import_extra
from .._runtime.parallel import count_threads
from .._runtime.progress import Progress
from ._model_files import PURPOSE, ModelFiles, inspect_graph
from ._vector_cache import VectorCache

_AUTO_DELAY = 10.0  # seconds of silence under verbose="auto"
_BATCH_TOKENS = 1024  # enough for efficient matrix products, and little memory
_INPUT_NAMES = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_OUTPUT_NAMES = ("last_hidden_state", "token_embeddings")


@lru_cache(maxsize=4)
def _load_tokenizer(files: ModelFiles, max_tokens: int) -> Any:
    tokenizers = import_extra("tokenizers", "text", PURPOSE)
    # Padding and truncation are set in the JSON, which tokenizers reads alike before and after 1.0.
    settings = json.loads(files.tokenizer.read_text(encoding="utf-8"))
    settings["padding"] = None
    settings["truncation"] = {
        "direction": "Right",
        "max_length": max_tokens,
        "strategy": "LongestFirst",
        "stride": 0,
    }
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
    if hasattr(tokenizer, "compile"):  # from 1.0, only a compiled tokenizer encodes
        tokenizer = tokenizer.compile()
    n_markers = len(tokenizer.encode("").ids)
    if max_tokens <= n_markers:
        raise ValueError(
            f"max_tokens={max_tokens} leaves no room for words beside the {n_markers} markers "
            "that this model adds to each text. Raise max_tokens."
        )
    return tokenizer


@lru_cache(maxsize=2)
def _load_session(files: ModelFiles, process: int) -> tuple[Any, str]:
    """The session and the name of its per-token output. Its threads do not survive a fork."""
    runtime = import_extra("onnxruntime", "text", PURPOSE)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = count_threads()  # ONNX Runtime ignores OMP_NUM_THREADS
    # The Hub's cache links each file to another folder, from which ONNX Runtime reads no weights.
    if paths := inspect_graph(files.graph).weights:
        names = [path.relative_to(files.graph.parent).as_posix() for path in paths]
        contents = [path.read_bytes() for path in paths]
        sizes = list(map(len, contents))
        options.add_external_initializers_from_files_in_memory(names, contents, sizes)
    session = runtime.InferenceSession(str(files.graph), options, ["CPUExecutionProvider"])
    _check_inputs(files.graph, [node.name for node in session.get_inputs()])
    outputs = [node.name for node in session.get_outputs()]
    for name in _OUTPUT_NAMES:
        if name in outputs:
            return session, name
    raise ValueError(
        f"{files.graph} gives {outputs}, not one vector per token ({' or '.join(_OUTPUT_NAMES)}). "
        "Set model to an encoder that was exported for feature extraction."
    )


def _check_inputs(graph: Path, names: list[str]) -> None:
    if "input_ids" not in names or not set(names) <= set(_INPUT_NAMES):
        raise ValueError(
            f"{graph} takes {names}, but only {list(_INPUT_NAMES)} can be supplied. "
            "Set model to a text encoder that was exported for feature extraction."
        )


def split_pieces(files: ModelFiles, texts: list[str], max_tokens: int) -> list[list[str]]:
    """Return each text's word pieces, markers such as [CLS] included."""
    tokenizer = _load_tokenizer(files, max_tokens)
    return [[tokenizer.id_to_token(i) for i in tokenizer.encode(text).ids] for text in texts]


def encode(
    files: ModelFiles, texts: list[str], max_tokens: int, cache: VectorCache, verbose: bool | str
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield, for each distinct text, its positions in `texts` and its (l, width) float16 vectors.

    Vectors are streamed so that the caller can narrow them before the next batch arrives.
    """
    tokenizer = _load_tokenizer(files, max_tokens)
    positions = defaultdict(list)
    for position, text in enumerate(texts):
        positions[np.array(tokenizer.encode(text).ids, dtype="<i4").tobytes()].append(position)

    def key_of(ids: bytes) -> bytes:
        alone = b"alone" * files.is_quantised  # format 1 encoded those in batches
        return hashlib.sha256(files.fingerprint.encode() + ids + alone).digest()

    # Hits are served first: storing new vectors could otherwise evict those about to be needed.
    missing = defaultdict(list)  # by length, so that no batch needs padding
    for ids, where in positions.items():
        length = len(ids) // 4
        vectors = cache.get(key_of(ids), length) if length else None
        if vectors is not None:
            yield where, vectors
        elif length:
            missing[length].append(ids)

    done, total = 0, sum(map(len, missing.values()))
    with Progress(min(total, 1), bool(verbose), _AUTO_DELAY * (verbose == "auto")) as progress:
        for length, group in missing.items():
            # A quantised model takes its scales from the whole batch.
            size = 1 if files.is_quantised else max(1, _BATCH_TOKENS // length)
            for start in range(0, len(group), size):
                batch = group[start : start + size]
                encoded = _run(files, np.frombuffer(b"".join(batch), "<i4").reshape(-1, length))
                cache.put([key_of(ids) for ids in batch], encoded)
                done += len(batch)
                progress.report(0, done / total, f"{done}/{total} texts")
                yield from zip((positions[ids] for ids in batch), encoded, strict=True)


def _run(files: ModelFiles, ids: np.ndarray) -> np.ndarray:
    """Encode (n, l) token ids as (n, l, width)."""
    session, output = _load_session(files, os.getpid())
    arrays = (ids, np.ones_like(ids), np.zeros_like(ids), np.indices(ids.shape)[1])
    available = dict(zip(_INPUT_NAMES, arrays, strict=True))
    feed = {
        node.name: available[node.name].astype(np.int32 if "int32" in node.type else np.int64)
        for node in session.get_inputs()
    }
    try:
        vectors = session.run([output], feed)[0]
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise ValueError(
            f"{files.graph} failed on texts of {ids.shape[1]} tokens ({error}). If it takes fewer, "
            "lower max_tokens."
        ) from error
    # Rounded here, not in the cache, so that a fresh result equals a remembered one.
    vectors = vectors.astype(np.float16)
    if not np.isfinite(vectors).all():
        raise ValueError(f"{files.graph} gave NaN or values beyond float16. Use another model.")
    return vectors
