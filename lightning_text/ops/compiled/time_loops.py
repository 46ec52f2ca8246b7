"""Whole recurrences, forwards and backwards. A task is one direction of a block of rows, longest first.

Gates are in PyTorch's order, and items stay where they lie in the ragged batch.
"""

from typing import Any

import numpy as np

from lightning_text.ops.compiled.launch import kernel
from lightning_text.ops.compiled.products import TILE_ROWS, multiply
from lightning_text.ops.compiled.vectors import lanes, load, sigmoid, store, tanh, where_greater

RNN, GRU, LSTM = 1, 3, 4  # A cell is named by its number of gates.
SAVED = {RNN: 1, GRU: 4, LSTM: 6}  # The vectors that a step keeps for the backward pass
BLOCK = 2 * TILE_ROWS
_ROOM = BLOCK + TILE_ROWS
_NEGLIGIBLE = 1e-36  # The square of a gradient that is set to zero, before it becomes a slow, denormal number


@kernel
def forward(
    first: int,
    step: int,
    tasks: int,
    shape: tuple[int, ...],
    starts: Any,
    sizes: Any,
    index: Any,
    projected: Any,  # [distinct, D, gates * H]
    biases: Any,  # [D, (gates + 1) * H]. The last part is a GRU's recurrent bias, which its reset gate scales.
    weights: Any,
    initial: Any,  # [D, B, H], or empty
    out: Any,  # [T, D, H]
    before: Any,  # [D, items, H]: the state that each step read. It and `saved` are empty if nothing is kept.
    saved: Any,  # [T, D, kept * H]
) -> None:
    cell, directions, hidden, depth, width, items, kept = shape
    operand, product = np.zeros(_ROOM * depth, weights.dtype), np.zeros(_ROOM * width, out.dtype)
    states, memory = np.zeros(BLOCK * hidden, out.dtype), np.zeros(BLOCK * hidden, out.dtype)
    for task in range(first, tasks, step):
        block, direction = task // directions * BLOCK, task % directions
        rows, bias = min(BLOCK, len(sizes) - block), direction * (cell + 1) * hidden
        states[:], memory[:], product[:] = 0, 0, 0
        for row in range(rows if len(initial) else 0):
            for j in range(0, hidden, lanes(out)):
                state = load(initial, (direction * len(sizes) + block + row) * hidden + j, hidden - j)
                store(states, row * hidden + j, hidden - j, state)
                store(operand, row * depth + j, hidden - j, state)
        for time in range(sizes[block]):
            while sizes[block + rows - 1] <= time:
                rows -= 1
            if time or len(initial):
                multiply(operand, rows, weights, direction * depth * width, product, depth, width)
            for row in range(rows):
                item = starts[block + row] + (sizes[block + row] - 1 - time if direction else time)
                x, slot = (index[item] * directions + direction) * cell * hidden, item * directions + direction
                for j in range(0, hidden, lanes(out)):
                    n, own, at, keep = hidden - j, row * hidden + j, row * width + j, slot * kept * hidden + j
                    old = load(states, own, n)
                    a = load(projected, x + j, n) + load(biases, bias + j, n) + load(product, at, n)
                    if cell == RNN:
                        state = tanh(a)
                        if kept:
                            store(saved, keep, n, state)
                    else:
                        a = sigmoid(a)
                        b = load(projected, x + hidden + j, n) + load(biases, bias + hidden + j, n)
                        b = sigmoid(b + load(product, at + hidden, n))
                        c = load(projected, x + 2 * hidden + j, n) + load(biases, bias + 2 * hidden + j, n)
                        d = load(biases, bias + 3 * hidden + j, n)
                        if cell == GRU:  # Reset, update, candidate, and what the candidate recalls
                            d += load(product, at + 2 * hidden, n)
                            c = tanh(c + a * d)
                            state = c + b * (old - c)
                        else:  # Input, forget, candidate and output
                            c = tanh(c + load(product, at + 2 * hidden, n))
                            d = sigmoid(d + load(projected, x + 3 * hidden + j, n) + load(product, at + 3 * hidden, n))
                            remembered = load(memory, own, n)
                            new = b * remembered + a * c
                            squashed = tanh(new)
                            state = d * squashed
                            store(memory, own, n, new)
                            if kept:
                                store(saved, keep + 4 * hidden, n, remembered)
                                store(saved, keep + 5 * hidden, n, squashed)
                        if kept:
                            store(saved, keep, n, a)
                            store(saved, keep + hidden, n, b)
                            store(saved, keep + 2 * hidden, n, c)
                            store(saved, keep + 3 * hidden, n, d)
                    if kept:
                        store(before, (direction * items + item) * hidden + j, n, old)
                    store(states, own, n, state)
                    store(operand, row * depth + j, n, state)
                    store(out, slot * hidden + j, n, state)


@kernel
def backward(
    first: int,
    step: int,
    tasks: int,
    shape: tuple[int, ...],
    starts: Any,
    sizes: Any,
    d_out: Any,
    before: Any,
    saved: Any,
    weights: Any,
    d_gates: Any,  # [items, D, gates * H], on the side of the input
    d_recalled: Any,  # [D, items, H], for a GRU: its third gate on the side of the state
    d_biases: Any,  # [tasks, (gates + 1) * H]
    d_initial: Any,  # [D, B, H], or empty
) -> None:
    cell, directions, hidden, depth, width, items, kept = shape
    operand, product = np.zeros(_ROOM * depth, weights.dtype), np.zeros(_ROOM * width, d_out.dtype)
    carried = np.zeros(BLOCK * hidden, d_out.dtype)  # To a GRU's earlier state, or an LSTM's earlier memory
    for task in range(first, tasks, step):
        block, direction = task // directions * BLOCK, task % directions
        rows, most, bias = 0, min(BLOCK, len(sizes) - block), task * (cell + 1) * hidden
        operand[:], product[:], carried[:] = 0, 0, 0
        for time in range(sizes[block] - 1, -1, -1):
            while rows < most and sizes[block + rows] > time:
                rows += 1
            for row in range(rows):
                item = starts[block + row] + (sizes[block + row] - 1 - time if direction else time)
                slot = item * directions + direction
                for j in range(0, hidden, lanes(d_out)):
                    n, own, keep = hidden - j, row * hidden + j, slot * kept * hidden + j
                    at, x, past = row * depth + j, slot * cell * hidden + j, (direction * items + item) * hidden + j
                    d_state = load(d_out, slot * hidden + j, n) + load(product, row * width + j, n)
                    carry, a = load(carried, own, n), load(saved, keep, n)
                    d_state = where_greater(_NEGLIGIBLE, d_state * d_state, 0, d_state)
                    carry = where_greater(_NEGLIGIBLE, carry * carry, 0, carry)
                    if cell == RNN:
                        d_a = d_state * (1 - a * a)
                    else:
                        b, c = load(saved, keep + hidden, n), load(saved, keep + 2 * hidden, n)
                        d = load(saved, keep + 3 * hidden, n)
                        if cell == GRU:
                            d_state += carry
                            d_b = d_state * (load(before, past, n) - c) * b * (1 - b)
                            d_c = d_state * (1 - b) * (1 - c * c)
                            d_a, d_d = d_c * d * a * (1 - a), d_c * a
                            store(carried, own, n, d_state * b)
                            store(operand, at + 2 * hidden, n, d_d)
                            store(d_recalled, past, n, d_d)
                        else:
                            squashed = load(saved, keep + 5 * hidden, n)
                            carry += d_state * d * (1 - squashed * squashed)
                            d_a, d_c = carry * c * a * (1 - a), carry * a * (1 - c * c)
                            d_b = carry * load(saved, keep + 4 * hidden, n) * b * (1 - b)
                            d_d = d_state * squashed * d * (1 - d)
                            store(carried, own, n, carry * b)
                            store(operand, at + 2 * hidden, n, d_c)
                            store(operand, at + 3 * hidden, n, d_d)
                            store(d_gates, x + 3 * hidden, n, d_d)
                        store(operand, at + hidden, n, d_b)
                        store(d_gates, x + hidden, n, d_b)
                        store(d_gates, x + 2 * hidden, n, d_c)
                        store(d_biases, bias + hidden + j, n, load(d_biases, bias + hidden + j, n) + d_b)
                        store(d_biases, bias + 2 * hidden + j, n, load(d_biases, bias + 2 * hidden + j, n) + d_c)
                        store(d_biases, bias + 3 * hidden + j, n, load(d_biases, bias + 3 * hidden + j, n) + d_d)
                    store(operand, at, n, d_a)
                    store(d_gates, x, n, d_a)
                    store(d_biases, bias + j, n, load(d_biases, bias + j, n) + d_a)
            if time or len(d_initial):
                multiply(operand, rows, weights, direction * depth * width, product, depth, width)
        for row in range(rows if len(d_initial) else 0):
            for j in range(hidden):
                direct = carried[row * hidden + j] if cell == GRU else 0
                d_initial[(direction * len(sizes) + block + row) * hidden + j] = product[row * width + j] + direct
