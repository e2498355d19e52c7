"""What a pretrained encoder's folder holds, and what its files say."""

import hashlib
import json
import mmap
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

PURPOSE = "TextEmbedder with a pretrained model"
GRAPH_NAMES = ["onnx/model.onnx", "model.onnx"]
SETTINGS_NAMES = ["config.json", "tokenizer_config.json"]
SETTINGS_NAMES += ["sentence_bert_config.json", "config_sentence_transformers.json"]
NEEDS = 'A model needs tokenizer.json and [onnx/]model.onnx, as "Xenova/all-MiniLM-L6-v2" has.'
USUAL_LIMIT = 512  # tokens, for a model that does not say
# These number their positions from 2.
_OFFSET_MODELS = ("roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "mpnet", "longformer")
# In the graph's protobuf: the entry that names a file of weights, up to the name's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


class ModelFiles(NamedTuple):
    graph: Path
    tokenizer: Path
    weights: tuple[Path, ...]  # none if the graph holds its own
    is_quantised: bool
    fingerprint: str  # of the tokenizer, the graph and its weights
    revision: str | None  # the Hub's commit; None for a folder


def open_folder(folder: Path, revision: str | None) -> ModelFiles:
    if not (graph := find_graph(folder)):
        raise FileNotFoundError(f"The model in {folder} has no ONNX file. {NEEDS}")
    tokenizer, (weights, is_quantised) = folder / "tokenizer.json", inspect_graph(graph)
    for needed in (tokenizer, *weights):
        if not needed.is_file():
            raise FileNotFoundError(f"The model has no {needed.name}. Put it at {needed}.")
    digest = fingerprint([tokenizer, graph, *weights])
    return ModelFiles(graph, tokenizer, weights, is_quantised, digest, revision)


def find_graph(folder: Path) -> Path | None:
    return next((folder / name for name in GRAPH_NAMES if (folder / name).is_file()), None)


def read_settings(folder: Path) -> tuple[int, str, bool]:
    """The most tokens that the model takes, its prefix, and whether it wants lower case."""
    paths = (folder / name for name in SETTINGS_NAMES)
    contents = (json.loads(path.read_bytes()) if path.is_file() else {} for path in paths)
    model, tokenizer, sentences, prompts = contents
    offset = 2 * (model.get("model_type") in _OFFSET_MODELS)
    positions = (model.get("max_position_embeddings") or 0) - offset
    limits = positions, tokenizer.get("model_max_length"), sentences.get("max_seq_length")
    limit = min((n for n in limits if isinstance(n, int) and 0 < n < 10**9), default=USUAL_LIMIT)
    prefix = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), "")
    return limit, prefix, bool(sentences.get("do_lower_case"))


def fingerprint(paths: list[Path]) -> str:
    return hashlib.sha256(b"".join(map(_digest, paths))).hexdigest()


def _until_edited(read: Callable[[Path], Any]) -> Callable[[Path], Any]:
    """Remember what a function found in a file, while the file keeps its size and time."""
    remembering = lru_cache(maxsize=1024)(lambda path, *_: read(path))
    return lambda path: remembering(path, path.stat().st_size, path.stat().st_mtime_ns)


@_until_edited
def inspect_graph(path: Path) -> tuple[tuple[Path, ...], bool]:
    """The files in which it keeps its weights, and whether it is quantised."""
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty. Delete it, and download or export the model again.")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = {data[m.end() : m.end() + ord(m[1])].decode() for m in _LOCATION.finditer(data)}
        is_quantised = data.find(b"DynamicQuantize") >= 0 or data.find(b"QAttention") >= 0
    if outside := [name for name in names if ".." in Path(name).parts or Path(name).is_absolute()]:
        raise ValueError(f"{path} has weights outside its folder, in {outside[0]}. Export it anew.")
    return tuple(path.parent / name for name in sorted(names)), is_quantised


@_until_edited
def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
