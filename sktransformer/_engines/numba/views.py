"""The compiled form of `Weights`: two addresses, from which a view is made where it is named.

A tuple of all the views would be copied and counted at each use, which is slow to compile.
"""

import math
from functools import lru_cache
from typing import Any, get_type_hints

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model
from numpy import ndarray as Array

from ..._model.transformer.weights import Weights
from .simd import intrinsic

_AXES = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Weights, include_extras=True).items()
}
_TOO_FEW_WEIGHTS = "A network has fewer weights than its architecture needs. Fit the model again."


@lru_cache
def layout_of(shapes: tuple) -> Array:
    """For each view, its start and three lengths. A further row starts where the last ends."""
    starts = np.cumsum([0, *map(math.prod, shapes)])
    lengths = [(*shape, 0, 0, 0)[:3] for shape in (*shapes, ())]
    return np.column_stack([starts, lengths]).astype(np.intp)


class Views(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Views({dtype})")


@register_model(Views)
class _Model(models.StructModel):
    def __init__(self, manager: Any, views: Views) -> None:
        members = [("layout", types.CPointer(types.intp)), ("data", types.CPointer(views.dtype))]
        super().__init__(manager, views, members)


@intrinsic
def unpack(_: Any, layout: Any, flat: Any) -> Any:
    """Views have no owner, and so must not outlive the pass that was given these two arrays."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table, whole = (
            context.make_array(kind)(context, builder, arg)
            for kind, arg in zip(signature.args, args, strict=True)
        )
        end = _entry(builder, table.data, len(_AXES), 0)
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", end, whole.nitems)):
            context.call_conv.return_user_exc(builder, ValueError, (_TOO_FEW_WEIGHTS,))
        return cgutils.make_anonymous_struct(builder, [table.data, whole.data])

    return Views(flat.dtype)(layout, flat), codegen


@infer_getattr
class _Names(AttributeTemplate):
    key = Views

    def generic_resolve(self, views: Views, name: str) -> Any:  # type: ignore[override]
        return types.Array(views.dtype, _AXES[name], "C") if name in _AXES else None


@lower_getattr_generic(Views)
def _view(context: Any, builder: Any, views: Views, value: Any, name: str) -> Any:
    (layout, data), row = cgutils.unpack_tuple(builder, value, 2), Weights._fields.index(name)
    start, *lengths = (_entry(builder, layout, row, j) for j in range(1 + _AXES[name]))
    steps = [start.type(views.dtype.bitwidth // 8)]
    for length in reversed(lengths[1:]):
        steps.insert(0, builder.mul(steps[0], length))
    view = context.make_array(types.Array(views.dtype, _AXES[name], "C"))(context, builder)
    first = builder.gep(data, [start])
    context.populate_array(
        view, data=first, shape=lengths, strides=steps, itemsize=steps[-1], meminfo=None
    )
    return view._getvalue()


def _entry(builder: Any, layout: Any, row: int, column: int) -> Any:
    return builder.load(cgutils.gep(builder, layout, 4 * row + column))
