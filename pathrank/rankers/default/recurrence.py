"""A bidirectional GRU over many short sequences. Torch's own takes twice as long on a CPU, for the same result."""

import torch
from torch import Tensor, nn


def mean_states(gru: nn.GRU, inputs: Tensor, counts: Tensor) -> Tensor:
    """(sequence, 2 × width). The rows of `inputs` are the sequences one after another, with these lengths."""
    weight_in, bias_in, weight, bias = (
        torch.stack([gru.get_parameter(name + direction) for direction in ("_l0", "_l0_reverse")])
        for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
    )
    # With the longest first, those that are still running are always the first so many.
    lengths, order = counts.sort(descending=True, stable=True)
    is_running = torch.arange(int(lengths[0]), device=counts.device)[:, None] < lengths
    step, place = is_running.nonzero().T
    end = counts.cumsum(0)[order][place]
    rows = torch.cat([end - lengths[place] + step, end - 1 - step])
    both_ways = inputs.index_select(0, rows).view(2, len(step), -1)
    gates = torch.baddbmm(bias_in[:, None], both_ways, weight_in.mT)

    width, states = gru.hidden_size, []
    state, weight, bias = inputs.new_zeros(2, len(counts), width), weight.mT, bias[:, None]
    for given in gates.split(is_running.sum(dim=1).tolist(), dim=1):
        state = state[:, : given.shape[1]]
        given_gates, given_new = given.split([2 * width, width], dim=2)
        own_gates, own_new = torch.baddbmm(bias, state, weight).split([2 * width, width], dim=2)
        reset, keep = (given_gates + own_gates).sigmoid().chunk(2, dim=2)
        state = torch.lerp(torch.addcmul(given_new, reset, own_new).tanh(), state, keep)
        states.append(state)
    totals = inputs.new_zeros(2, len(counts), width).index_add(1, order[place], torch.cat(states, dim=1))
    return torch.cat(totals.unbind(), dim=1) / counts[:, None]
