"""ELMo's projected LSTM layer as one autograd function: torch does the products, and a kernel the rest of each step."""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lightning_text.ops.compiled.launch import flat, kernel
from lightning_text.ops.compiled.vectors import lanes, load, sigmoid, store, tanh, where_greater
from lightning_text.ops.kernels import for_product, product_dtype
from lightning_text.ops.time_major import TimeMajor


@kernel
def _clipped(values: Any, limit: float) -> Any:
    return where_greater(values, limit, limit, where_greater(-limit, values, -limit, values))


@kernel
def _step(place: tuple[int, ...], limit: float, product: Any, bias: Any, gates: Any, cells: Any, hidden: Any) -> None:
    """`gates` come as the input's share and leave as the whole sums. `cells` are kept as they were before the clip."""
    start, earlier, rows, slots, width = place
    for direction in range(2):
        for row in range(rows):
            slot, old = direction * slots + start + row, (direction * slots + earlier + row) * width
            for j in range(0, width, lanes(cells)):
                n, at = width - j, 4 * slot * width + j
                for gate in range(0, 4 * width, width):
                    total = load(gates, at + gate, n) + load(bias, 4 * direction * width + gate + j, n)
                    store(
                        gates, at + gate, n, total + load(product, 4 * (direction * rows + row) * width + gate + j, n)
                    )
                cell = sigmoid(load(gates, at, n)) * tanh(load(gates, at + width, n))
                if start:
                    cell += sigmoid(load(gates, at + 2 * width, n) + 1) * _clipped(load(cells, old + j, n), limit)
                store(cells, slot * width + j, n, cell)
                store(
                    hidden, slot * width + j, n, sigmoid(load(gates, at + 3 * width, n)) * tanh(_clipped(cell, limit))
                )


@kernel
def _step_back(
    place: tuple[int, ...], limit: float, d_hidden: Any, gates: Any, cells: Any, carried: Any, d_gates: Any
) -> None:
    """`carried` [B, 2, C] is the gradient of each row's cell, which this passes one step back."""
    start, earlier, rows, slots, width = place
    for direction in range(2):
        for row in range(rows):
            slot, old = direction * slots + start + row, (direction * slots + earlier + row) * width
            for j in range(0, width, lanes(cells)):
                n, at, own = width - j, 4 * slot * width + j, (2 * row + direction) * width + j
                i, g = sigmoid(load(gates, at, n)), tanh(load(gates, at + width, n))
                f, o = sigmoid(load(gates, at + 2 * width, n) + 1), sigmoid(load(gates, at + 3 * width, n))
                cell, d_out = load(cells, slot * width + j, n), load(d_hidden, (direction * rows + row) * width + j, n)
                squashed = tanh(_clipped(cell, limit))
                d_cell = load(carried, own, n) + d_out * o * (1 - squashed * squashed)
                d_cell = where_greater(cell * cell, limit * limit, 0, d_cell)
                remembered = _clipped(load(cells, old + j, n if start else 0), limit)
                store(d_gates, at, n, d_cell * g * i * (1 - i))
                store(d_gates, at + width, n, d_cell * i * (1 - g * g))
                store(d_gates, at + 2 * width, n, d_cell * remembered * f * (1 - f))
                store(d_gates, at + 3 * width, n, d_out * squashed * o * (1 - o))
                store(carried, own, n, d_cell * f)


def _places(plan: TimeMajor, gates: Tensor) -> list[tuple[int, ...]]:
    """Each step's first slot, that of the step before, and its rows; then the slots in a direction, and the cells."""
    starts = [0, *accumulate(plan.counts)]
    return [(*step, gates.shape[1], gates.shape[2] // 4) for step in zip(starts, [0, *starts], plan.counts)]


class ProjectedScan(torch.autograd.Function):
    """[2, T, P] to the same, from the parameters of `pretrained.bilm.ProjectedLSTM`. Limits clip cells and states."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, projection: Tensor, plan: TimeMajor, *limits: float | None
    ) -> Tensor:
        low, (cell_limit, state_limit) = product_dtype(weight), (float(limit or np.inf) for limit in limits)
        with torch.autocast("cpu", enabled=False):
            x, projection = for_product(x, low), projection.to(low)
            from_input, from_state = (half.to(low).contiguous() for half in weight.chunk(2, 1))
            gates = torch.bmm(x, from_input)
            hidden = x.new_zeros(*x.shape[:2], projection.shape[1])
            cells, unclipped = torch.empty_like(hidden, dtype=weight.dtype), torch.zeros_like(x)
            before, arrays = torch.zeros_like(x), [flat(each) for each in (bias, gates, cells, hidden)]
            for place in _places(plan, gates):
                start, earlier, rows, *_ = place
                state = before.narrow(1, start, rows)
                torch.clamp(unclipped.narrow(1, earlier, rows), -state_limit, state_limit, out=state)
                _step(place, cell_limit, flat(torch.bmm(state, from_state)), *arrays)
                unclipped.narrow(1, start, rows).copy_(torch.bmm(hidden.narrow(1, start, rows), projection))
        ctx.settings = plan, cell_limit, state_limit
        ctx.save_for_backward(x, before, gates, cells, hidden, unclipped, from_input, from_state, projection)
        return unclipped[:, : plan.total].clamp(-state_limit, state_limit)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        plan, cell_limit, state_limit = ctx.settings
        x, before, gates, cells, hidden, unclipped, from_input, from_state, projection = ctx.saved_tensors
        with torch.autocast("cpu", enabled=False):
            d_states, d_gates = for_product(gradient, x.dtype).clone(), torch.empty_like(gates)
            d_gates[:, plan.total :], inside = 0, unclipped.abs() <= state_limit
            carried = cells.new_zeros(plan.batch, 2, cells.shape[2])
            arrays = [flat(each) for each in (gates, cells, carried, d_gates)]
            to_hidden, to_state = projection.mT.contiguous(), from_state.mT.contiguous()
            for place in reversed(_places(plan, gates)):
                start, earlier, rows, *_ = place
                d_state = d_states.narrow(1, start, rows).mul_(inside.narrow(1, start, rows))
                _step_back(place, cell_limit, flat(torch.bmm(d_state, to_hidden)), *arrays)
                if start:
                    d_states.narrow(1, earlier, rows).add_(torch.bmm(d_gates.narrow(1, start, rows), to_state))
            d_weight = torch.bmm(torch.cat([x, before], 2).mT, d_gates)
            d_x = torch.bmm(d_gates, from_input.mT)[:, : plan.total]
            d_bias = d_gates.sum(1).flatten()
            return d_x, d_weight, d_bias, torch.bmm(hidden.mT, d_states), None, None, None
