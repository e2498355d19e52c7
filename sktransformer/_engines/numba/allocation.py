"""Making arrays in compiled code: new ones, and the views of a network's flat weights.

These compile far more quickly than ``np.empty`` and ``reshape``, and align to cache lines.
"""

import math
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from ..._families.transformer.weights import Weights
from .signatures import numba_type
from .simd import emitted

_TOO_FEW_WEIGHTS = "A network has fewer weights than its architecture needs. Fit the model again."


def _emit_array(context: Any, builder: Any, kind: Any, data: Any, shape: Any, owner: Any) -> Any:
    size = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
    strides = list(accumulate(reversed(shape[1:]), builder.mul, initial=size))[::-1]
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(data, array.data.type)
    populate_array(array, data, shape, strides, size, owner)
    return array._getvalue()


def _allocation(_: Any, shape: Any, dtype: Any) -> Any:
    return types.Array(dtype.dtype, len(shape), "C")(types.UniTuple(types.intp, len(shape)), dtype)


def _allocate(context: Any, builder: Any, signature: Any, args: Any, clear: bool) -> Any:
    kind, sizes = signature.return_type, cgutils.unpack_tuple(builder, args[0])
    n_bytes = reduce(builder.mul, sizes, sizes[0].type(kind.dtype.bitwidth // 8))
    owner = context.nrt.meminfo_alloc_aligned(builder, n_bytes, 64)
    data = context.nrt.meminfo_data(builder, owner)
    if clear:
        cgutils.memset(builder, data, n_bytes, 0)
    return _emit_array(context, builder, kind, data, sizes, owner)


empty, zeros = (emitted(_allocation)(partial(_allocate, clear=clear)) for clear in (False, True))


def layout_of(shapes: tuple) -> Any:
    """For each view, its start and three lengths. A further row starts where the last ends."""
    starts = np.cumsum([0, *map(math.prod, shapes)])
    lengths = [(*shape, 0, 0, 0)[:3] for shape in (*shapes, ())]
    return np.column_stack([starts, lengths]).astype(np.intp)


@emitted(lambda _, layout, flat: numba_type(Weights, flat.dtype)(layout, flat))
def unpack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The `Weights`. They have no owner, and so must not outlive the pass that was given them."""
    table = context.make_array(signature.args[0])(context, builder, args[0]).data
    whole = context.make_array(signature.args[1])(context, builder, args[1])

    def entries(row: int, count: int) -> list:
        return [builder.load(cgutils.gep(builder, table, 4 * row + j)) for j in range(count)]

    (end,), views = entries(len(Weights._fields), 1), []
    with cgutils.if_unlikely(builder, builder.icmp_signed(">", end, whole.nitems)):
        context.call_conv.return_user_exc(builder, ValueError, (_TOO_FEW_WEIGHTS,))
    for row, kind in enumerate(signature.return_type):
        start, *shape = entries(row, 1 + kind.ndim)
        data = builder.gep(whole.data, [start])
        views.append(_emit_array(context, builder, kind, data, shape, None))
    return context.make_tuple(builder, signature.return_type, views)
