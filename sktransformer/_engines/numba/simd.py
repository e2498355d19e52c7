"""Explicit vectors and raw pointers for numba.

numba's automatic vectoriser gives up on short loops, so the kernels spell out their vectors. These
are generic LLVM vectors, lowered to whatever the processor has. Nothing is reassociated, so a
kernel's result does not depend on how it was optimised.

A pointer does not keep its array alive: take pointers only to a function's arguments, or to arrays
that it returns or hands to `keep_until_here`.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

_FEATURES = vars(config)["CPU_FEATURES"]  # from NUMBA_CPU_FEATURES
HAS_WIDE_REGISTERS = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)

LANES = 8
INT32 = ir.IntType(32)

# Kernels are only called from compiled code; leaving out the wrappers saves compile time.
KERNEL_OPTIONS: Any = {"error_model": "numpy", "no_rewrites": True}
KERNEL_OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# Unlike njit, this does not compile a function again for each constant that it is called with.
kernel: Any = extending.register_jitable(**KERNEL_OPTIONS)
# Copied into its caller. Called with a constant width, its loops unroll and lose their masks.
inlined: Any = extending.register_jitable(forceinline=True, **KERNEL_OPTIONS)


class Vector(types.Type):
    """The numba type of `LANES` floats."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@extending.register_model(Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


# Emitters: helpers that write LLVM instructions, shared with the matrix product.


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _emit_call(builder, "fmuladd.{}", a.type, a.type, [a, b, c])


def emit_shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))


def emit_splat(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, INT32(0))
    return emit_shuffle(builder, first, first, [0] * lanes)


def emit_load(builder: Any, address: Any, kind: Any, count: Any = None) -> Any:
    """Load a vector; given a ``count``, only that many lanes, the rest being zero."""
    address = builder.bitcast(address, kind.as_pointer())
    if count is None:
        return builder.load(address, typ=kind, align=4)
    args = [address, INT32(4), _emit_mask(builder, count, kind.count), kind(None)]
    return _emit_call(builder, "masked.load.{}.p0", kind, kind, args)


def emit_store(builder: Any, address: Any, value: Any, count: Any = None) -> None:
    """Store a vector; given a ``count``, at most that many lanes."""
    kind = value.type
    address = builder.bitcast(address, kind.as_pointer())
    if count is None:
        builder.store(value, address, align=4)
        return
    whole = builder.icmp_signed(">=", count, count.type(kind.count))
    with builder.if_else(whole, likely=True) as (fast, partial):  # masked stores are slow on AMD
        with fast:
            builder.store(value, address, align=4)
        with partial:
            args = [value, address, INT32(4), _emit_mask(builder, count, kind.count)]
            _emit_call(builder, "masked.store.{}.p0", kind, ir.VoidType(), args)


def _emit_mask(builder: Any, count: Any, lanes: int) -> Any:
    limit = emit_splat(builder, builder.trunc(count, INT32), lanes)
    return builder.icmp_signed("<", limit.type(list(range(lanes))), limit)


def _emit_call(builder: Any, name: str, kind: Any, result: Any, args: list) -> Any:
    """Call the LLVM intrinsic whose name holds the vector type ``kind``."""
    name = "llvm." + name.format(f"v{kind.count}{kind.element.intrinsic_name}")
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


# Intrinsics: kernels call them without the arguments that their decorators supply.


def emitted(signature_of: Callable) -> Callable[[Callable], Any]:
    """``signature_of`` takes the arguments' types, and the decorated function writes the code."""

    def decorate(codegen: Callable) -> Any:
        typed = wraps(signature_of)(lambda *kinds: (signature_of(*kinds), codegen))
        return extending.intrinsic(typed)

    return decorate


def _lanewise(emit: Callable) -> Any:
    """An operation on vectors. Scalars among its arguments are cast and broadcast."""

    @wraps(emit)
    def signature_of(_: Any, *kinds: Any) -> Any:
        return next(kind for kind in kinds if isinstance(kind, Vector))(*kinds)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def as_vector(arg: Any, kind: Any) -> Any:
            if isinstance(kind, Vector):
                return arg
            scalar = context.cast(builder, arg, kind, signature.return_type.dtype)
            return emit_splat(builder, scalar, LANES)

        return emit(builder, *map(as_vector, args, signature.args))

    return emitted(signature_of)(codegen)


@emitted(lambda _, array: types.CPointer(array.dtype)(array.copy(layout="C")))
def pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of the first element of a C-contiguous array."""
    return context.make_array(signature.args[0])(context, builder, args[0]).data


@emitted(lambda _, array: types.void(array))
def keep_until_here(*_: Any) -> None:
    """Counts as a use of an array, which numba would free after its last one."""


@emitted(lambda _: types.void())
def compile_compactly(context: Any, builder: Any, *_: Any) -> None:
    """Have the calling kernel neither unrolled nor copied, which shortens compiling."""
    builder.function.attributes.add("noinline")
    builder.function.attributes.add("optsize")


@emitted(lambda _, address, offset: address(address, types.intp))
def at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address ``offset`` elements further on."""
    return builder.gep(args[0], args[1:])


@emitted(lambda _, like, scalar: Vector(like.dtype)(like, like.dtype))
def splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """``scalar`` in every lane, in the precision of the array or pointer ``like``."""
    return emit_splat(builder, args[1], LANES)


@emitted(lambda _, address, offset, count: Vector(address.dtype)(address, types.intp, types.intp))
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Up to ``count`` elements from ``address + offset``, padded with zeros."""
    kind = context.get_value_type(signature.return_type)
    source, count = builder.gep(args[0], [args[1]]), args[2]
    result = cgutils.alloca_once(builder, kind)
    whole = builder.icmp_signed(">=", count, count.type(LANES))
    with builder.if_else(whole, likely=True) as (fast, partial):
        with fast:
            builder.store(emit_load(builder, source, kind), result)
        with partial:
            builder.store(emit_load(builder, source, kind, count), result)
    return builder.load(result)


@emitted(lambda _, address, offset, count, x: types.void(address, types.intp, types.intp, x))
def store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Write up to ``count`` lanes of ``x`` to ``address + offset``."""
    emit_store(builder, builder.gep(args[0], [args[1]]), args[3], args[2])


@emitted(lambda _, vector: vector.dtype(vector))
def total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The sum of the lanes."""
    value = args[0]
    while (half := value.type.count // 2) >= 1:
        low = emit_shuffle(builder, value, value, list(range(half)))
        high = emit_shuffle(builder, value, value, list(range(half, 2 * half)))
        value = builder.fadd(low, high)
    return builder.extract_element(value, INT32(0))


# Functions rather than operators: overloading `+` would slow the typing of all numba code.
add = _lanewise(lambda builder, a, b: builder.fadd(a, b))
subtract = _lanewise(lambda builder, a, b: builder.fsub(a, b))
multiply = _lanewise(lambda builder, a, b: builder.fmul(a, b))
divide = _lanewise(lambda builder, a, b: builder.fdiv(a, b))
fma = _lanewise(emit_fma)  # a * b + c
sqrt = _lanewise(lambda builder, a: _emit_call(builder, "sqrt.{}", a.type, a.type, [a]))
swap_halves = _lanewise(lambda builder, a: emit_shuffle(builder, a, a, [4, 5, 6, 7, 0, 1, 2, 3]))


@_lanewise
def if_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``a > b``, and ``otherwise`` in the rest."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_lanewise
def exp(builder: Any, x: Any) -> Any:
    """The exponential, for arguments between -80 and 0."""
    single = x.type.element == ir.FloatType()
    bits, mantissa, bias, degree = (32, 23, 127, 6) if single else (64, 52, 1023, 12)
    # exp(x) = 2**n * exp(r), with |r| <= log(2) / 2. Adding `magic` rounds n to an integer and
    # leaves its biased exponent in the low bits.
    magic = x.type([1.5 * 2.0**mantissa + bias] * LANES)
    shifted = emit_fma(builder, x, x.type([1 / math.log(2)] * LANES), magic)
    r = emit_fma(builder, builder.fsub(shifted, magic), x.type([-math.log(2)] * LANES), x)
    series = x.type([1 / math.factorial(degree)] * LANES)
    for power in reversed(range(degree)):
        series = emit_fma(builder, series, r, x.type([1 / math.factorial(power)] * LANES))
    integers = ir.VectorType(ir.IntType(bits), LANES)
    exponent = builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * LANES))
    return builder.fmul(series, builder.bitcast(exponent, x.type))


@inlined
def whole_vectors(length: int) -> int:
    """``length``, rounded up to a multiple of `LANES`."""
    return (length + LANES - 1) // LANES * LANES


@kernel
def longest_in_vectors(bounds: Any) -> int:
    """The longest segment, rounded likewise."""
    compile_compactly()
    longest = 0
    for row in range(len(bounds) - 1):
        longest = max(longest, bounds[row + 1] - bounds[row])
    return whole_vectors(longest)
