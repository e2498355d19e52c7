"""Finding a model: in a folder, in the Hugging Face Hub's cache, or on the Hub."""

import os
import re
from contextlib import suppress
from pathlib import Path

from .._optional import import_extra
from ._model_files import (
    GRAPH_NAMES,
    NEEDS,
    PURPOSE,
    SETTINGS_NAMES,
    ModelFiles,
    find_graph,
    inspect_graph,
    open_folder,
)

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def find_model(model: str | os.PathLike[str], revision: str | None = None) -> ModelFiles:
    """Locate `model`. A fitted embedder gives its ``revision``, and then prefers the cache."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        return open_folder(folder, None, model)
    if not isinstance(model, str) or not _HUB_NAME.fullmatch(model) or folder.exists():
        raise FileNotFoundError(
            f"model={model!r} is neither a folder nor a Hugging Face name. {NEEDS}"
        )
    hub = import_extra("huggingface_hub", "text", PURPOSE)
    if revision and isinstance(
        tokenizer := hub.try_to_load_from_cache(model, "tokenizer.json", None, revision), str
    ):
        with suppress(FileNotFoundError):  # the cache has only a part of it
            return open_folder(Path(tokenizer).parent, revision, model)
    try:
        names = ["tokenizer.json", *SETTINGS_NAMES, *GRAPH_NAMES]
        folder = Path(hub.snapshot_download(model, revision=revision, allow_patterns=names))
        if (graph := find_graph(folder)) and (weights := inspect_graph(graph).weights):
            names = [path.relative_to(folder).as_posix() for path in weights]
            hub.snapshot_download(model, revision=folder.name, allow_patterns=names)
    except Exception as error:  # the Hub's client lets its HTTP library's errors through
        raise OSError(
            f"model={model!r} is not a folder, and could not be downloaded from the Hugging Face "
            f"Hub ({type(error).__name__}: {error}). Check the name and the connection, or pass "
            f"model=None to work offline. {NEEDS}"
        ) from error
    return open_folder(folder, folder.name, model)
