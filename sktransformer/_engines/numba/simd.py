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
from typing import Any, NamedTuple

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features


def _cpu_features() -> str:
    """What numba compiles for: NUMBA_CPU_FEATURES if that is set, and otherwise this processor."""
    requested = vars(config)["CPU_FEATURES"]
    return get_host_cpu_features() if requested is None else requested


HAS_WIDE_REGISTERS = "+avx512f" in _cpu_features()  # the matrix product then uses larger tiles

LANES = 8  # floats in a vector. It is the same on every processor, and so is the order of sums.
ALIGNMENT = 4  # bytes: a vector may start at any float
INT32 = ir.IntType(32)  # LLVM's type for the number of a lane

KERNEL_OPTIONS: Any = {
    "error_model": "numpy",  # a division by zero is not checked for
    "no_rewrites": True,  # there are no array expressions to fuse
    # Kernels are only called from compiled code; leaving out the wrappers saves compile time.
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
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
    """``a * b + c``, in one instruction where the processor has it."""
    return _emit_call(builder, "fmuladd.{}", a.type, a.type, [a, b, c])


def emit_shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    """A vector of these lanes, which are numbered through ``first`` and on through ``second``."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))


def emit_splat(builder: Any, scalar: Any, lanes: int) -> Any:
    """A vector with ``scalar`` in every lane."""
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, INT32(0))
    return emit_shuffle(builder, first, first, [0] * lanes)


def emit_load(builder: Any, address: Any, kind: Any, count: Any = None) -> Any:
    """Load a vector; given a ``count``, only that many lanes, the rest being zero."""
    address = builder.bitcast(address, kind.as_pointer())
    if count is None:
        return builder.load(address, typ=kind, align=ALIGNMENT)
    args = [address, INT32(ALIGNMENT), _emit_mask(builder, count, kind.count), kind(None)]
    return _emit_call(builder, "masked.load.{}.p0", kind, kind, args)


def emit_store(builder: Any, address: Any, value: Any, count: Any = None) -> None:
    """Store a vector; given a ``count``, at most that many lanes."""
    kind = value.type
    address = builder.bitcast(address, kind.as_pointer())
    if count is None:
        builder.store(value, address, align=ALIGNMENT)
        return
    is_full = builder.icmp_signed(">=", count, count.type(kind.count))
    with builder.if_else(is_full, likely=True) as (full, partial):  # masked stores are slow on AMD
        with full:
            builder.store(value, address, align=ALIGNMENT)
        with partial:
            args = [value, address, INT32(ALIGNMENT), _emit_mask(builder, count, kind.count)]
            _emit_call(builder, "masked.store.{}.p0", kind, ir.VoidType(), args)


def _emit_mask(builder: Any, count: Any, lanes: int) -> Any:
    """True in the first ``count`` lanes."""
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
        @wraps(signature_of)  # numba reads the number of arguments from it
        def typed(*argument_types: Any) -> tuple[Any, Callable]:
            return signature_of(*argument_types), codegen

        return extending.intrinsic(typed)

    return decorate


def _lanewise(emit: Callable) -> Any:
    """An operation on vectors. Scalars among its arguments are cast and broadcast."""

    @wraps(emit)
    def signature_of(_: Any, *argument_types: Any) -> Any:
        vector_type = next(each for each in argument_types if isinstance(each, Vector))
        return vector_type(*argument_types)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def as_vector(arg: Any, argument_type: Any) -> Any:
            if isinstance(argument_type, Vector):
                return arg
            scalar = context.cast(builder, arg, argument_type, signature.return_type.dtype)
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
    address, offset = args
    return builder.gep(address, [offset])


@emitted(lambda _, like, scalar: Vector(like.dtype)(like, like.dtype))
def splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """``scalar`` in every lane, in the precision of the array or pointer ``like``."""
    return emit_splat(builder, args[1], LANES)


@emitted(lambda _, address, offset, count: Vector(address.dtype)(address, types.intp, types.intp))
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Up to ``count`` elements from ``address + offset``, padded with zeros."""
    address, offset, count = args
    vector_type = context.get_value_type(signature.return_type)
    source = builder.gep(address, [offset])
    result = cgutils.alloca_once(builder, vector_type)
    is_full = builder.icmp_signed(">=", count, count.type(LANES))
    with builder.if_else(is_full, likely=True) as (full, partial):
        with full:
            builder.store(emit_load(builder, source, vector_type), result)
        with partial:
            builder.store(emit_load(builder, source, vector_type, count), result)
    return builder.load(result)


@emitted(lambda _, address, offset, count, x: types.void(address, types.intp, types.intp, x))
def store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Write up to ``count`` lanes of ``x`` to ``address + offset``."""
    address, offset, count, x = args
    emit_store(builder, builder.gep(address, [offset]), x, count)


@emitted(lambda _, vector: vector.dtype(vector))
def total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The sum of the lanes, by adding the upper half to the lower until one lane is left."""
    value = args[0]
    while value.type.count > 1:
        half = value.type.count // 2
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


class _FloatFormat(NamedTuple):
    """An IEEE 754 format."""

    bits: int
    mantissa_bits: int
    exponent_bias: int
    exp_degree: int  # of the Taylor polynomial that `exp` needs for about this precision


_SINGLE = _FloatFormat(bits=32, mantissa_bits=23, exponent_bias=127, exp_degree=6)
_DOUBLE = _FloatFormat(bits=64, mantissa_bits=52, exponent_bias=1023, exp_degree=12)


@_lanewise
def exp(builder: Any, x: Any) -> Any:
    """The exponential, for arguments between -80 and 0."""
    real = _SINGLE if x.type.element == ir.FloatType() else _DOUBLE

    def constant(value: float) -> Any:
        return x.type([value] * LANES)

    # exp(x) = 2**n * exp(r), with |r| <= log(2) / 2. Adding `rounder` rounds n to an integer and
    # leaves its biased exponent in the low bits.
    rounder = constant(1.5 * 2.0**real.mantissa_bits + real.exponent_bias)
    shifted = emit_fma(builder, x, constant(1 / math.log(2)), rounder)
    n = builder.fsub(shifted, rounder)
    r = emit_fma(builder, n, constant(-math.log(2)), x)

    # exp(r), from its Taylor series by Horner's rule.
    series = constant(1 / math.factorial(real.exp_degree))
    for power in reversed(range(real.exp_degree)):
        series = emit_fma(builder, series, r, constant(1 / math.factorial(power)))

    # 2**n, by moving those low bits to where a float keeps its exponent.
    integers = ir.VectorType(ir.IntType(real.bits), LANES)
    shift = integers([real.mantissa_bits] * LANES)
    power_of_two = builder.shl(builder.bitcast(shifted, integers), shift)
    return builder.fmul(series, builder.bitcast(power_of_two, x.type))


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
