"""Find a pretrained encoder's files, in a folder or on the Hugging Face Hub."""

import hashlib
import json
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from .._optional import import_extra

PURPOSE = "TextEmbedder with a pretrained model"
_GRAPH_NAMES = ("onnx/model.onnx", "model.onnx")
_SETTINGS_NAMES = ("config.json", "tokenizer_config.json")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_NEEDS = (
    "A model needs tokenizer.json and either onnx/model.onnx or model.onnx, "
    'as "Xenova/all-MiniLM-L6-v2" has.'
)


class ModelFiles(NamedTuple):
    graph: Path
    tokenizer: Path
    max_tokens: int | None  # the longest input that the model takes, if it says
    fingerprint: str  # of the graph's and the tokenizer's contents
    revision: str | None  # the Hub's commit; None for a folder


def find_model(model: str | os.PathLike[str], revision: str | None = None) -> ModelFiles:
    """Locate `model`, downloading it only if it is neither a folder nor downloaded already."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        revision = None
    elif isinstance(model, str) and _HUB_NAME.fullmatch(model) and not folder.exists():
        folder = _downloaded_folder(model, revision) or _download(model, revision)
        revision = folder.name
    else:
        raise FileNotFoundError(
            f"model={model!r} is neither a folder nor a Hugging Face name. {_NEEDS}"
        )

    graph, tokenizer = _find_graph(folder), folder / "tokenizer.json"
    if graph is None or not tokenizer.is_file():
        missing = "ONNX file" if graph is None else "tokenizer.json"
        raise FileNotFoundError(f"model={model!r} has no {missing}. {_NEEDS}")
    # The pattern takes in weights that are stored beside the graph, as in model.onnx_data.
    contents = [tokenizer, *sorted(graph.parent.glob("model.onnx*"))]
    stamps = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in contents)
    return ModelFiles(graph, tokenizer, _read_max_tokens(folder), _fingerprint(stamps), revision)


def _find_graph(folder: Path) -> Path | None:
    return next((folder / name for name in _GRAPH_NAMES if (folder / name).is_file()), None)


def _downloaded_folder(model: str, revision: str | None) -> Path | None:
    hub = import_extra("huggingface_hub", "text", PURPOSE)
    tokenizer = hub.try_to_load_from_cache(model, "tokenizer.json", revision=revision)
    if isinstance(tokenizer, str) and _find_graph(Path(tokenizer).parent):
        return Path(tokenizer).parent
    return None


def _download(model: str, revision: str | None) -> Path:
    hub = import_extra("huggingface_hub", "text", PURPOSE)
    errors = import_extra("huggingface_hub.errors", "text", PURPOSE)
    failures = (OSError, errors.EntryNotFoundError, errors.HfHubHTTPError)

    def fetch(name: str) -> Exception | None:
        try:
            hub.hf_hub_download(model, name, revision=revision)
        except failures as error:
            return error
        return None

    error = fetch("tokenizer.json")
    if error is None:
        # The graph comes last, so that an interrupted download never looks complete.
        for name in _SETTINGS_NAMES:
            fetch(name)
        error = fetch(_GRAPH_NAMES[0]) and fetch(_GRAPH_NAMES[1])
    folder = _downloaded_folder(model, revision)
    if folder is None:
        raise OSError(
            f"model={model!r} is not a folder, and could not be downloaded from the Hugging Face "
            f"Hub. Check the name and the connection, or pass model=None to work offline. {_NEEDS}"
        ) from error
    return folder


def _read_max_tokens(folder: Path) -> int | None:
    settings = {}
    for name in _SETTINGS_NAMES:
        if (folder / name).is_file():
            settings.update(json.loads((folder / name).read_text(encoding="utf-8")))
    limits = [settings.get(key) for key in ("max_position_embeddings", "model_max_length")]
    return min((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


@lru_cache(maxsize=16)
def _fingerprint(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    """Hash the files; their sizes and times are in `stamps` so that an edit is hashed anew."""
    digest = hashlib.sha256()
    for path, _, _ in stamps:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
