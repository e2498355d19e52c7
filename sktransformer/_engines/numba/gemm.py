"""Matrix product and transpose for small matrices, on raw pointers.

At width 32 a BLAS call spends much of its time packing its operands. These matrices already fit
the cache, so the product works on them in place, one register tile at a time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from . import simd
from .linking import link
from .signatures import Pointer
from .simd import HAS_WIDE_REGISTERS, at, emit_load, emit_shuffle, emit_store, emitted

REGISTER_BITS = 256  # LLVM splits these where the processor's are narrower

# What a product does with `base`: keeps C only where it is positive, ignores it, or adds it.
GATE, ZERO, ADD, ADD_THEN_RELU = range(4)


def _tile(n_rows: int, n_vectors: int, is_edge: bool = False, bits: int = REGISTER_BITS) -> Any:
    """An intrinsic that computes C from (i, j) on: ``n_rows`` rows, by ``n_vectors`` registers.

    It returns the next i. Rows past the end repeat the last, and are stored over it. Likewise an
    edge tile's last vector overlaps the one before, to end at column n; a lone one is masked.
    """

    @emitted(lambda _, pointers, sizes, i, j: types.intp(pointers, sizes, types.intp, types.intp))
    def tile(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (c, a, b, base), (i, j) = cgutils.unpack_tuple(builder, args[0]), args[2:]
        *strides, m, n, depth, mode = cgutils.unpack_tuple(builder, args[1])
        c_row, a_row, a_column, b_row, base_row = strides
        dtype, index = signature.args[0].dtype.dtype, m.type
        lanes = bits // dtype.bitwidth
        kind = ir.VectorType(context.get_value_type(dtype), lanes)
        offsets = [builder.add(j, index(v * lanes)) for v in range(n_vectors)]
        count = builder.sub(n, j) if is_edge and n_vectors == 1 else None
        if is_edge and n_vectors > 1:
            offsets[-1] = builder.sub(n, index(lanes))
        wanted, last = (builder.add(i, index(r)) for r in range(n_rows)), builder.sub(m, index(1))
        numbers = [builder.select(builder.icmp_signed("<", r, m), r, last) for r in wanted]

        def starts(matrix: Any, stride: Any) -> list:
            return [builder.gep(matrix, [builder.mul(r, stride)]) for r in numbers]

        def cells(matrix: Any, stride: Any) -> list:
            return [builder.gep(row, [j]) for row in starts(matrix, stride) for j in offsets]

        sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in cells(c, c_row)]
        with builder.if_then(builder.icmp_signed(">=", mode, index(ADD))):
            for slot, source in zip(sums, cells(base, base_row), strict=True):
                builder.store(emit_load(builder, source, kind, count), slot)
        a_starts = starts(a, a_row)
        with cgutils.for_range(builder, depth) as loop:
            row = builder.gep(b, [builder.mul(loop.index, b_row)])
            rights = [emit_load(builder, builder.gep(row, [j]), kind, count) for j in offsets]
            column, slots = builder.mul(loop.index, a_column), iter(sums)
            for a_start in a_starts:
                left = simd.emit_splat(builder, builder.load(builder.gep(a_start, [column])), lanes)
                for right, slot in zip(rights, slots, strict=False):
                    builder.store(simd.emit_fma(builder, left, right, builder.load(slot)), slot)
        with builder.if_then(builder.icmp_signed("==", mode, index(ADD_THEN_RELU))):
            for slot in sums:
                negative = builder.fcmp_ordered("<", value := builder.load(slot), kind(None))
                builder.store(builder.select(negative, kind(None), value), slot)
        with builder.if_then(builder.icmp_signed("==", mode, index(GATE))):
            for slot, source in zip(sums, cells(base, base_row), strict=True):
                gate = emit_load(builder, source, kind, count)
                is_open = builder.fcmp_ordered(">", gate, kind(None))
                builder.store(builder.select(is_open, builder.load(slot), kind(None)), slot)
        for slot, target in zip(sums, cells(c, c_row), strict=True):
            emit_store(builder, target, builder.load(slot), count)
        return builder.add(i, index(n_rows))

    return tile


# AVX-512 also has 32 registers, so its tiles are larger. Tiles never change a result.
_wide_6_by_4, _wide_4_by_4 = (_tile(rows, 4, bits=2 * REGISTER_BITS) for rows in (6, 4))
_wide_8_by_2 = _tile(8, 2, bits=2 * REGISTER_BITS)
_tile_1_by_8, _tile_6_by_2, _tile_4_by_2 = _tile(1, 8), _tile(6, 2), _tile(4, 2)
_edge_4_by_3, _edge_4_by_2, _edge_8_by_1 = (_tile(*size, True) for size in [(4, 3), (4, 2), (8, 1)])
_tile_8_by_1 = _tile(8, 1)


@emitted(lambda _, address: types.intp(address))
def _lanes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.get_constant(types.intp, REGISTER_BITS // signature.args[0].dtype.bitwidth)


@link
def gemm(
    c: Pointer,
    c_row: int,
    a: Pointer,
    a_row: int,
    a_column: int,
    b: Pointer,
    b_row: int,
    m: int,
    n: int,
    k: int,
    mode: int,
    base: Pointer,
    base_row: int,
) -> None:
    """C (m, n) = A (m, k) @ B (k, n), combined with ``base`` as ``mode`` says.

    ``*_row`` and ``a_column`` are strides, in elements. A ``base_row`` of 0 adds a bias.
    """
    pointers, sizes = (c, a, b, base), (c_row, a_row, a_column, b_row, base_row, m, n, k, mode)
    first, lanes = 0, _lanes(c)  # the columns before the first are done
    while m == 1 and n - first >= 8 * lanes:  # as in the prediction of one row
        _tile_1_by_8(pointers, sizes, 0, first)
        first += 8 * lanes
    while HAS_WIDE_REGISTERS and n - first >= 4 * lanes:
        i, columns = 0, 8 * lanes if n - first >= 8 * lanes else 4 * lanes
        while i < m:
            if columns == 4 * lanes:
                i = _wide_8_by_2(pointers, sizes, i, first)
            elif m - i > 8 or 4 < m - i <= 6:
                i = _wide_6_by_4(pointers, sizes, i, first)
            else:
                i = _wide_4_by_4(pointers, sizes, i, first)
        first += columns
    i, edge = 0, n % (2 * lanes)
    if 0 < edge <= lanes < n - first:  # too narrow for a tile of its own
        edge += 2 * lanes
    while i < m and first < n - edge:
        six = m - i > 8 or 4 < m - i <= 6  # ends on 4 + 4 rather than 6 + 2
        for j in range(first, n - edge, 2 * lanes):
            _tile_6_by_2(pointers, sizes, i, j) if six else _tile_4_by_2(pointers, sizes, i, j)
        i += 6 if six else 4
    i = 0
    while i < m and edge:
        if edge > 2 * lanes:
            i = _edge_4_by_3(pointers, sizes, i, n - edge)
        elif edge > lanes:
            i = _edge_4_by_2(pointers, sizes, i, n - edge)
        elif edge == lanes:
            i = _tile_8_by_1(pointers, sizes, i, n - edge)
        else:
            i = _edge_8_by_1(pointers, sizes, i, n - edge)


@emitted(lambda _, target, target_row, source, source_row: types.void(*[target, types.intp] * 2))
def _transpose_tile(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind = ir.VectorType(context.get_value_type(signature.args[0].dtype), 8)

    def row(matrix: Any, stride: Any, r: int) -> Any:
        return builder.gep(matrix, [builder.mul(stride, stride.type(r))])

    rows = [emit_load(builder, row(args[2], args[3], r), kind) for r in range(8)]
    for bit in (1, 2, 4):  # swap this bit of the row number with that of the column number
        low = [8 + c - bit if c & bit else c for c in range(8)]
        for r in (r for r in range(8) if not r & bit):
            pair = rows[r], rows[r + bit]
            rows[r] = emit_shuffle(builder, *pair, low)
            rows[r + bit] = emit_shuffle(builder, *pair, [c + bit for c in low])
    for r in range(8):
        emit_store(builder, row(args[0], args[1], r), rows[r])


@link
def transpose(
    target: Pointer, target_row: int, source: Pointer, source_row: int, m: int, n: int
) -> None:
    """Write the transpose of the (m, n) matrix ``source``."""
    if m < 8 or n < 8:
        for i in range(m):
            for j in range(n):
                target[j * target_row + i] = source[i * source_row + j]
        return
    for row in range(0, m, 8):
        for column in range(0, n, 8):
            i, j = min(row, m - 8), min(column, n - 8)  # the last tiles overlap their neighbours
            corner = at(target, j * target_row + i)
            _transpose_tile(corner, target_row, at(source, i * source_row + j), source_row)
