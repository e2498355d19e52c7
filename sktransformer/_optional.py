"""Lazy imports of the packages that only an extra installs."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra provides it.

    `purpose` opens the error's sentence, as in "TextEmbedder with a pretrained model".
    """
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module}, which could not be imported ({error}). Install the "
            f'"{extra}" extra: run pip install ".[{extra}]" in a clone of sktransformer.'
        ) from error
