"""Getting a pretrained encoder's files: from a folder, the Hugging Face cache, or the Hub."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._checks import warn
from .._optional import import_extra
from ._model_folder import (
    GRAPH_NAMES,
    NEEDS,
    PURPOSE,
    SETTINGS_NAMES,
    ModelFiles,
    find_graph,
    inspect_graph,
    open_folder,
)

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")  # "name" or "owner/name"; else it is a path
# The (model, file, revision) of files whose absence the Hub's cache cannot note.
_absent: set[tuple[str, str, str]] = set()


def find_model(model: str | os.PathLike[str], revision: str | None = None) -> ModelFiles:
    """Download only what the cache lacks. A fitted embedder gives its ``revision``."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        return open_folder(folder, None)
    if not isinstance(model, str) or not _HUB_NAME.fullmatch(model) or folder.exists():
        raise FileNotFoundError(f"{model=} is neither a folder nor a name. {NEEDS}")

    hub = _import_hub()
    cached = _in_cache(hub, model, revision)
    if cached is not None and revision:  # a fitted embedder has read the settings already
        return cached
    try:  # another program may have cached the model without its settings
        return _download(hub, model, revision if cached is None else cached.revision)
    except Exception as error:  # the Hub's client lets its HTTP library's errors through
        problem = f"could not be downloaded ({type(error).__name__}: {error})"
        if cached is None:
            raise OSError(
                f"{model=} is not a folder, and {problem}. Check the Hugging Face name and the "
                f"connection, or pass model=None to work offline. {NEEDS}"
            ) from error

    has_settings = cached.tokenizer.with_name("config.json").exists()
    if not (hub.constants.HF_HUB_OFFLINE and has_settings):
        warn(
            f"{model=} is in the cache, but its settings {problem}, so any length or prefix that "
            "they set is unknown. Fit once with a connection, or pass the model's folder."
        )
    return cached


def _import_hub() -> Any:
    """The package loads its submodules lazily, so those that are used are imported by name."""
    import_extra("huggingface_hub.constants", "text", PURPOSE)
    import_extra("huggingface_hub.errors", "text", PURPOSE)
    return import_extra("huggingface_hub", "text", PURPOSE)


def _in_cache(hub: Any, model: str, revision: str | None) -> ModelFiles | None:
    """That of ``main`` if it is whole. Else, since ``main`` may have moved on, the newest."""
    snapshots = Path(hub.constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots")
    main_tokenizer = hub.try_to_load_from_cache(model, "tokenizer.json")
    tokenizers = snapshots.glob(f"{revision or '*'}/tokenizer.json")
    newest_first = sorted(tokenizers, key=lambda path: path.lstat().st_mtime, reverse=True)
    of_main = [path for path in newest_first if str(path) == main_tokenizer]
    of_others = [path for path in newest_first if str(path) != main_tokenizer]
    for tokenizer in of_main + of_others:
        snapshot = tokenizer.parent  # it is named after its commit
        with suppress(FileNotFoundError):
            return open_folder(snapshot, snapshot.name)
    return None


def _download(hub: Any, model: str, revision: str | None) -> ModelFiles:
    """The graph comes after the settings, so that an interrupted download never looks whole."""
    snapshot = Path(hub.hf_hub_download(model, "tokenizer.json", revision=revision)).parent
    commit = snapshot.name
    for name in SETTINGS_NAMES:
        _fetch_if_present(hub, model, name, commit)
    for name in GRAPH_NAMES:
        if find_graph(snapshot) is None:
            _fetch_if_present(hub, model, name, commit)
    graph = find_graph(snapshot)
    if graph is not None:
        weight_files, _ = inspect_graph(graph)
        for path in weight_files:
            _fetch_if_present(hub, model, path.relative_to(snapshot).as_posix(), commit)
    return open_folder(snapshot, commit)


def _fetch_if_present(hub: Any, model: str, name: str, commit: str) -> None:
    """Download one file, unless it is cached or the model is known to lack it."""
    if (model, name, commit) in _absent or hub.try_to_load_from_cache(model, name, None, commit):
        return
    try:
        hub.hf_hub_download(model, name, revision=commit)
    except hub.errors.EntryNotFoundError as error:
        # A mirror may answer with a bare 404, which the client takes for a failed connection.
        response = getattr(error.__cause__, "response", None)
        is_404 = getattr(response, "status_code", None) == 404
        if isinstance(error, hub.errors.LocalEntryNotFoundError) and not is_404:
            raise
        _absent.add((model, name, commit))
