"""The numba engine: the passes and the model, compiled with the kernels of this package."""

import inspect
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import from_dtype, njit, typeof
from numba.extending import overload

from ..._model.losses import Loss
from ..._model.transformer import batch, kernels, layers, weights
from .. import numpy as passes
from ..fallback import attempt
from . import dense, filters, hardmax, losses, simd, softmax, update, views
from .caching import cached
from .linking import LINKED, link, prepare

PASS_FLOATS = 1 << 20  # here calls are cheap, and the cache matters more
RELEASES_GIL = True

for _module in dense, hardmax, losses, softmax, update:
    for _name, _kernel in inspect.getmembers(_module, inspect.isfunction):
        if _kernel.__module__ == _module.__name__ and _name[0] != "_" and hasattr(kernels, _name):
            link(_kernel, getattr(kernels, _name))
link(layers.forward)
link(layers.backward)
simd.kernel(batch.shifted)
simd.kernel(batch.rows_of)
overload(weights.unpack, inline="always", strict=False)(
    lambda *_: lambda layout, flat: views.unpack(layout, flat)
)


def _prepare_kernels(unused: list[str], precision: np.dtype) -> None:
    for kernel in LINKED:
        if not any(part in f"{kernel.__module__}.{kernel.__name__}" for part in unused):
            prepare(kernel, from_dtype(precision))


def _translated(argument: Any) -> Any:
    if isinstance(argument, layers.Wiring):
        return argument._replace(shapes=cast(tuple, views.layout_of(argument.shapes)))
    return losses.code_of(argument) if isinstance(argument, Loss) else argument


def _entry_point(
    reference: Callable, unused: list[str], source: Callable | None = None
) -> Callable:
    """A pass, which compiles on its first use in each variant, and runs without the GIL.

    ``unused`` has parts of the names of the kernels that it never calls. Its source is the
    reference's, unless given.
    """
    variants: dict[tuple[np.dtype, bool], Callable] = {}  # by precision, and use of softmax

    def build(precision: np.dtype, softmax: bool, arguments: tuple) -> Callable:
        def compile_now(named: Callable, cache: bool) -> Callable:
            options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
            return njit(tuple(map(typeof, arguments)), cache=cache, **options)(named)

        _prepare_kernels([*unused, "hardmax" if softmax else "softmax"], precision)
        made = variants.get((precision, softmax)) or variants.get((precision, not softmax))
        return made or cached(compile_now, source or reference, precision.name)

    def run(*given: Any) -> Any:
        if isinstance(given[0], Loss) and type(given[0]) not in losses.NUMBERS:
            return reference(*given)
        batches = (part.features for part in given if isinstance(part, batch.Batch))
        softmax = any(part.softmax for part in given if isinstance(part, layers.Wiring))
        variant = next(batches, given[0]).dtype, softmax
        arguments = tuple(map(_translated, given))
        if variant not in variants:
            attempt(lambda: variants.setdefault(variant, build(*variant, arguments)))
        compiled = variants.get(variant)
        return compiled(*arguments) if compiled else reference(*given)

    return run


outputs = _entry_point(passes.outputs, ["backward", "losses", "update"])
mixture_gradient = _entry_point(passes.mixture_gradient, ["own_loss", "update"])
adam_steps = _entry_point(passes.adam_steps, ["mix", "loss_slopes"])
pool_filters = _entry_point(
    passes.pool_filters, ["dense", "hardmax", "layers", "losses", "update"], filters.pool
)
