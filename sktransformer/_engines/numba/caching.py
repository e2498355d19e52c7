"""Keeping compiled code on disk, where that works."""

import hashlib
import os
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from numba import njit

_PACKAGE = files(__name__.partition(".")[0])
_SOURCES = [f"_engines/numba/{file.name}" for file in (_PACKAGE / "_engines" / "numba").iterdir()]
_SOURCES += ["_engines/numpy.py", "_families/ridge/filters.py", "_families/ridge/points.py"]
_SOURCES += [
    f"_families/transformer/{name}.py" for name in ("arrays", "batch", "kernels", "layers")
]
_SOURCES += ["_families/transformer/weights.py"]
_CODE = (_PACKAGE.joinpath(name).read_bytes() for name in sorted(_SOURCES) if name.endswith(".py"))
DIGEST = hashlib.sha256(b"".join(_CODE)).hexdigest()[:12]


def cached(function: Callable, variant: str, signature: Any, options: dict[str, Any]) -> Any:
    """The compiled function, through the cache unless that is damaged or unwritable."""
    # numba notices changes to the function's own file only. The cache's file name comes from the
    # qualified name, so a digest of all the compiled source in that name keeps it from going stale.
    named = types.FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{variant}_{DIGEST}"
    with suppress(Exception):  # a fault that is not the cache's comes up again below
        folder = Path(str(njit(cache=True)(named).stats.cache_path))
        with _verified(folder, named.__qualname__):
            return njit(signature, cache=True, **options)(named)
    return njit(signature, **options)(named)


@contextmanager
def _verified(folder: Path, name: str) -> Iterator[None]:
    """numba runs whatever a cache file holds, so one that changed since it was written must go."""
    pattern, seal = f"*.{name}-*.nb?", folder / f"{name}.sha256"

    def digest() -> bytes:
        contents = (entry.read_bytes() for entry in sorted(folder.glob(pattern)))
        return hashlib.sha256(b"".join(contents)).digest()

    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows has no such lock
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX)  # so that a search's workers compile once in all
        if digest() != (expected := seal.read_bytes() if seal.exists() else b""):
            for entry in folder.glob(pattern):
                entry.unlink()
        try:
            yield
        except Exception:
            seal.unlink(missing_ok=True)  # so that the next process writes the entries anew
            raise
        if (found := digest()) != expected:
            seal.write_bytes(found)
