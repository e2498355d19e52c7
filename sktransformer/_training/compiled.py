"""The numba engine: the passes and the model, compiled with each kernel's twin in its place."""

import inspect
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

from numba import njit
from numba.core import cgutils
from numba.core.types import NamedTuple
from numba.extending import overload

from .._kernels import dense, hardmax, reference, simd, softmax, update
from .._kernels.caching import cached
from .._network import batch, model, weights
from . import passes

PASS_FLOATS = 1 << 19  # as in `passes`; here calls are cheap, and the cache matters more
_TOO_FEW_WEIGHTS = "A network has fewer weights than its architecture needs. Fit the model again."


def _compile_as(function: Callable, implementation: Callable) -> None:
    """Make compiled calls to ``function`` run ``implementation``."""
    register = overload(function, jit_options=simd.KERNEL_OPTIONS, strict=False)
    register(lambda *_: implementation)


for _module in (dense, hardmax, softmax, update):
    for _name, _twin in inspect.getmembers(_module, inspect.isfunction):
        if _twin.__module__ == _module.__name__ and not _name.startswith("_"):
            _compile_as(getattr(reference, _name), _twin)
for _shared in (
    reference.linear_backward,
    batch.shifted,
    batch.rows_of,
    model.forward,
    model.backward,
):
    _compile_as(_shared, _shared)


@simd.intrinsic
def _unpack(_: Any, layout: Any, flat: Any) -> Any:
    """The twin of `weights.unpack`, whose loop over unequal shapes numba cannot type."""
    kinds = [flat.copy(ndim=len(shape)) for shape in layout]

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.make_array(flat)(context, builder, args[1])
        data, views = whole.data, []
        for kind, shape in zip(kinds, cgutils.unpack_tuple(builder, args[0]), strict=True):
            lengths = cgutils.unpack_tuple(builder, shape)
            steps = list(accumulate(reversed(lengths), builder.mul, initial=whole.itemsize))
            view = context.make_array(kind)(context, builder)
            # No owner, so no reference counts: a view must not outlive the pass that made it.
            context.populate_array(
                view,
                data=data,
                shape=lengths,
                strides=steps[-2::-1],
                itemsize=whole.itemsize,
                meminfo=None,
            )
            views.append(view._getvalue())
            data = cgutils.pointer_add(builder, data, steps[-1])
        end = builder.gep(whole.data, [whole.nitems])
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">", data, end)):
            context.call_conv.return_user_exc(builder, ValueError, (_TOO_FEW_WEIGHTS,))
        return context.make_tuple(builder, signature.return_type, views)

    return NamedTuple(kinds, weights.Weights)(layout, flat), codegen


_compile_as(weights.unpack, lambda layout, flat: _unpack(layout, flat))


# Each pass compiles on first use, and runs without the GIL.
_entry_point = partial(
    cached, partial(njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
)

outputs = _entry_point(passes.outputs)
gradient = _entry_point(passes.gradient)
mixture_gradient = _entry_point(passes.mixture_gradient)
adam_steps = _entry_point(passes.adam_steps)
