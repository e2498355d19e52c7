"""Explicit vectors and raw pointers for numba.

numba's automatic vectoriser gives up on short loops, so the kernels spell out their vectors. These
are generic LLVM vectors, lowered to whatever the processor has. Nothing is reassociated, so a
kernel's result does not depend on how it was optimised.

A pointer does not keep its array alive: take pointers only to a function's arguments, or to arrays
that it returns or hands to `keep_until_here`.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

_FEATURES = vars(config)["CPU_FEATURES"]  # from NUMBA_CPU_FEATURES
HAS_WIDE_REGISTERS = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)

# Only work that keeps its lanes apart takes wide vectors, so they never change a sum's order.
LANES, WIDE = 8, 16
INT32 = ir.IntType(32)

# Kernels are only called from compiled code; leaving out the wrappers saves compile time.
KERNEL_OPTIONS: Any = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}
# Unlike njit, this does not compile a function again for each constant that it is called with.
kernel: Any = extending.register_jitable(**KERNEL_OPTIONS)
# Copied into its caller. Called with a constant width, its loops unroll and lose their masks.
inlined: Any = extending.register_jitable(forceinline=True, **KERNEL_OPTIONS)
intrinsic: Any = extending.intrinsic  # untyped, since it drops its function's first argument


class Vector(types.Type):
    """The numba type of `LANES` floats."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


# Emitters: helpers that write LLVM instructions, shared with the matrix product.


def emit_call(builder: Any, name: str, *args: Any) -> Any:
    """Call an LLVM intrinsic whose arguments and result all have one vector type."""
    return _emit_intrinsic(builder, f"{name}.{_suffix(args[0].type)}", args[0].type, args)


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return emit_call(builder, "llvm.fmuladd", a, b, c)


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
    return _emit_intrinsic(builder, f"llvm.masked.load.{_suffix(kind)}.p0", kind, args)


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
            _emit_intrinsic(builder, f"llvm.masked.store.{_suffix(kind)}.p0", ir.VoidType(), args)


def _suffix(kind: Any) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"


def _emit_mask(builder: Any, count: Any, lanes: int) -> Any:
    limit = emit_splat(builder, builder.trunc(count, INT32), lanes)
    return builder.icmp_signed("<", limit.type(list(range(lanes))), limit)


def _emit_intrinsic(builder: Any, name: str, result: Any, args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _lanewise(emit: Callable, *kinds: Any) -> Any:
    """Typing and code for an operation on vectors. Scalars among them are cast and broadcast."""
    result = next(kind for kind in kinds if isinstance(kind, Vector))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def as_vector(arg: Any, kind: Any) -> Any:
            if isinstance(kind, Vector):
                return arg
            return emit_splat(builder, context.cast(builder, arg, kind, result.dtype), LANES)

        return emit(builder, *map(as_vector, args, signature.args))

    return result(*kinds), codegen


# Intrinsics: called from kernels without their first argument.


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """The address of the first element of a C-contiguous array."""
    if array.layout != "C":
        return None

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), codegen


@intrinsic
def keep_until_here(_: Any, array: Any) -> Any:
    """Counts as a use of ``array``, which numba would free after its last one."""
    return types.void(array), lambda *_: None


@intrinsic
def compile_compactly(_: Any) -> Any:
    """Have the calling kernel neither unrolled nor copied, which shortens compiling."""

    def codegen(context: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.add("noinline")
        builder.function.attributes.add("optsize")

    return types.void(), codegen


@intrinsic
def at(_: Any, address: Any, offset: Any) -> Any:
    """The address ``offset`` elements further on."""
    return address(address, types.intp), lambda _, builder, __, args: builder.gep(args[0], args[1:])


@intrinsic
def splat(_: Any, like: Any, scalar: Any) -> Any:
    """``scalar`` in every lane, in the precision of the array or pointer ``like``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_splat(builder, context.cast(builder, args[1], scalar, like.dtype), LANES)

    return Vector(like.dtype)(like, scalar), codegen


@intrinsic
def load(_: Any, address: Any, offset: Any, count: Any) -> Any:
    """Up to ``count`` elements from ``address + offset``, padded with zeros."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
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

    return Vector(address.dtype)(address, types.intp, types.intp), codegen


@intrinsic
def store(_: Any, address: Any, offset: Any, count: Any, value: Any) -> Any:
    """Write up to ``count`` lanes of ``value`` to ``address + offset``."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_store(builder, builder.gep(args[0], [args[1]]), args[3], args[2])

    return types.void(address, types.intp, types.intp, value), codegen


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) >= 1:
            low = emit_shuffle(builder, value, value, list(range(half)))
            high = emit_shuffle(builder, value, value, list(range(half, 2 * half)))
            value = builder.fadd(low, high)
        return builder.extract_element(value, INT32(0))

    return vector.dtype(vector), codegen


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``."""
    return _lanewise(emit_fma, a, b, c)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, value: emit_call(builder, "llvm.sqrt", value), a)


@intrinsic
def swap_halves(_: Any, a: Any) -> Any:
    order = [(lane + LANES // 2) % LANES for lane in range(LANES)]
    return _lanewise(lambda builder, value: emit_shuffle(builder, value, value, order), a)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``a > b``, and ``otherwise`` in the rest."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _lanewise(emit, a, b, then, otherwise)


@intrinsic
def exp(_: Any, a: Any) -> Any:
    """The exponential, for arguments between -80 and 0."""
    single = a.dtype == types.float32
    bits, mantissa, bias, degree = (32, 23, 127, 6) if single else (64, 52, 1023, 12)

    def emit(builder: Any, x: Any) -> Any:
        def constant(value: float) -> Any:
            return x.type([value] * LANES)

        # exp(x) = 2**n * exp(r), with |r| <= log(2) / 2. Adding `magic` rounds n to an integer
        # and leaves its biased exponent in the low bits.
        magic = constant(1.5 * 2.0**mantissa + bias)
        shifted = emit_fma(builder, x, constant(1.4426950408889634), magic)
        r = emit_fma(builder, builder.fsub(shifted, magic), constant(-0.6931471805599453), x)
        series = constant(1 / math.factorial(degree))
        for power in reversed(range(degree)):
            series = emit_fma(builder, series, r, constant(1 / math.factorial(power)))
        integers = ir.VectorType(ir.IntType(bits), LANES)
        exponent = builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * LANES))
        return builder.fmul(series, builder.bitcast(exponent, x.type))

    return _lanewise(emit, a)


def _arithmetic(instruction: str) -> Any:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, *args: getattr(builder, instruction)(*args), a, b)

    return apply


# Functions rather than operators: overloading `+` would slow the typing of all numba code.
add, subtract, multiply, divide = map(_arithmetic, ("fadd", "fsub", "fmul", "fdiv"))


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
