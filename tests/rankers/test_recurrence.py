import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from pathrank.rankers.default.recurrence import mean_states
from pathrank.seeding import repeatable


def test_states_and_gradients_are_those_of_torchs_gru():
    with repeatable(0):
        gru, counts = torch.nn.GRU(5, 4, bidirectional=True), torch.tensor([3, 1, 7, 3, 2])
        inputs = torch.randn(int(counts.sum()), 5, requires_grad=True)
    packed = gru(pack_sequence(inputs.split(counts.tolist()), enforce_sorted=False))[0]
    theirs, ours = (
        torch.stack([one.mean(dim=0) for one in unpack_sequence(packed)]),
        mean_states(gru, inputs, counts),
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(one.square().sum(), [inputs, *gru.parameters()]) for one in (ours, theirs))
    )
