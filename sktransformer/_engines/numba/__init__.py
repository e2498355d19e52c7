"""The numba engine: the passes and the model, compiled with the kernels of this package."""

import inspect
from collections.abc import Callable
from functools import lru_cache, partial
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from numba import config
from numba.extending import overload

from ..._families.transformer import batch, kernels, layers, weights
from ..._model.losses import Loss
from .. import attempt
from .. import numpy as passes
from . import allocation, dense, filters, gemm, hardmax, losses, simd, softmax, update
from .linking import link, prepare

PASS_FLOATS = 1 << 20  # here calls are cheap, and the cache matters more
RELEASES_GIL = True  # so workers are threads

if vars(config)["DISABLE_JIT"]:
    raise RuntimeError("numba is set not to compile")


def _link_to_references(module: ModuleType) -> None:
    """In compiled code, let each name in `kernels` mean this module's function of that name."""
    for name, function in inspect.getmembers(module, inspect.isfunction):
        is_defined_here = function.__module__ == module.__name__
        if is_defined_here and not name.startswith("_") and hasattr(kernels, name):
            link(function, getattr(kernels, name))


for _module in dense, hardmax, losses, softmax, update:
    _link_to_references(_module)

# These have no compiled form of their own: numba compiles the source that NumPy runs.
_FORWARD_STEPS = (layers.forward, layers.layer_forward)
_BACKWARD_STEPS = (layers.backward, layers.layer_backward, kernels.linear_backward)
for _step in _FORWARD_STEPS + _BACKWARD_STEPS:
    link(_step)
simd.kernel(batch.shifted)
simd.kernel(batch.rows_of)


@overload(weights.unpack, inline="always", strict=False)
def _compiled_unpack(*_: Any) -> Callable:
    return lambda layout, flat: allocation.unpack(layout, flat)


class _Needs(NamedTuple):
    """The linked kernels that an entry point reaches. No others are compiled for it."""

    always: tuple[Callable, ...] = ()
    with_hardmax: tuple[Callable, ...] = ()
    with_softmax: tuple[Callable, ...] = ()

    def plus(self, *more: Callable) -> "_Needs":
        return self._replace(always=self.always + more)


_NO_KERNELS = _Needs()
_PRODUCTS = _Needs(always=(gemm.gemm, gemm.transpose))
_FORWARD = _Needs(
    always=(
        *_PRODUCTS.always,
        dense.add_to,
        dense.embed,
        dense.linear,
        dense.look_up,
        dense.pool,
        dense.rms_norm,
        *_FORWARD_STEPS,
    ),
    with_hardmax=(hardmax.hardmax,),
    with_softmax=(softmax.softmax, softmax.softmax_columns),
)
_FORWARD_AND_BACKWARD = _Needs(
    always=(
        *_FORWARD.always,
        dense.embed_backward,
        dense.linear_input_backward,
        dense.linear_weight_backward,
        dense.look_up_backward,
        dense.pool_backward,
        dense.rms_norm_backward,
        *_BACKWARD_STEPS,
    ),
    with_hardmax=(*_FORWARD.with_hardmax, hardmax.hardmax_backward),
    with_softmax=(
        *_FORWARD.with_softmax,
        softmax.softmax_backward,
        softmax.softmax_columns_backward,
    ),
)


@lru_cache
def _with_layout(wiring: layers.Wiring) -> layers.Wiring:
    """The wiring with its shapes as one array, so that every architecture has the same type."""
    return wiring._replace(shapes=allocation.layout_of(wiring.shapes))


def _translate(given: tuple) -> tuple[list, int, bool]:
    """The arguments as compiled code takes them, the bits of a float, and if softmax is used."""
    arguments = list(given)
    floats = given[0]  # decides the precision, unless there is a batch
    uses_softmax = False
    for place, argument in enumerate(given):
        if type(argument) is layers.Wiring:
            arguments[place] = _with_layout(argument)
            uses_softmax = argument.softmax
        elif type(argument) is batch.Batch:
            floats = argument.features
    if isinstance(given[0], Loss):
        arguments[0] = losses.code_of(given[0])
    return arguments, 8 * floats.itemsize, uses_softmax


def _entry_point(reference: Callable, needs: _Needs, source: Callable | None = None) -> Callable:
    """A pass, which compiles on its first use in each variant, and runs without the GIL.

    ``reference`` is the NumPy engine's pass, which runs whenever there is no compiled one. It is
    also the function to compile, unless a ``source`` is given.
    """
    compiled: dict[tuple[int, bool], Callable] = {}  # by a float's bits, and use of softmax

    def build(bits: int, uses_softmax: bool) -> None:
        attention = needs.with_softmax if uses_softmax else needs.with_hardmax
        for kernel in needs.always + attention:
            prepare(kernel, bits)
        compiled[bits, uses_softmax] = prepare(source or reference, bits)
        if reference is passes.outputs and bits == 32:  # for the predictions that follow a fit
            build(64, uses_softmax)

    def run(*given: Any, may_compile: bool = True) -> Any:
        arguments, bits, uses_softmax = _translate(given)
        variant = (bits, uses_softmax)
        if variant not in compiled and may_compile:
            attempt(partial(build, bits, uses_softmax))
        if variant in compiled:
            return compiled[variant](*arguments)
        return reference(*given)

    return run


outputs = _entry_point(passes.outputs, _FORWARD)
mixture_gradient = _entry_point(
    passes.mixture_gradient,
    _FORWARD_AND_BACKWARD.plus(losses.mix, losses.mix_backward, losses.loss_slopes),
)
adam_steps = _entry_point(
    passes.adam_steps, _FORWARD_AND_BACKWARD.plus(losses.own_loss, update.adam_update)
)
pool_filters = _entry_point(passes.pool_filters, _PRODUCTS, source=filters.pool)
laplace = _entry_point(passes.laplace, _NO_KERNELS, source=softmax.laplace)

# For predictions, which must not wait for the compiler.
without_compiling = SimpleNamespace(
    outputs=partial(outputs, may_compile=False),
    pool_filters=partial(pool_filters, may_compile=False),
    laplace=partial(laplace, may_compile=False),
)
