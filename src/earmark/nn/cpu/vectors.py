"""Vectors of float32 for the kernels, whose loops are too short or too strided for the compiler to vectorise well.

Positions count from an array's first entry, whatever its shape, and nothing checks them.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from earmark.core.arrays import Floats
from earmark.core.compiled import compiled

Vector = Any
"""Has +, − and ×, with another vector or with a float32 on the right."""

intrinsic: Any = extending.intrinsic

LANES = 16
"""Frames that are computed at once. Rows are padded to a multiple of it."""

Width = tuple[int, ...]
ONE, FOUR, WIDE = (0,), (0,) * 4, (0,) * LANES
"""A vector's width as a tuple's length, which is part of its type and so is known when a kernel is compiled."""

_STAMP = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def vectorised[Kernel: Callable[..., Any]](kernel: Kernel, **options: Any) -> Kernel:
    """Compile a kernel whose sums may be reordered, as SIMD needs. NaN and infinity keep their meaning."""
    # numba names a cache after its kernel and checks only the kernel's own file, yet these call each other.
    kernel.__qualname__ += f"_{_STAMP:08x}"
    return compiled(fastmath={"arcp", "contract", "nsz", "reassoc"}, **options)(kernel)


def inlined[Kernel: Callable[..., Any]](kernel: Kernel) -> Kernel:
    """`vectorised` for a helper that allocates nothing, and that only kernels call."""
    return vectorised(kernel, _nrt=False, forceinline=True, no_cpython_wrapper=True)


@inlined
def padded(frames: int) -> int:
    """The length of a row that holds this many frames."""
    return -(-frames // LANES) * LANES


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(f"Vector{lanes}")
        self.lanes = lanes


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.lanes))  # type: ignore[no-untyped-call]


def _address(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any, lanes: int) -> ir.Value:
    start = builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(start, ir.VectorType(ir.FloatType(), lanes).as_pointer())


def _shuffled(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(order))


def in_all_lanes(builder: ir.IRBuilder, kind: ir.VectorType, value: ir.Value) -> ir.Value:
    in_first_lane = builder.insert_element(kind(None), value, ir.IntType(32)(0))
    return _shuffled(builder, in_first_lane, in_first_lane, [0] * kind.count)


def _loader(stride: int) -> Any:
    """`load(array, at, width)`, of every `stride`th entry."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        span = stride * signature.return_type.lanes
        values = builder.load(_address(context, builder, signature, arguments, span), align=4)
        return _shuffled(builder, values, values, list(range(0, span, stride)))

    return intrinsic(lambda _, array, at, width: (_VectorType(len(width))(array, types.intp, width), generate))


def _store(_: Any, array: Any, at: Any, values: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, values.lanes), align=4)

    return types.void(array, types.intp, values), generate


def _alternating(_: Any, first: Any, second: Any) -> Any:
    """A vector twice as wide, whose lanes come from the two in turn."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        order = [lane // 2 + lane % 2 * first.lanes for lane in range(2 * first.lanes)]
        return _shuffled(builder, arguments[0], arguments[1], order)

    return _VectorType(2 * first.lanes)(first, second), generate


load, load_every_other = _loader(1), _loader(2)
store, alternating = intrinsic(_store), intrinsic(_alternating)


def _define(operation: Any, instruction: str) -> None:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        left, right = arguments
        right = right if right.type == left.type else in_all_lanes(builder, left.type, right)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    apply = intrinsic(lambda _, a, b: (a(a, b if isinstance(b, _VectorType) else types.float32), generate))
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _VectorType) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@inlined
def copy_row(source: Floats, target: Floats) -> None:
    """Into the start of `target`."""
    whole = len(source) // LANES * LANES
    for t in range(0, whole, LANES):
        store(target, t, load(source, t, WIDE))
    for t in range(whole, len(source)):
        store(target, t, load(source, t, ONE))


@inlined
def add_row(source: Floats, target: Floats) -> None:
    """From the start of `source`."""
    whole = len(target) // LANES * LANES
    for t in range(0, whole, LANES):
        store(target, t, load(target, t, WIDE) + load(source, t, WIDE))
    for t in range(whole, len(target)):
        store(target, t, load(target, t, ONE) + load(source, t, ONE))
