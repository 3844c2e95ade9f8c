"""AdamW through torch's own function. Its class `AdamW` imports torch's compiler, which costs each process 2 s."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Adam:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0) -> None:
        self.parameters, self.weight_decay = [one for one in parameters if one.requires_grad], weight_decay
        self.means, self.squares = ([torch.zeros_like(one) for one in self.parameters] for _ in range(2))
        self.counts = [one.new_zeros(()) for one in self.parameters]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Descend the gradients, and clear them."""
        gradients = [torch.zeros_like(one) if one.grad is None else one.grad for one in self.parameters]
        state = self.parameters, gradients, self.means, self.squares, list[Tensor](), self.counts
        settings = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": self.weight_decay}
        adamw(*state, fused=True, amsgrad=False, maximize=False, lr=learning_rate, **settings)  # type: ignore[arg-type]
        for one in self.parameters:
            one.grad = None
