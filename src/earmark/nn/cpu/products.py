"""The matrix product that the kernels are built on.

Operands are flat arrays addressed through tables of positions. A convolution's taps are then just entries in a
table: nothing is unfolded or packed, which is what BLAS would spend much of its time on at these sizes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from earmark.core.arrays import Floats, Ints
from earmark.nn.cpu.vectors import LANES, in_all_lanes, vectorised

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")  # type: ignore
HAS_BFLOAT16: bool = "+avx512bf16" in _FEATURES
# As many rows as the vector registers can hold sums for.
_TALL = 12 if "+avx512f" in _FEATURES else 6
_SHORT = 4

_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


def _call(builder: ir.IRBuilder, name: str, *operands: ir.Value) -> ir.Value:
    signature = ir.FunctionType(_FLOATS, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _multiply_add(builder: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """total + a·b in each lane. A lane holds one float32, or a word of two bfloat16 whose products both count."""
    if a.type == _FLOATS:
        return _call(builder, "llvm.fmuladd.v16f32", a, b, total)
    if HAS_BFLOAT16:
        # Old LLVM takes only words here. New LLVM wants pairs of bfloat, and converts this call itself.
        return _call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", total, a, b)
    for extract, constant in ((builder.and_, -1 << 16), (builder.shl, 16)):
        halves = (builder.bitcast(extract(words, _WORDS([constant] * LANES)), _FLOATS) for words in (a, b))
        total = _multiply_add(builder, total, *halves)
    return total


def _tile(height: int) -> Callable[..., None]:
    """`add_product` for `height` rows from `first` and `LANES` columns from `column`, with the sums in registers."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        *arrays, first, column = arguments
        out, out_rows, a, a_rows, a_steps, b, b_steps = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arrays, strict=False)
        )
        operand = _FLOATS if signature.args[2].dtype == types.float32 else _WORDS

        def address(base: ir.Value, table: Any, entry: ir.Value) -> ir.Value:
            return builder.gep(base, [builder.load(builder.gep(table.data, [entry]))])

        def load(place: ir.Value, kind: ir.VectorType) -> ir.Value:
            return builder.load(builder.bitcast(place, kind.as_pointer()), align=4)

        # Rows past the end repeat the last one, and store the same sums again.
        last = builder.sub(out_rows.nitems, first.type(1))
        rows = [builder.add(first, first.type(row)) for row in range(height)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        targets = [address(builder.gep(out.data, [column]), out_rows, row) for row in rows]
        sources = [address(a.data, a_rows, row) for row in rows]
        totals = [cgutils.alloca_once_value(builder, load(target, _FLOATS)) for target in targets]
        with cgutils.for_range(builder, a_steps.nitems) as step:
            lanes = load(address(builder.gep(b.data, [column]), b_steps, step.index), operand)
            for source, total in zip(sources, totals, strict=True):
                weight = in_all_lanes(builder, operand, builder.load(address(source, a_steps, step.index)))
                builder.store(_multiply_add(builder, builder.load(total), weight, lanes), total)
        for target, total in zip(targets, totals, strict=True):
            builder.store(builder.load(total), builder.bitcast(target, _FLOATS.as_pointer()), align=4)

    def declare(_: Any, out: Any, o: Any, a: Any, r: Any, s: Any, b: Any, t: Any, first: Any, column: Any) -> Any:
        return types.void(out, o, a, r, s, b, t, types.intp, types.intp), generate

    return intrinsic(declare)


_add_tall_tile, _add_short_tile = _tile(_TALL), _tile(_SHORT)


@vectorised
def add_product(
    out: Floats, out_rows: Ints, a: Any, a_rows: Ints, a_steps: Ints, b: Any, b_steps: Ints, columns: int
) -> None:
    """out[out_rows[r] + t] += Σₖ a[a_rows[r] + a_steps[k]] · b[b_steps[k] + t], for t up to `padded(columns)`.

    `a` and `b` hold float32, or both hold words from `pack_bfloat16`.
    """
    tall_rows = len(out_rows) // 12 * 12  # the rest suits short tiles when the count is a multiple of 4
    for first in range(0, tall_rows, _TALL):
        for column in range(0, columns, LANES):
            _add_tall_tile(out, out_rows, a, a_rows, a_steps, b, b_steps, first, column)
    for first in range(tall_rows, len(out_rows), _SHORT):
        for column in range(0, columns, LANES):
            _add_short_tile(out, out_rows, a, a_rows, a_steps, b, b_steps, first, column)


@vectorised
def transpose(source: Floats, target: Floats) -> None:
    """Into the top left of `target`. Strips of rows keep both sides in cache."""
    rows, columns = source.shape
    for first in range(0, rows, 8):
        strip = source[first : first + 8]
        for column in range(columns):
            into = target[column, first:]
            for row in range(len(strip)):
                into[row] = strip[row, column]


@vectorised
def pack_bfloat16(values: Floats, words: Any) -> None:
    """Word i of each row takes the entries i and i + half of that row of values, rounded to bfloat16."""
    bits, half = values.view(np.uint32), words.shape[1]
    for row in range(len(bits)):
        lower, upper = bits[row, :half], bits[row, half:]
        for i in range(half):
            words[row, i] = np.uint32(lower[i] + 0x8000) >> 16 | (upper[i] + 0x8000) & 0xFFFF0000


@vectorised
def sigmoid(x: np.float32) -> np.float32:
    """To float32 accuracy, in arithmetic that vectorises, as a call to `exp` does not."""
    exponent = min(max(-x, np.float32(-30)), np.float32(30))
    power_of_two = np.floor(exponent * np.float32(1 / np.log(2)) + np.float32(0.5))
    rest = exponent - power_of_two * np.float32(np.log(2))
    series = np.float32(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + np.float32(coefficient)
    scale = np.int32((np.int32(power_of_two) + 127) << 23).view(np.float32)
    return np.float32(1) / (np.float32(1) + series * scale)
