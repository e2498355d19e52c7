"""Run a pretrained tokenizer and encoder. Nothing here is part of a fitted estimator.

The output is remembered, so that a search over parameters encodes each text once.
"""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .._locks import fork_safe_lock
from .._optional import import_extra
from .._runtime.parallel import count_threads
from .._runtime.progress import Progress
from ._model_files import PURPOSE, ModelFiles

MEMORY_BYTES = 512 * 2**20
_ENTRY_OVERHEAD = 250  # bytes for an entry's key, object headers and slot in the dict
_AUTO_DELAY = 10.0  # seconds of silence under verbose="auto"
_BATCH_TOKENS = 1024  # enough for efficient matrix products, and little memory
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_OUTPUTS = ("last_hidden_state", "token_embeddings")
_lock = fork_safe_lock()


@cache
def _memory() -> Any:
    cachetools = import_extra("cachetools", "text", PURPOSE)
    return cachetools.LRUCache(MEMORY_BYTES, lambda value: len(value) + _ENTRY_OVERHEAD)


class VectorCache:
    """Bytes by key: in this process's memory, or in a file that SQLite lets processes share."""

    def __init__(self, folder: Any) -> None:
        self._file = None
        if folder is None:
            return
        path = Path(folder).expanduser() / "token-vectors-1.sqlite"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = file = sqlite3.connect(path, timeout=600)
            file.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB)")
        except (OSError, sqlite3.Error) as error:
            raise OSError(
                f"cache_dir={folder!r} cannot be used ({error}). Name a writable folder, delete "
                f"{path.name} if it is damaged, or set cache_dir=None."
            ) from error

    def close(self) -> None:
        if self._file:
            self._file.close()

    def get(self, key: bytes) -> bytes | None:
        if self._file:
            rows = self._file.execute("SELECT value FROM vectors WHERE key = ?", (key,))
            return next((value for (value,) in rows.fetchall()), None)
        with _lock:
            return _memory().get(key)

    def put(self, entries: list[tuple[bytes, bytes]]) -> None:
        with self._file or _lock:
            if self._file:
                self._file.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)
            else:
                _memory().update(entries)


@lru_cache(maxsize=4)
def load_tokenizer(files: ModelFiles, max_tokens: int) -> Any:
    tokenizers = import_extra("tokenizers", "text", PURPOSE)
    # Padding and truncation are set in the JSON, which tokenizers reads alike before and after 1.0.
    cut = {"direction": "Right", "max_length": max_tokens, "strategy": "LongestFirst", "stride": 0}
    settings = json.loads(files.tokenizer.read_bytes()) | {"padding": None, "truncation": cut}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
    if hasattr(tokenizer, "compile"):  # from 1.0, only a compiled tokenizer encodes
        tokenizer = tokenizer.compile()
    if max_tokens <= (n_markers := len(tokenizer.encode("").ids)):
        raise ValueError(f"{max_tokens=} leaves no room beside {n_markers} markers. Raise it.")
    return tokenizer


@lru_cache(maxsize=2)
def _load_session(files: ModelFiles, process: int) -> tuple[Any, str]:
    """The session and the name of its per-token output. Its threads do not survive a fork."""
    runtime = import_extra("onnxruntime", "text", PURPOSE)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = count_threads()  # ONNX Runtime ignores OMP_NUM_THREADS
    # The Hub's cache links each file to another folder, where a recent runtime reads no weights.
    hand_over = getattr(options, "add_external_initializers_from_files_in_memory", None)
    if hand_over and any(path.is_symlink() for path in files.weights):
        names = [path.relative_to(files.graph.parent).as_posix() for path in files.weights]
        contents = [path.read_bytes() for path in files.weights]
        hand_over(names, contents, list(map(len, contents)))
    session = runtime.InferenceSession(str(files.graph), options, ["CPUExecutionProvider"])
    inputs = {node.name for node in session.get_inputs()}
    outputs = {node.name for node in session.get_outputs()}
    if not {"input_ids"} <= inputs <= set(_INPUTS) or outputs.isdisjoint(_OUTPUTS):
        raise ValueError(
            f"{files.graph} turns {inputs} into {outputs}, and not some of {_INPUTS} into one of "
            f"{_OUTPUTS}. Set model to a text encoder that was exported for feature extraction."
        )
    return session, next(name for name in _OUTPUTS if name in outputs)


def encode(
    files: ModelFiles, texts: list[str], max_tokens: int, cache: VectorCache, verbose: bool | str
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield, for each distinct text, its positions in `texts` and its (l, width) float16 vectors.

    Vectors are streamed so that the caller can narrow them before the next batch arrives.
    """
    tokenizer, positions = load_tokenizer(files, max_tokens), defaultdict(list)
    for position, text in enumerate(texts):
        positions[np.array(tokenizer.encode(text).ids, dtype="<i4").tobytes()].append(position)
    positions.pop(b"", None)

    def key_of(ids: bytes) -> bytes:
        alone = b"alone" * files.is_quantised  # format 1 encoded those in batches
        return hashlib.sha256(files.fingerprint.encode() + ids + alone).digest()

    # Hits are served first: storing new vectors could otherwise evict those about to be needed.
    missing = defaultdict(list)  # by length, so that no batch needs padding
    for ids, where in positions.items():
        if known := cache.get(key_of(ids)):
            yield where, np.frombuffer(known, "<f2").reshape(len(ids) // 4, -1)
        else:
            missing[len(ids) // 4].append(ids)

    done, total = 0, sum(map(len, missing.values()))
    with Progress(min(total, 1), bool(verbose), _AUTO_DELAY * (verbose == "auto")) as progress:
        for length, group in missing.items():
            # A quantised model takes its scales from the whole batch.
            size = 1 if files.is_quantised else max(1, _BATCH_TOKENS // length)
            for batch in (group[start : start + size] for start in range(0, len(group), size)):
                encoded = _run(files, np.frombuffer(b"".join(batch), "<i4").reshape(-1, length))
                pairs = list(zip(batch, encoded, strict=True))
                cache.put([(key_of(ids), vectors.tobytes()) for ids, vectors in pairs])
                done += len(batch)
                progress.report(0, done / total, f"{done}/{total} texts")
                yield from ((positions[ids], vectors) for ids, vectors in pairs)


def _run(files: ModelFiles, ids: np.ndarray) -> np.ndarray:
    """Encode (n, l) token ids as (n, l, width)."""
    session, output = _load_session(files, os.getpid())
    arrays = (ids, np.ones_like(ids), np.zeros_like(ids), np.indices(ids.shape)[1])
    types = {own.name: "int32" if "int32" in own.type else "int64" for own in session.get_inputs()}
    feed = {name: arrays[_INPUTS.index(name)].astype(dtype) for name, dtype in types.items()}
    try:  # rounded here, not in the cache, so that a fresh result equals a remembered one
        vectors = session.run([output], feed)[0].astype("<f2")
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise ValueError(
            f"{files.graph} failed on texts of {ids.shape[1]} tokens ({error}). If it takes fewer, "
            "lower max_tokens."
        ) from error
    if not np.isfinite(vectors).all():
        raise ValueError(f"{files.graph} gave NaN or values beyond float16. Use another model.")
    return vectors
