"""Making arrays in compiled code: new ones, and the views of a network's flat weights.

These compile far more quickly than ``np.empty`` and ``reshape``, and align to cache lines.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from ..._families.transformer.weights import CACHE_LINE_BYTES, Weights
from .signatures import numba_type
from .simd import emitted

_TOO_FEW_WEIGHTS = "A network has fewer weights than its architecture needs. Fit the model again."
LAYOUT_COLUMNS = 4  # a view's start, and its lengths along at most three axes


def _emit_array(
    context: Any, builder: Any, array_type: Any, data: Any, shape: Any, owner: Any
) -> Any:
    """A C-contiguous array at ``data``. ``owner`` counts references to that memory, or is None."""
    item_size = context.get_constant(types.intp, array_type.dtype.bitwidth // 8)
    strides = [item_size]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(array_type)(context, builder)
    data = builder.bitcast(data, array.data.type)
    populate_array(array, data, shape, strides, item_size, owner)
    return array._getvalue()


def _allocation_signature(_: Any, shape: Any, dtype: Any) -> Any:
    array_type = types.Array(dtype.dtype, len(shape), "C")
    return array_type(types.UniTuple(types.intp, len(shape)), dtype)


def _allocate(context: Any, builder: Any, signature: Any, args: Any, clear: bool) -> Any:
    array_type = signature.return_type
    shape = cgutils.unpack_tuple(builder, args[0])
    n_bytes = context.get_constant(types.intp, array_type.dtype.bitwidth // 8)
    for length in shape:
        n_bytes = builder.mul(n_bytes, length)
    owner = context.nrt.meminfo_alloc_aligned(builder, n_bytes, CACHE_LINE_BYTES)
    data = context.nrt.meminfo_data(builder, owner)
    if clear:
        cgutils.memset(builder, data, n_bytes, 0)
    return _emit_array(context, builder, array_type, data, shape, owner)


# Both take a tuple and a dtype, like their namesakes in NumPy.
empty = emitted(_allocation_signature)(partial(_allocate, clear=False))
zeros = emitted(_allocation_signature)(partial(_allocate, clear=True))


def layout_of(shapes: tuple) -> Any:
    """For each view, its start and three lengths. A further row starts where the last ends."""
    layout = np.zeros((len(shapes) + 1, LAYOUT_COLUMNS), np.intp)
    for row, shape in enumerate(shapes):
        layout[row, 1 : 1 + len(shape)] = shape
        layout[row + 1, 0] = layout[row, 0] + math.prod(shape)
    return layout


@emitted(lambda _, layout, flat: numba_type(Weights, flat.dtype)(layout, flat))
def unpack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The `Weights`. They have no owner, and so must not outlive the pass that was given them."""
    layout = context.make_array(signature.args[0])(context, builder, args[0]).data
    flat = context.make_array(signature.args[1])(context, builder, args[1])

    def read_layout(row: int, column: int) -> Any:
        return builder.load(cgutils.gep(builder, layout, LAYOUT_COLUMNS * row + column))

    n_needed = read_layout(len(Weights._fields), 0)
    with cgutils.if_unlikely(builder, builder.icmp_signed(">", n_needed, flat.nitems)):
        context.call_conv.return_user_exc(builder, ValueError, (_TOO_FEW_WEIGHTS,))

    views = []
    for row, array_type in enumerate(signature.return_type):
        start = read_layout(row, 0)
        shape = [read_layout(row, 1 + axis) for axis in range(array_type.ndim)]
        data = builder.gep(flat.data, [start])
        views.append(_emit_array(context, builder, array_type, data, shape, None))
    return context.make_tuple(builder, signature.return_type, views)
