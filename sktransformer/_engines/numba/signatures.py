"""A function's numba signature, read from its annotations."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

from numba import types

from ..._model.losses import Loss

Pointer = Annotated[Any, 0, "real"]  # as in `arrays.py`; without axes, it is a bare address

# The numba types of annotations that have no parts.
_PLAIN = {
    int: types.intp,
    float: types.float64,
    bool: types.boolean,
    type(None): types.none,
    tuple: types.intp[:, ::1],  # the shapes of the weights, from `allocation.layout_of`
}


class LossCode(NamedTuple):
    """A loss as numbers. One type for all, so that the passes compile only once."""

    number: int  # from `losses.NUMBERS`
    levels: Annotated[Any, 1, "float64"]  # each output's quantile, if it has one


@cache
def signature_of(function: Callable, real: types.Float) -> Any:
    """The function's signature in the precision ``real``."""
    *arguments, result = _types_in(function, real)
    return result(*arguments)


def _types_in(annotated: Any, real: types.Float) -> list:
    """The numba types of a named tuple's fields, or of a function's arguments and result."""
    hints = get_type_hints(annotated, include_extras=True)
    return [numba_type(hint, real) for hint in hints.values()]


def numba_type(hint: Any, real: types.Float) -> Any:
    """The numba type for an annotation, in the precision ``real``."""
    if get_origin(hint) is Annotated:
        n_axes, name = hint.__metadata__
        element = real if name == "real" else getattr(types, name)
        return types.Array(element, n_axes, "C") if n_axes else types.CPointer(element)
    if get_origin(hint) is tuple:
        return types.BaseTuple.from_types([numba_type(part, real) for part in get_args(hint)])
    if get_origin(hint) is list:
        return types.List(numba_type(get_args(hint)[0], real))
    if hint in _PLAIN:
        return _PLAIN[hint]
    named_tuple = LossCode if hint is Loss else hint
    return types.BaseTuple.from_types(_types_in(named_tuple, real), named_tuple)
