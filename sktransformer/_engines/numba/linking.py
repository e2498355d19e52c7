"""Compiling each kernel once, on its own, for other compiled code to call by its address.

numba would otherwise optimise a kernel, and make machine code of it, again inside every caller and
each caller's caller. A caller can also be compiled without the kernels that it will not reach.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from .caching import DIGEST, cached
from .signatures import signature_of
from .simd import KERNEL_OPTIONS

_NOT_PREPARED = "A pass called a kernel that its entry point does not list among its needs."
LINKED: list[Callable] = []  # every kernel that was given to `link`
_addresses: dict[str, ctypes.c_void_p] = {}  # by symbol; null until that kernel is compiled


def link(kernel: Callable, name: Callable | None = None) -> Callable:
    """Make compiled calls to ``name``, by default the kernel itself, run the kernel.

    Its first array or pointer of floats decides the precision. Call `prepare` before they run.
    """
    LINKED.append(kernel)
    for real in types.float32, types.float64:
        symbol = _symbol(kernel, real)
        _addresses[symbol] = ctypes.c_void_p()
        binding.add_symbol(symbol, ctypes.addressof(_addresses[symbol]))
    called_as = name or kernel

    class Typing(AbstractTemplate):
        key = staticmethod(called_as)

        def generic(self, given: tuple, _: dict) -> Any:
            return signature_of(kernel, _precision(given))

    infer_global(called_as, types.Function(Typing))

    @lower_builtin(called_as, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_call(context, builder, kernel, signature, args)

    return kernel


def _emit_call(context: Any, builder: Any, kernel: Callable, signature: Any, args: Any) -> Any:
    """Call the kernel through its entry in `_addresses`, and pass on any exception."""
    convention = context.call_conv
    symbol = _symbol(kernel, _precision(signature.args))
    slot = builder.module.globals.get(symbol)
    if slot is None:
        function_type = convention.get_function_type(signature.return_type, signature.args)
        slot = ir.GlobalVariable(builder.module, function_type.as_pointer(), symbol)
    callee = builder.load(slot)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, callee)):
        convention.return_user_exc(builder, RuntimeError, (_NOT_PREPARED,))
    status, value = convention.call_function(
        builder, callee, signature.return_type, signature.args, args
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


@cache  # which also keeps the code alive
def prepare(function: Callable, bits: int) -> Any:
    """Compile it, or load it from the cache. Unless it is linked, Python can call the result."""
    real = types.float32 if bits == 32 else types.float64
    is_linked = function in LINKED
    options = KERNEL_OPTIONS | {"nogil": True, "no_cpython_wrapper": is_linked}
    dispatcher = cached(function, str(real), signature_of(function, real), options)
    if is_linked:
        (compiled,) = dispatcher.overloads.values()
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        _addresses[_symbol(function, real)].value = address
    return dispatcher


def _symbol(kernel: Callable, real: types.Float) -> str:
    return f"sktransformer_{kernel.__name__}_{real}_{DIGEST}"


def _precision(argument_types: tuple) -> types.Float:
    """The element type of the first array or pointer of floats."""
    for argument_type in argument_types:
        fields = getattr(argument_type, "types", [argument_type])  # a tuple counts as its first
        element = getattr(fields[0], "dtype", None)
        if isinstance(element, types.Float):
            return element
    raise TypeError("A linked kernel needs an array or a pointer of floats.")
