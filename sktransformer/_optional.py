"""Lazy imports of the packages that only an extra installs."""

from importlib import import_module
from types import ModuleType

from ._locks import fork_safe_lock

importing = fork_safe_lock()  # a child would wait for ever for a half-imported module


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say which extra the `purpose`, such as "to_onnx", needs."""
    try:
        with importing:
            return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module}, which could not be imported ({error}). Install the "
            f'"{extra}" extra: run pip install ".[{extra}]" in a clone of sktransformer.'
        ) from error
