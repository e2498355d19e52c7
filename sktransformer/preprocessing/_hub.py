"""Finding a model: in a folder, in the Hugging Face Hub's cache, or on the Hub."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._checks import warn
from .._optional import import_extra
from . import _model_files as files

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_absent: set[tuple[str, str, str | None]] = set()  # files whose absence the Hub's cache cannot note


def find_model(model: str | os.PathLike[str], revision: str | None = None) -> files.ModelFiles:
    """Download only what the cache lacks. A fitted embedder gives its ``revision``."""
    if (folder := Path(model).expanduser()).is_dir():
        return files.open_folder(folder, None)
    if not isinstance(model, str) or not _HUB_NAME.fullmatch(model) or folder.exists():
        raise FileNotFoundError(f"{model=} is neither a folder nor a name. {files.NEEDS}")
    for module in "huggingface_hub.constants", "huggingface_hub.errors", "huggingface_hub":
        hub = import_extra(module, "text", files.PURPOSE)
    if (cached := _in_cache(hub, model, revision)) and revision:  # it needs no settings
        return cached
    try:  # another program may have cached the model without its settings
        return _download(hub, model, cached.revision if cached else revision)
    except Exception as error:  # the Hub's client lets its HTTP library's errors through
        problem = f"could not be downloaded ({type(error).__name__}: {error})"
        if not cached:
            raise OSError(
                f"{model=} is not a folder, and {problem}. Check the Hugging Face name and the "
                f"connection, or pass model=None to work offline. {files.NEEDS}"
            ) from error
    if not (hub.constants.HF_HUB_OFFLINE and cached.tokenizer.with_name("config.json").exists()):
        warn(
            f"{model=} is in the cache, but its settings {problem}, so any length or prefix that "
            "they set is unknown. Fit once with a connection, or pass the model's folder."
        )
    return cached


def _in_cache(hub: Any, model: str, revision: str | None) -> files.ModelFiles | None:
    """That of ``main`` if it is whole. Else, since ``main`` may have moved on, the newest."""
    home = Path(hub.constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots")
    main = hub.try_to_load_from_cache(model, "tokenizer.json")
    found = home.glob(f"{revision or '*'}/tokenizer.json")
    for tokenizer in sorted(found, key=lambda path: (str(path) != main, -path.lstat().st_mtime)):
        with suppress(FileNotFoundError):
            return files.open_folder(tokenizer.parent, tokenizer.parent.name)
    return None


def _download(hub: Any, model: str, revision: str | None) -> files.ModelFiles:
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

    for name in files.SETTINGS_NAMES + files.GRAPH_NAMES:
        if name in files.SETTINGS_NAMES or not files.find_graph(folder):
            fetch(name)
    for weights in files.inspect_graph(graph)[0] if (graph := files.find_graph(folder)) else ():
        fetch(weights.relative_to(folder).as_posix())
    return files.open_folder(folder, folder.name)
