"""A pretrained encoder's folder: which files it has, and what they say."""

import hashlib
import json
import mmap
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

PURPOSE = "TextEmbedder with a pretrained model"  # for the message about a missing extra
NEEDS = 'A model needs tokenizer.json and [onnx/]model.onnx, as "Xenova/all-MiniLM-L6-v2" has.'
GRAPH_NAMES = ["onnx/model.onnx", "model.onnx"]  # where exporters put it; the first is preferred
SETTINGS_NAMES = [  # each may set a length, a prefix or lower case, and each may be absent
    "config.json",
    "tokenizer_config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
]
USUAL_LIMIT = 512  # tokens, for a model that does not say
_NO_LIMIT = 10**9  # a tokenizer without a limit states an enormous one
# These number their positions from 2.
_OFFSET_MODELS = ("roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "mpnet", "longformer")
# In the graph's protobuf: the entry that names a file of weights, up to the name's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
_QUANTISING_OPERATORS = (b"DynamicQuantize", b"QAttention")  # their scales depend on the batch

Finding = TypeVar("Finding")


class ModelFiles(NamedTuple):
    graph: Path
    tokenizer: Path
    weights: tuple[Path, ...]  # none if the graph holds its own
    is_quantised: bool
    fingerprint: str  # of the tokenizer, the graph and its weights
    revision: str | None  # the Hub's commit; None for a folder


class ModelSettings(NamedTuple):
    max_tokens: int
    prefix: str  # goes before each text
    lower_case: bool


def open_folder(folder: Path, revision: str | None) -> ModelFiles:
    """Raises `FileNotFoundError` unless the model is whole."""
    graph = find_graph(folder)
    if graph is None:
        raise FileNotFoundError(f"The model in {folder} has no ONNX file. {NEEDS}")
    tokenizer = folder / "tokenizer.json"
    weights, is_quantised = inspect_graph(graph)
    for needed in (tokenizer, *weights):
        if not needed.is_file():
            raise FileNotFoundError(f"The model has no {needed.name}. Put it at {needed}.")
    digest = fingerprint([tokenizer, graph, *weights])
    return ModelFiles(graph, tokenizer, weights, is_quantised, digest, revision)


def find_graph(folder: Path) -> Path | None:
    for name in GRAPH_NAMES:
        if (folder / name).is_file():
            return folder / name
    return None


def read_settings(folder: Path) -> ModelSettings:
    model, tokenizer, sentences, prompts = (_read_json(folder / name) for name in SETTINGS_NAMES)
    n_positions = model.get("max_position_embeddings") or 0
    if model.get("model_type") in _OFFSET_MODELS:
        n_positions -= 2
    stated = [n_positions, tokenizer.get("model_max_length"), sentences.get("max_seq_length")]
    limits = [limit for limit in stated if isinstance(limit, int) and 0 < limit < _NO_LIMIT]
    prompts_by_name = prompts.get("prompts") or {}
    return ModelSettings(
        max_tokens=min(limits, default=USUAL_LIMIT),
        prefix=prompts_by_name.get(prompts.get("default_prompt_name"), ""),
        lower_case=bool(sentences.get("do_lower_case")),
    )


def _read_json(path: Path) -> dict[Any, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def fingerprint(paths: list[Path]) -> str:
    return hashlib.sha256(b"".join(map(_digest, paths))).hexdigest()


def _cached_until_edited(read: Callable[[Path], Finding]) -> Callable[[Path], Finding]:
    """Remember what a function found in a file, while the file keeps its size and time."""

    @lru_cache(maxsize=1024)
    def read_version(path: Path, size: int, modified: int) -> Finding:
        return read(path)

    def read_current(path: Path) -> Finding:
        status = path.stat()
        return read_version(path, status.st_size, status.st_mtime_ns)

    return read_current


@_cached_until_edited
def inspect_graph(path: Path) -> tuple[tuple[Path, ...], bool]:
    """The files in which it keeps its weights, and whether it is quantised."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty. Delete it, and download or export the model again.")
    # Searching the bytes needs neither the onnx package nor the memory to parse a large graph.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as graph:
        names = sorted(_weight_file_names(graph))
        is_quantised = any(graph.find(operator) >= 0 for operator in _QUANTISING_OPERATORS)
    for name in names:
        if ".." in Path(name).parts or Path(name).is_absolute():
            raise ValueError(f"{path} has weights outside its folder, in {name}. Export it anew.")
    return tuple(path.parent / name for name in names), is_quantised


def _weight_file_names(graph: mmap.mmap) -> set[str]:
    names = set()
    for match in _LOCATION.finditer(graph):
        length = ord(match[1])
        names.add(graph[match.end() : match.end() + length].decode())
    return names


@_cached_until_edited
def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
