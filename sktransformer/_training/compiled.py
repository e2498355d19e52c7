"""The numba engine: the passes and the model, compiled with each kernel's twin in its place."""

import hashlib
import inspect
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import overload

from .._kernels import attention, dense, reference, simd
from .._kernels import update as update_kernels
from .._network import model
from . import passes


def _compile_as(function: Callable, implementation: Callable) -> None:
    """Make compiled calls to ``function`` run ``implementation``."""
    register = overload(function, jit_options=simd.KERNEL_OPTIONS, strict=False)
    register(lambda *_: implementation)


for _module in (attention, dense, update_kernels):
    for _name, _twin in inspect.getmembers(_module, inspect.isfunction):
        if _twin.__module__ == _module.__name__ and not _name.startswith("_"):
            _compile_as(getattr(reference, _name), _twin)
for _shared in (
    reference.linear_backward,
    model.forward,
    model.backward,
):
    _compile_as(_shared, _shared)


def _entry_point(function: Callable) -> Any:
    """Compile ``function`` on first use, without the GIL, cached on disk."""
    # numba notices changes to the function's own file only. The cache's file name comes from the
    # qualified name, so a digest of all the compiled source in that name keeps it from going stale.
    package = Path(passes.__file__).parents[1]
    sources = [*sorted(package.glob("_kernels/*.py")), Path(model.__file__)]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    named = types.FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{digest[:12]}"
    options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return njit(cache=True, **options)(named)
    except (RuntimeError, OSError):  # no writable cache folder: compile in each process
        return njit(**options)(named)


outputs = _entry_point(passes.outputs)
gradient = _entry_point(passes.gradient)
update = _entry_point(passes.update)
