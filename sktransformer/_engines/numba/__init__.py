"""The numba engine: the passes and the model, compiled with the kernels of this package."""

import inspect
from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

from numba import config
from numba.extending import overload

from ..._families.transformer import batch, kernels, layers, weights
from ..._model.losses import Loss
from .. import attempt
from .. import numpy as passes
from . import allocation, dense, filters, hardmax, losses, simd, softmax, update
from .linking import LINKED, link, prepare

PASS_FLOATS = 1 << 20  # here calls are cheap, and the cache matters more
RELEASES_GIL = True

if vars(config)["DISABLE_JIT"]:
    raise RuntimeError("numba is set not to compile")

for _module in dense, hardmax, losses, softmax, update:
    for _name, _kernel in inspect.getmembers(_module, inspect.isfunction):
        if _kernel.__module__ == _module.__name__ and _name[0] != "_" and hasattr(kernels, _name):
            link(_kernel, getattr(kernels, _name))
link(kernels.linear_backward)
link(layers.forward)
link(layers.backward)
simd.kernel(batch.shifted)
simd.kernel(batch.rows_of)
overload(weights.unpack, inline="always", strict=False)(
    lambda *_: lambda layout, flat: allocation.unpack(layout, flat)
)


@lru_cache
def _translated(wiring: layers.Wiring) -> layers.Wiring:
    return wiring._replace(shapes=allocation.layout_of(wiring.shapes))


def _entry_point(reference: Callable, *unused: str, source: Any = None) -> Callable:
    """A pass, which compiles on its first use in each variant, and runs without the GIL.

    ``unused`` has parts of the names of the kernels that it never calls. Its source is the
    reference's, unless given.
    """
    variants: dict[tuple[int, bool], Callable] = {}  # by a float's bits, and use of softmax

    def build(bits: int, softmax: bool) -> None:
        left_out = [*unused, "hardmax" if softmax else "softmax"]
        for kernel in LINKED:
            if not any(part in f"{kernel.__module__}.{kernel.__name__}" for part in left_out):
                prepare(kernel, bits)
        variants[bits, softmax] = prepare(source or reference, bits)
        if reference is passes.outputs and bits == 32:  # for the predictions that follow a fit
            build(64, softmax)

    def run(*given: Any, may_compile: bool = True) -> Any:
        arguments, floats, softmax = list(given), given[0], False
        for place, part in enumerate(given):
            if type(part) is layers.Wiring:
                arguments[place], softmax = _translated(part), part.softmax
            elif type(part) is batch.Batch:
                floats = part.features
        if isinstance(given[0], Loss):
            arguments[0] = losses.code_of(given[0])
        if (variant := (8 * floats.itemsize, softmax)) not in variants and may_compile:
            attempt(partial(build, *variant))
        return variants[variant](*arguments) if variant in variants else reference(*given)

    return run


outputs = _entry_point(passes.outputs, "backward", "losses", "update")
mixture_gradient = _entry_point(passes.mixture_gradient, "own_loss", "update")
adam_steps = _entry_point(passes.adam_steps, "mix", "loss_slopes")
pool_filters = _entry_point(
    passes.pool_filters, "dense", "hardmax", "layers", "losses", "update", source=filters.pool
)
laplace = _entry_point(passes.laplace, "sktransformer", source=softmax.laplace)  # calls no kernel
without_compiling = SimpleNamespace(
    outputs=partial(outputs, may_compile=False),
    pool_filters=partial(pool_filters, may_compile=False),
    laplace=partial(laplace, may_compile=False),
)
