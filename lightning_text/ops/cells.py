"""The time loops of the tuned recurrences, and their derivatives.

Gates are in PyTorch's order. Each tanh is computed as 2 * sigmoid(2x) - 1, which is about three times faster on a CPU
and lets one call squash all gates, so the forward loops take that gate's inputs already doubled.
A backward loop first computes, for all steps at once, each gate's derivative with respect to the state. A step is
then little more than a multiplication by those factors and one matrix product.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat

import torch
from torch import Tensor

from lightning_text.ops.time_major import TimeMajor

# (a, y) to a * y * (1 - y) and to a * (1 - y * y), in one pass each.
_through_sigmoid = torch.ops.aten.sigmoid_backward.grad_input
_through_tanh = torch.ops.aten.tanh_backward.grad_input

LOW_PRECISION_WORK = 2**22  # A smaller product would not repay casting its operands at every step.
LOW_PRECISION_WIDTH = 128  # A narrower state does not repay the casts either.
FLUSH_EVERY = 8


class Loop:
    """The per-step views and products that all cells need."""

    def __init__(self, plan: TimeMajor, states: Tensor, weight: Tensor, low: torch.dtype, from_zero: bool) -> None:
        self.plan, self.states, self.hidden = plan, states, states.shape[2]
        self.weight = weight  # [D, H, gates * H] forwards, [D, gates * H, H] backwards
        self.from_zero = from_zero  # Then the first step needs no product.
        self.minus_one = states.new_full((), -1)
        self.dtype = low if self.hidden >= LOW_PRECISION_WIDTH else weight.dtype  # Of the state's large products
        self._low = weight.to(self.dtype) if self.dtype != weight.dtype else None
        self._low_rows = LOW_PRECISION_WORK // weight[0].numel()

    def scratch(self, width: int) -> list[Tensor]:
        """Each step's contiguous [D, rows, width] view of one buffer: only such outputs get a batched product."""
        directions = self.plan.directions
        buffer = self.states.new_empty(directions * self.plan.batch * width)
        return self.plan.each(lambda rows: buffer.as_strided((directions, rows, width), (rows * width, width, 1)))

    def record(self, width: int, keep: bool) -> Tensor:
        """Room for every step's values if a backward pass will need them, and otherwise for one step's."""
        return self.states.new_empty(self.plan.directions, self.plan.total if keep else self.plan.batch, width)

    def views(self, record: Tensor) -> Sequence[Tensor]:
        if record.shape[1] == self.plan.total:
            return self.plan.steps(record)
        return self.plan.each(lambda rows: record.narrow(1, 0, rows))

    def multiply(self, values: Tensor, out: Tensor, add: bool = False) -> Tensor:
        if self._low is not None and values.shape[1] > self._low_rows:
            product = torch.bmm(values.to(self._low.dtype), self._low)
            return out.add_(product) if add else out.copy_(product)
        return out.baddbmm_(values, self.weight) if add else torch.bmm(values, self.weight, out=out)

    def inputs(self, projected: Tensor, rows: Tensor) -> Iterator[Tensor]:
        """Each step's rows of the projected table, gathered when their turn comes so that they are in the cache."""
        plan = self.plan
        buffer = projected.new_empty(plan.directions * plan.batch, projected.shape[1])
        flat = plan.each(lambda count: buffer[: plan.directions * count])
        shaped = plan.each(lambda count: buffer[: plan.directions * count].view(plan.directions, count, -1))
        indices = rows.take(plan.by_step).split_with_sizes([plan.directions * count for count in plan.counts])
        for index, out, step in zip(indices, flat, shaped):
            torch.index_select(projected, 0, index, out=out)
            yield step

    def affine(self, inputs: Iterator[Tensor]) -> Iterator[Tensor]:
        """Each step's input plus the product of the state before it."""
        for step, (x, before) in enumerate(zip(inputs, self.plan.before(self.states))):
            yield self.multiply(before, x, add=True) if step or not self.from_zero else x

    def backwards(
        self, d_states: Tensor, d_gates: Tensor, *others: Sequence[Tensor], carries: int = 1
    ) -> Iterator[Sequence[Tensor]]:
        """Yield each step's state gradient and `others`, last step first, then pass its `d_gates` one step back.

        The first `carries` of those run through time. They are zeroed once they vanish (below 1e-19 in float32),
        before they become denormal numbers, on which many CPUs are very slow.
        """
        plan, negligible = self.plan, torch.finfo(d_states.dtype).tiny ** 0.5
        passed = plan.steps(d_gates), plan.before(d_states), self.scratch(self.hidden)
        steps = list(enumerate(zip(*passed, plan.after(d_states), *others)))
        for step, (gates, before, scratch, *views) in reversed(steps):
            if step % FLUSH_EVERY == FLUSH_EVERY - 1:
                for carried in views[:carries]:
                    torch.hardshrink(carried, negligible, out=carried)
            yield views
            if step or not self.from_zero:
                before.add_(self.multiply(gates, scratch))


def rnn_forward(loop: Loop, inputs: Iterator[Tensor], bias: Tensor, keep: bool) -> list[Tensor]:
    for total, state in zip(loop.affine(inputs), loop.plan.after(loop.states)):
        torch.add(loop.minus_one, total.sigmoid_(), alpha=2, out=state)
    return []


def rnn_backward(loop: Loop, d_states: Tensor, before: Tensor, saved: Sequence[Tensor]) -> tuple[Tensor, None]:
    d_gates = 1 - loop.states[:, loop.plan.batch :].square()
    for d_state, factor in loop.backwards(d_states, d_gates, loop.plan.steps(d_gates)):
        factor.mul_(d_state)
    return d_gates, None


def lstm_forward(loop: Loop, inputs: Iterator[Tensor], bias: Tensor, keep: bool) -> list[Tensor]:
    plan, minus_one = loop.plan, loop.minus_one
    gates, squashed = loop.record(4 * loop.hidden, keep), loop.record(loop.hidden, keep)
    cells = torch.empty_like(loop.states) if keep else torch.empty_like(squashed)  # Doubled, ready for the sigmoid.
    cells[:, : plan.batch] = 0
    memory = (plan.before(cells), plan.after(cells)) if keep else repeat(loop.views(cells), 2)
    records = map(loop.views, (gates, *gates.chunk(4, 2), squashed))
    for total, state, old, new, all_four, i, f, g, o, tanh in zip(
        loop.affine(inputs), plan.after(loop.states), *memory, *records
    ):
        torch.sigmoid(total, out=all_four)
        torch.add(minus_one, g, alpha=2, out=g)
        torch.mul(f, old, out=new).addcmul_(i, g, value=2)
        torch.add(minus_one, torch.sigmoid(new, out=tanh), alpha=2, out=tanh)
        torch.mul(o, tanh, out=state)
    return [gates, cells, squashed]


def lstm_backward(loop: Loop, d_states: Tensor, before: Tensor, saved: Sequence[Tensor]) -> tuple[Tensor, None]:
    plan = loop.plan
    gates, cells, squashed = saved
    d_gates = torch.empty_like(gates)
    (i, f, g, o), (d_i, d_f, d_g, d_o) = gates.chunk(4, 2), d_gates.chunk(4, 2)
    old = plan.before_all(cells).mul_(0.5)
    _through_sigmoid(g, i, grad_input=d_i)
    _through_sigmoid(old, f, grad_input=d_f)
    _through_tanh(i, g, grad_input=d_g)
    _through_sigmoid(squashed, o, grad_input=d_o)
    to_cell = _through_tanh(o, squashed, grad_input=old)
    carried = loop.record(loop.hidden, keep=False).zero_()
    factors = map(loop.views, (carried, carried.unsqueeze(2), to_cell, f, d_o))
    first_three = plan.steps(d_gates.unflatten(2, (4, -1))[:, :, :3])
    steps = loop.backwards(d_states, d_gates, *factors, first_three, carries=2)
    for d_state, d_cell, spread, gain, forget, d_out, d_ifg in steps:
        d_cell.addcmul_(d_state, gain)
        d_ifg.mul_(spread)
        d_out.mul_(d_state)
        d_cell.mul_(forget)
    return d_gates, None


def gru_forward(loop: Loop, inputs: Iterator[Tensor], bias: Tensor, keep: bool) -> list[Tensor]:
    """`bias` [D, 1, H] is the recurrent bias of the candidate, which the reset gate scales."""
    plan, hidden, minus_one = loop.plan, loop.hidden, loop.minus_one
    gates, candidates, recalled = (loop.record(width * hidden, keep) for width in (2, 1, 1))
    records = map(loop.views, (gates, *gates.chunk(2, 2), candidates, recalled))
    steps = zip(inputs, loop.scratch(3 * hidden), plan.before(loop.states), plan.after(loop.states), *records)
    for step, (x, product, old, new, both, r, z, n, recall) in enumerate(steps):
        product = loop.multiply(old, product) if step or not loop.from_zero else product.zero_()
        x_rz, x_n = x.split_with_sizes((2 * hidden, hidden), 2)
        h_rz, h_n = product.split_with_sizes((2 * hidden, hidden), 2)
        torch.add(x_rz, h_rz, out=both).sigmoid_()
        torch.addcmul(x_n, r, torch.add(h_n, bias, out=recall), out=n).sigmoid_()
        torch.lerp(torch.add(minus_one, n, alpha=2, out=n), old, z, out=new)
    return [gates, candidates, recalled]


def gru_backward(loop: Loop, d_states: Tensor, before: Tensor, saved: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The gradients of the recurrent product, and of the candidate's input, which the reset gate does not scale."""
    plan = loop.plan
    gates, n, recalled = saved
    d_gates = loop.record(3 * loop.hidden, keep=True)
    (r, z), (d_r, d_z, d_recalled) = gates.chunk(2, 2), d_gates.chunk(3, 2)
    d_n = before - n
    _through_sigmoid(d_n, z, grad_input=d_z)
    _through_tanh(torch.sub(-loop.minus_one, z, out=d_n), n, grad_input=d_n)
    torch.mul(d_n, r, out=d_recalled)
    _through_sigmoid(torch.addcmul(n.new_zeros(()), d_n, recalled, value=0.5, out=d_r), r, grad_input=d_r)
    views = plan.steps(d_gates.unflatten(2, (3, -1))), plan.after(d_states.unsqueeze(2)), plan.steps(z)
    for d_state, factors, spread, update, d_old in loop.backwards(d_states, d_gates, *views, plan.before(d_states)):
        factors.mul_(spread)
        d_old.addcmul_(d_state, update)
    return d_gates, d_n.mul_(d_states[:, plan.batch :])


FORWARD = {"rnn": rnn_forward, "lstm": lstm_forward, "gru": gru_forward}
BACKWARD = {"rnn": rnn_backward, "lstm": lstm_backward, "gru": gru_backward}
