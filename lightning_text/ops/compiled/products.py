"""Products of a few rows with a small matrix, for use inside a kernel, where torch's cannot be called."""

from typing import Any

import torch
import torch.nn.functional as F
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from lightning_text.ops.compiled.launch import kernel
from lightning_text.ops.compiled.vectors import (
    BYTES,
    FEATURES,
    I32,
    Vector,
    address,
    call,
    filled,
    lanes,
    mangled,
    spread,
)

# A tile of this many rows and two vectors of columns fills the registers with its sums.
TILE_ROWS = 12 if BYTES == 64 else 6
MULTIPLIES_BF16 = BYTES == 64 and "+avx512bf16" in FEATURES


def panels(matrices: Tensor, dtype: torch.dtype) -> tuple[Tensor, int, int]:
    """[D, depth, width] cut into strips of a tile's width, and the depth and width with their padding.

    The processor multiplies bf16 two at a time, so each value is followed by the one below it.
    """
    strip, together = 2 * BYTES // max(dtype.itemsize, 4), 2 if dtype == torch.bfloat16 else 1
    padded = F.pad(matrices.to(dtype), (0, -matrices.shape[2] % strip, 0, -matrices.shape[1] % together))
    count, depth, width = padded.shape
    strips = padded.reshape(count, depth // together, together, width // strip, strip).permute(0, 3, 1, 4, 2)
    return strips.contiguous(), depth, width


def _tile(rows: int) -> Any:
    @intrinsic
    def tile(typing: Any, left: Any, left_at: Any, right: Any, right_at: Any, out: Any, out_at: Any, sizes: Any) -> Any:
        vector, paired = Vector(out.dtype), left.dtype == types.uint16

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            sum_type = context.get_value_type(vector)
            word = I32 if paired else sum_type.element
            words = ir.VectorType(word, vector.lanes)
            starts = (
                address(context, builder, kind, *arguments[at : at + 2])
                for kind, at in ((left, 0), (right, 2), (out, 4))
            )
            a, b, c = (
                builder.bitcast(start, kind.as_pointer())
                for start, kind in zip(starts, (word, words, sum_type.element))
            )
            depth, width = cgutils.unpack_tuple(builder, arguments[6])
            number = depth.type
            steps = builder.lshr(depth, number(int(paired)))
            sums = [[cgutils.alloca_once_value(builder, filled(sum_type, 0.0)) for _ in range(2)] for _ in range(rows)]
            with cgutils.for_range(builder, steps) as loop:
                first = builder.gep(b, [builder.shl(loop.index, number(1))])
                halves = [builder.load(builder.gep(first, [number(half)]), align=1) for half in range(2)]
                for row, own in enumerate(sums):
                    place = builder.add(builder.mul(steps, number(row)), loop.index)
                    factor = spread(builder, builder.load(builder.gep(a, [place]), align=1), vector.lanes)
                    for half, total in zip(halves, own):
                        builder.store(_multiply_add(builder, factor, half, builder.load(total), paired), total)
            for row, own in enumerate(sums):
                for half, total in enumerate(own):
                    place = builder.add(builder.mul(width, number(row)), number(half * vector.lanes))
                    target = builder.bitcast(builder.gep(c, [place]), sum_type.as_pointer())
                    builder.store(builder.load(total), target, align=1)

        at = types.intp
        return types.none(left, at, right, at, out, at, types.UniTuple(at, 2)), generate

    return tile


def _multiply_add(builder: Any, a: Any, b: Any, total: Any, paired: bool) -> Any:
    if paired:
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", total.type, total, a, b)
    return call(builder, f"llvm.fmuladd.{mangled(total.type)}", total.type, a, b, total)


_full, _four, _one = _tile(TILE_ROWS), _tile(4), _tile(1)


@kernel
def multiply(left: Any, rows: int, right: Any, right_at: int, out: Any, depth: int, width: int) -> None:
    """out [rows, width] = left [rows, depth] times `panels` from `right_at`. Both need `TILE_ROWS` spare rows."""
    for column in range(0, width, 2 * lanes(out)):
        row, strip = 0, right_at + column * depth
        while row < rows:
            if rows - row > 2 * TILE_ROWS // 3:
                _full(left, row * depth, right, strip, out, row * width + column, (depth, width))
                row += TILE_ROWS
            elif rows - row > 1:
                _four(left, row * depth, right, strip, out, row * width + column, (depth, width))
                row += 4
            else:
                _one(left, row * depth, right, strip, out, row * width + column, (depth, width))
                row += 1
