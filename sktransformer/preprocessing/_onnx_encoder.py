"""Run a pretrained tokenizer and encoder. Nothing here is part of a fitted estimator.

The output is remembered, so that a search over parameters encodes each text once.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy import ndarray as Array

from .._optional import import_extra
from .._runtime.parallel import count_threads
from .._runtime.progress import Progress
from ._model_folder import PURPOSE, ModelFiles
from ._vector_cache import FileCache, MemoryCache, VectorCache

MEMORY_BYTES = 512 * 2**20  # about 700,000 tokens of a small model, in each process
_ENTRY_OVERHEAD = 250  # bytes for an entry's key, object headers and slot in the dict
_AUTO_DELAY = 10.0  # seconds of silence under verbose="auto"; quicker work needs no report
_BATCH_TOKENS = 1024  # enough for efficient matrix products, and little memory
# The names that exporters give to an encoder's inputs, and to its output for each token.
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_OUTPUTS = ("last_hidden_state", "token_embeddings")
# Little-endian, so that a cache's file means the same on every machine.
_ID_TYPE = np.dtype("<i4")
_VECTOR_TYPE = np.dtype("<f2")


def open_cache(folder: str | os.PathLike[str] | None) -> VectorCache:
    return MemoryCache(_memory) if folder is None else FileCache(folder)


@cache
def _memory() -> Any:
    cachetools = import_extra("cachetools", "text", PURPOSE)
    return cachetools.LRUCache(MEMORY_BYTES, lambda value: len(value) + _ENTRY_OVERHEAD)


@lru_cache(maxsize=4)
def load_tokenizer(files: ModelFiles, max_tokens: int) -> Any:
    """The model's tokenizer, set to cut a text at `max_tokens` and never to pad it."""
    tokenizers = import_extra("tokenizers", "text", PURPOSE)
    # Padding and truncation are set in the JSON, which tokenizers reads alike before and after 1.0.
    settings = json.loads(files.tokenizer.read_bytes())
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
        raise ValueError(f"{max_tokens=} leaves no room beside {n_markers} markers. Raise it.")
    return tokenizer


def encode(
    files: ModelFiles, texts: list[str], max_tokens: int, cache: VectorCache, verbose: bool | str
) -> Iterator[tuple[list[int], Array]]:
    """Yield, for each distinct text, its positions in `texts` and its (l, width) float16 vectors.

    Vectors are streamed so that the caller can narrow them before the next batch arrives.
    """
    positions = _positions_by_ids(load_tokenizer(files, max_tokens), texts)
    # Hits are served first: storing new vectors could otherwise evict those about to be needed.
    missing = defaultdict(list)  # by length, so that no batch needs padding
    for ids in positions:
        length = len(ids) // _ID_TYPE.itemsize
        remembered = cache.get(_cache_key(files, ids))
        if remembered:
            yield positions[ids], np.frombuffer(remembered, _VECTOR_TYPE).reshape(length, -1)
        else:
            missing[length].append(ids)
    for ids, vectors in _encode_missing(files, missing, cache, verbose):
        yield positions[ids], vectors


def _positions_by_ids(tokenizer: Any, texts: list[str]) -> dict[bytes, list[int]]:
    """Group the texts by their token ids, as bytes. Texts without any token are left out."""
    positions = defaultdict(list)
    for position, text in enumerate(texts):
        ids = np.array(tokenizer.encode(text).ids, _ID_TYPE).tobytes()
        if ids:
            positions[ids].append(position)
    return positions


def _cache_key(files: ModelFiles, ids: bytes) -> bytes:
    identity = files.fingerprint.encode() + ids
    if files.is_quantised:  # format 1 encoded these in batches, and its entries must not be used
        identity += b"alone"
    return hashlib.sha256(identity).digest()


def _encode_missing(
    files: ModelFiles,
    ids_by_length: dict[int, list[bytes]],
    cache: VectorCache,
    verbose: bool | str,
) -> Iterator[tuple[bytes, Array]]:
    """Run the model and fill the cache. Yields each text's ids and its vectors."""
    n_texts = sum(map(len, ids_by_length.values()))
    n_done = 0
    delay = _AUTO_DELAY if verbose == "auto" else 0.0
    with Progress(min(n_texts, 1), bool(verbose), delay) as progress:
        for batch in _batches(ids_by_length, files.is_quantised):
            batch_ids = np.frombuffer(b"".join(batch), _ID_TYPE).reshape(len(batch), -1)
            encoded = list(zip(batch, _run(files, batch_ids), strict=True))
            cache.put([(_cache_key(files, ids), vectors.tobytes()) for ids, vectors in encoded])
            n_done += len(batch)
            progress.report(0, n_done / n_texts, f"{n_done}/{n_texts} texts")
            yield from encoded


def _batches(ids_by_length: dict[int, list[bytes]], is_quantised: bool) -> Iterator[list[bytes]]:
    """Equally long texts. A quantised model takes its scales from the whole batch, so gets one."""
    for length, texts in ids_by_length.items():
        size = 1 if is_quantised else max(1, _BATCH_TOKENS // length)
        for start in range(0, len(texts), size):
            yield texts[start : start + size]


def _run(files: ModelFiles, ids: Array) -> Array:
    """Encode (n, l) token ids as (n, l, width)."""
    session, output_name = _load_session(files, os.getpid())
    inputs = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
        "position_ids": np.indices(ids.shape)[1],
    }
    feed = {
        node.name: inputs[node.name].astype(np.int32 if "int32" in node.type else np.int64)
        for node in session.get_inputs()
    }
    try:  # rounded here, not in the cache, so that a fresh result equals a remembered one
        vectors = session.run([output_name], feed)[0].astype(_VECTOR_TYPE)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise ValueError(
            f"{files.graph} failed on texts of {ids.shape[1]} tokens ({error}). If it takes fewer, "
            "lower max_tokens."
        ) from error
    if not np.isfinite(vectors).all():
        raise ValueError(f"{files.graph} gave NaN or values beyond float16. Use another model.")
    return vectors


@lru_cache(maxsize=2)
def _load_session(files: ModelFiles, process: int) -> tuple[Any, str]:
    """The session and the name of its per-token output.

    Its threads do not survive a fork, so the id of the `process` is part of the cache's key.
    """
    runtime = import_extra("onnxruntime", "text", PURPOSE)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = count_threads()  # ONNX Runtime ignores OMP_NUM_THREADS
    # The Hub's cache links each file to another folder, where a recent runtime reads no weights.
    # They are handed over here, where `contents` stays alive until the session has copied them.
    hand_over = getattr(options, "add_external_initializers_from_files_in_memory", None)
    if hand_over and any(path.is_symlink() for path in files.weights):
        names = [path.relative_to(files.graph.parent).as_posix() for path in files.weights]
        contents = [path.read_bytes() for path in files.weights]
        hand_over(names, contents, list(map(len, contents)))
    session = runtime.InferenceSession(str(files.graph), options, ["CPUExecutionProvider"])
    return session, _token_output_name(session, files)


def _token_output_name(session: Any, files: ModelFiles) -> str:
    """Raises unless the graph is a text encoder, all of whose inputs are known."""
    inputs = {node.name for node in session.get_inputs()}
    outputs = {node.name for node in session.get_outputs()}
    token_outputs = [name for name in _OUTPUTS if name in outputs]
    if "input_ids" not in inputs or not inputs.issubset(_INPUTS) or not token_outputs:
        raise ValueError(
            f"{files.graph} turns {inputs} into {outputs}, and not some of {_INPUTS} into one of "
            f"{_OUTPUTS}. Set model to a text encoder that was exported for feature extraction."
        )
    return token_outputs[0]
