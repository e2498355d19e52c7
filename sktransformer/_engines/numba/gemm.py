"""Matrix product and transpose for small matrices, on raw pointers.

At width 32 a BLAS call spends much of its time packing its operands. These matrices already fit
the cache, so the product works on them in place, one register tile at a time.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from . import simd
from .linking import link
from .signatures import Pointer
from .simd import HAS_WIDE_REGISTERS, at, emit_load, emit_shuffle, emit_store, emitted

REGISTER_BITS = 256  # LLVM splits these where the processor's are narrower
WIDE_REGISTER_BITS = 512  # of AVX-512
SQUARE = 8  # a transpose works in tiles of this side, each row of which is one vector

# What a product does with `base`. The modes that add it come last.
GATE = 0  # keeps C only where it is positive
ZERO = 1  # ignores it
ADD = 2  # adds it
ADD_THEN_RELU = 3  # adds it, and rectifies the sum


class _Operands(NamedTuple):
    """The arguments of `gemm` as LLVM values: its pointers, and then its sizes."""

    c: Any
    a: Any
    b: Any
    base: Any
    c_row: Any
    a_row: Any
    a_column: Any
    b_row: Any
    base_row: Any
    m: Any
    n: Any
    k: Any
    mode: Any


class _TileWriter:
    """Writes the instructions for one tile of C, whose sums stay in registers."""

    def __init__(
        self,
        builder: Any,
        operands: _Operands,
        vector_type: Any,
        rows: list,
        columns: list,
        count: Any,
    ) -> None:
        """``columns`` has the first column of each vector. Only ``count`` lanes exist, if given."""
        self.builder = builder
        self.operands = operands
        self.vector_type = vector_type
        self.rows = rows
        self.columns = columns
        self.count = count
        self.zero = vector_type(None)
        # One for each row and vector, row by row. LLVM turns these variables into registers.
        n_sums = len(rows) * len(columns)
        self.sums = [cgutils.alloca_once_value(builder, self.zero) for _ in range(n_sums)]

    def write(self) -> None:
        builder = self.builder
        mode = self.operands.mode
        with builder.if_then(builder.icmp_signed(">=", mode, mode.type(ADD))):
            self._start_from_base()
        self._add_products()
        with builder.if_then(builder.icmp_signed("==", mode, mode.type(ADD_THEN_RELU))):
            self._rectify()
        with builder.if_then(builder.icmp_signed("==", mode, mode.type(GATE))):
            self._gate_by_base()
        for slot, target in self._beside_sums(self.operands.c, self.operands.c_row):
            emit_store(builder, target, builder.load(slot), self.count)

    def _start_from_base(self) -> None:
        for slot, source in self._beside_sums(self.operands.base, self.operands.base_row):
            self.builder.store(self._load(source), slot)

    def _add_products(self) -> None:
        """For each of the k terms, add the outer product of a column of A and a row of B."""
        builder = self.builder
        operands = self.operands
        a_rows = self._row_starts(operands.a, operands.a_row)
        with cgutils.for_range(builder, operands.k) as loop:
            b_start = builder.gep(operands.b, [builder.mul(loop.index, operands.b_row)])
            b_vectors = [self._load(builder.gep(b_start, [column])) for column in self.columns]
            a_offset = builder.mul(loop.index, operands.a_column)
            slots = iter(self.sums)
            for a_start in a_rows:
                a_value = builder.load(builder.gep(a_start, [a_offset]))
                a_vector = simd.emit_splat(builder, a_value, self.vector_type.count)
                for b_vector in b_vectors:
                    slot = next(slots)
                    new_sum = simd.emit_fma(builder, a_vector, b_vector, builder.load(slot))
                    builder.store(new_sum, slot)

    def _rectify(self) -> None:
        builder = self.builder
        for slot in self.sums:
            value = builder.load(slot)
            is_negative = builder.fcmp_ordered("<", value, self.zero)
            builder.store(builder.select(is_negative, self.zero, value), slot)

    def _gate_by_base(self) -> None:
        builder = self.builder
        for slot, source in self._beside_sums(self.operands.base, self.operands.base_row):
            is_open = builder.fcmp_ordered(">", self._load(source), self.zero)
            builder.store(builder.select(is_open, builder.load(slot), self.zero), slot)

    def _load(self, address: Any) -> Any:
        return emit_load(self.builder, address, self.vector_type, self.count)

    def _row_starts(self, matrix: Any, stride: Any) -> list:
        return [self.builder.gep(matrix, [self.builder.mul(row, stride)]) for row in self.rows]

    def _beside_sums(self, matrix: Any, stride: Any) -> list[tuple[Any, Any]]:
        """Each sum, with the address of its place in a matrix that is shaped like C."""
        starts = self._row_starts(matrix, stride)
        places = [self.builder.gep(start, [column]) for start in starts for column in self.columns]
        return list(zip(self.sums, places, strict=True))


def _tile(n_rows: int, n_vectors: int, is_edge: bool = False, bits: int = REGISTER_BITS) -> Any:
    """An intrinsic that computes C from (i, j) on: ``n_rows`` rows, by ``n_vectors`` registers.

    It returns the next i. Rows past the end repeat the last, and are stored over it. Likewise an
    edge tile's last vector overlaps the one before, to end at column n; a lone one is masked.
    """

    @emitted(lambda _, pointers, sizes, i, j: types.intp(pointers, sizes, types.intp, types.intp))
    def tile(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers, sizes, i, j = args
        operands = _Operands(
            *cgutils.unpack_tuple(builder, pointers), *cgutils.unpack_tuple(builder, sizes)
        )
        real = signature.args[0].dtype.dtype  # what the tuple's pointers point to
        lanes = bits // real.bitwidth
        vector_type = ir.VectorType(context.get_value_type(real), lanes)
        index = i.type  # makes a constant

        columns = [builder.add(j, index(vector * lanes)) for vector in range(n_vectors)]
        count = None
        if is_edge and n_vectors == 1:
            count = builder.sub(operands.n, j)
        elif is_edge:
            columns[-1] = builder.sub(operands.n, index(lanes))

        last_row = builder.sub(operands.m, index(1))
        rows = []
        for offset in range(n_rows):
            row = builder.add(i, index(offset))
            rows.append(builder.select(builder.icmp_signed("<", row, operands.m), row, last_row))

        _TileWriter(builder, operands, vector_type, rows, columns, count).write()
        return builder.add(i, index(n_rows))

    return tile


# Each is named for its rows and its vectors. Which tile computes a sum never changes the result.
_tile_1_by_8 = _tile(1, 8)
_tile_6_by_2 = _tile(6, 2)
_tile_4_by_2 = _tile(4, 2)
_tile_8_by_1 = _tile(8, 1)
_edge_4_by_3 = _tile(4, 3, is_edge=True)
_edge_4_by_2 = _tile(4, 2, is_edge=True)
_edge_8_by_1 = _tile(8, 1, is_edge=True)
# AVX-512 also has 32 registers, so its tiles are larger.
_wide_6_by_4 = _tile(6, 4, bits=WIDE_REGISTER_BITS)
_wide_4_by_4 = _tile(4, 4, bits=WIDE_REGISTER_BITS)
_wide_8_by_2 = _tile(8, 2, bits=WIDE_REGISTER_BITS)


@emitted(lambda _, address: types.intp(address))
def _lanes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """How many floats of this pointer's precision fill a register."""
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
    pointers = (c, a, b, base)  # both in the order of `_Operands`
    sizes = (c_row, a_row, a_column, b_row, base_row, m, n, k, mode)
    lanes = _lanes(c)
    done = 0  # columns of C, from the left

    # A single row, as in the prediction of one row.
    while m == 1 and n - done >= 8 * lanes:
        _tile_1_by_8(pointers, sizes, 0, done)
        done += 8 * lanes

    # Panels of four or two wide vectors, each of which has twice the lanes.
    while HAS_WIDE_REGISTERS and n - done >= 4 * lanes:
        panel_width = 8 * lanes if n - done >= 8 * lanes else 4 * lanes
        i = 0
        while i < m:
            if panel_width == 4 * lanes:
                i = _wide_8_by_2(pointers, sizes, i, done)
            elif m - i > 8 or 4 < m - i <= 6:  # so as to end on 4 + 4 rows rather than 6 + 2
                i = _wide_6_by_4(pointers, sizes, i, done)
            else:
                i = _wide_4_by_4(pointers, sizes, i, done)
        done += panel_width

    # Panels of two vectors, as far as the edge: the columns that would not fill another.
    edge_width = n % (2 * lanes)
    if 0 < edge_width <= lanes < n - done:  # too narrow for a tile of its own, so it takes a panel
        edge_width += 2 * lanes
    edge = n - edge_width
    i = 0
    while i < m and done < edge:
        takes_six_rows = m - i > 8 or 4 < m - i <= 6  # as above
        for j in range(done, edge, 2 * lanes):
            if takes_six_rows:
                _tile_6_by_2(pointers, sizes, i, j)
            else:
                _tile_4_by_2(pointers, sizes, i, j)
        i += 6 if takes_six_rows else 4

    # The edge.
    i = 0
    while i < m and edge_width:
        if edge_width > 2 * lanes:
            i = _edge_4_by_3(pointers, sizes, i, edge)
        elif edge_width > lanes:
            i = _edge_4_by_2(pointers, sizes, i, edge)
        elif edge_width == lanes:
            i = _tile_8_by_1(pointers, sizes, i, edge)
        else:
            i = _edge_8_by_1(pointers, sizes, i, edge)


@emitted(
    lambda _, target, target_row, source, source_row: types.void(
        target, types.intp, target, types.intp
    )
)
def _transpose_tile(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Transpose `SQUARE` rows of as many floats, in registers."""
    target, target_row, source, source_row = args
    vector_type = ir.VectorType(context.get_value_type(signature.args[0].dtype), SQUARE)

    def row_start(matrix: Any, stride: Any, r: int) -> Any:
        return builder.gep(matrix, [builder.mul(stride, stride.type(r))])

    rows = [
        emit_load(builder, row_start(source, source_row, r), vector_type) for r in range(SQUARE)
    ]
    for bit in (1, 2, 4):  # swap this bit of the row number with that of the column number
        upper_lanes = [SQUARE + c - bit if c & bit else c for c in range(SQUARE)]
        lower_lanes = [lane + bit for lane in upper_lanes]
        for r in range(SQUARE):
            if not r & bit:
                upper = rows[r]
                lower = rows[r + bit]
                rows[r] = emit_shuffle(builder, upper, lower, upper_lanes)
                rows[r + bit] = emit_shuffle(builder, upper, lower, lower_lanes)
    for r in range(SQUARE):
        emit_store(builder, row_start(target, target_row, r), rows[r])


@link
def transpose(
    target: Pointer, target_row: int, source: Pointer, source_row: int, m: int, n: int
) -> None:
    """Write the transpose of the (m, n) matrix ``source``."""
    if m < SQUARE or n < SQUARE:
        for i in range(m):
            for j in range(n):
                target[j * target_row + i] = source[i * source_row + j]
        return
    for row in range(0, m, SQUARE):
        for column in range(0, n, SQUARE):
            i = min(row, m - SQUARE)  # the last tiles overlap their neighbours
            j = min(column, n - SQUARE)
            source_corner = at(source, i * source_row + j)
            target_corner = at(target, j * target_row + i)
            _transpose_tile(target_corner, target_row, source_corner, source_row)
