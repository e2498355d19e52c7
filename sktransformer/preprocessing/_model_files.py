"""A pretrained encoder's files: in a folder or from the Hugging Face Hub, and what they say."""

import hashlib
import json
import mmap
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from .._checks import warn
from .._optional import import_extra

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
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_absent: set[tuple[str, str, str]] = set()  # files whose absence the Hub's cache cannot note


class ModelFiles(NamedTuple):
    graph: Path
    tokenizer: Path
    weights: tuple[Path, ...]  # none if the graph holds its own
    is_quantised: bool
    fingerprint: str  # of the tokenizer, the graph and its weights
    revision: str | None  # the Hub's commit; None for a folder


def find_model(model: str | os.PathLike[str], revision: str | None = None) -> ModelFiles:
    """Download only what the cache lacks. A fitted embedder gives its ``revision``."""
    if (folder := Path(model).expanduser()).is_dir():
        return open_folder(folder, None)
    if not isinstance(model, str) or not _HUB_NAME.fullmatch(model) or folder.exists():
        raise FileNotFoundError(f"{model=} is neither a folder nor a name. {NEEDS}")
    for module in "huggingface_hub.constants", "huggingface_hub.errors", "huggingface_hub":
        hub = import_extra(module, "text", PURPOSE)
    if (cached := _in_cache(hub, model, revision)) and revision:  # it needs no settings
        return cached
    try:  # another program may have cached the model without its settings
        return _download(hub, model, cached.revision if cached else revision)
    except Exception as error:  # the Hub's client lets its HTTP library's errors through
        problem = f"could not be downloaded ({type(error).__name__}: {error})"
        if not cached:
            raise OSError(
                f"{model=} is not a folder, and {problem}. Check the Hugging Face name and the "
                f"connection, or pass model=None to work offline. {NEEDS}"
            ) from error
    if not (hub.constants.HF_HUB_OFFLINE and cached.tokenizer.with_name("config.json").exists()):
        warn(
            f"{model=} is in the cache, but its settings {problem}, so any length or prefix that "
            "they set is unknown. Fit once with a connection, or pass the model's folder."
        )
    return cached


def _in_cache(hub: Any, model: str, revision: str | None) -> ModelFiles | None:
    """That of ``main`` if it is whole. Else, since ``main`` may have moved on, the newest."""
    home = Path(hub.constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots")
    main = hub.try_to_load_from_cache(model, "tokenizer.json")
    found = home.glob(f"{revision or '*'}/tokenizer.json")
    for tokenizer in sorted(found, key=lambda path: (str(path) != main, -path.lstat().st_mtime)):
        with suppress(FileNotFoundError):
            return open_folder(tokenizer.parent, tokenizer.parent.name)
    return None


def _download(hub: Any, model: str, revision: str | None) -> ModelFiles:
    """The graph comes after the settings, so that an interrupted download never looks whole."""
    folder = Path(hub.hf_hub_download(model, "tokenizer.json", revision=revision)).parent

    def fetch(name: str) -> None:
        key = model, name, folder.name
        try:
            if not (key in _absent or hub.try_to_load_from_cache(model, name, None, folder.name)):
                hub.hf_hub_download(model, name, revision=folder.name)
        except hub.errors.EntryNotFoundError as error:
            # A mirror may answer with a bare 404, which the client takes for a failed connection.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            if isinstance(error, hub.errors.LocalEntryNotFoundError) and status != 404:
                raise
            _absent.add(key)

    for name in SETTINGS_NAMES + GRAPH_NAMES:
        if name in SETTINGS_NAMES or not find_graph(folder):
            fetch(name)
    for weights in inspect_graph(graph)[0] if (graph := find_graph(folder)) else ():
        fetch(weights.relative_to(folder).as_posix())
    return open_folder(folder, folder.name)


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
    contents: list[dict] = [json.loads(p.read_bytes()) if p.is_file() else {} for p in paths]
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
