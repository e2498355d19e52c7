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

# The files outside this folder from which compiled code takes functions, types or constants.
_SHARED_SOURCES = [
    "_engines/numpy.py",
    "_families/ridge/filters.py",
    "_families/ridge/points.py",
    "_families/transformer/arrays.py",
    "_families/transformer/batch.py",
    "_families/transformer/kernels.py",
    "_families/transformer/layers.py",
    "_families/transformer/weights.py",
]


def _digest_of_sources() -> str:
    package = files(__name__.partition(".")[0])  # which may be a zip file
    folder = package / "_engines" / "numba"
    names = [
        f"_engines/numba/{file.name}" for file in folder.iterdir() if file.name.endswith(".py")
    ]
    sources = [package.joinpath(name).read_bytes() for name in sorted(names + _SHARED_SOURCES)]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


DIGEST = _digest_of_sources()  # changes whenever any source of compiled code does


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
    pattern = f"*.{name}-*.nb?"  # numba's index, and its compiled code
    seal = folder / f"{name}.sha256"  # their digest when they were written

    def digest() -> bytes:
        contents = (entry.read_bytes() for entry in sorted(folder.glob(pattern)))
        return hashlib.sha256(b"".join(contents)).digest()

    with _locked(folder):
        sealed_digest = seal.read_bytes() if seal.exists() else b""
        if digest() != sealed_digest:
            for entry in folder.glob(pattern):
                entry.unlink()
        try:
            yield
        except Exception:
            seal.unlink(missing_ok=True)  # so that the next process writes the entries anew
            raise
        new_digest = digest()
        if new_digest != sealed_digest:
            seal.write_bytes(new_digest)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other processes out where that works, so that a search's workers compile once in all."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows has no such lock
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)  # which releases the lock
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
