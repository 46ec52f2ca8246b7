"""A linear layer for a number of rows that changes with every batch."""

from torch import Tensor, nn

from lightning_text.ops.kernels import linear


class TokenLinear(nn.Linear):
    """`nn.Linear` through `linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias) if isinstance(input, Tensor) else input.map(self.forward)
