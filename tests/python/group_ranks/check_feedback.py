"""Gradient compression. A model whose gradient is its input shows exactly what is averaged."""

import copy
import math
import os

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from allfold.torch import ddp

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
LENGTHS = [3000, 500, 3000]


class Probe(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.parts = nn.ParameterList(torch.zeros(length, dtype=dtype) for length in LENGTHS)

    def forward(self, gradient):
        pairs = zip(self.parts, gradient.split(LENGTHS), strict=True)
        return sum((part * factor).sum() for part, factor in pairs)


def probe(dtype=torch.float32, **options):
    """Its one bucket becomes several after the first step."""
    return DistributedDataParallel(Probe(dtype), bucket_cap_mb=0.01, **options)


def gradient(rank, step):
    noise = torch.randn(sum(LENGTHS), generator=torch.Generator().manual_seed(100 * step + rank))
    return 2e-4 + 1e-4 * noise


def mean(step, ranks=range(SIZE)):
    return sum(gradient(rank, step) for rank in ranks) / len(ranks)


def average(model, own):
    model.zero_grad()
    model(own).backward()
    return torch.cat([each.grad for each in model.parameters()])


def run(model, steps):
    return torch.stack([average(model, gradient(RANK, step)) for step in steps])


@pytest.mark.parametrize("beside_gloo", [False, True])
def test_the_total_stays_within_the_bound(gloo, beside_gloo):
    group = gloo if beside_gloo else None
    model = probe(process_group=group)
    model.register_comm_hook(
        ddp.HookState(error_bound=1e-3, process_group=group), ddp.allreduce_hook
    )
    got = run(model, range(20))
    errors = (got - torch.stack([mean(step) for step in range(20)])).cumsum(0)
    assert 1e-4 < errors.abs().max() <= 1.001e-3
    dist.all_gather(everyones := [torch.empty_like(got) for _ in range(SIZE)], got)
    assert all(torch.equal(each, got) for each in everyones)


def test_without_feedback_small_gradients_vanish():
    ddp.compress_gradients(model := probe(), error_bound=1e-2, error_feedback=False)
    assert not run(model, range(20)).any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_relative_bound_follows_the_gradients_scale(dtype):
    for scale in 1e-6, 1e6:
        ddp.compress_gradients(model := probe(dtype), relative_bound=0.25)
        error = average(model, (gradient(RANK, 0) * scale).to(dtype)) / scale - mean(0)
        assert 0.1 < error.abs().max() / math.hypot(2e-4, 1e-4) < 0.27


def test_residuals_survive_a_checkpoint():
    state = ddp.compress_gradients(model := probe(), error_bound=1e-3)
    run(model, range(5))
    saved = state.state_dict()
    ddp.compress_gradients(resumed := probe(), error_bound=1e-3).load_state_dict(saved)
    assert torch.equal(run(resumed, range(5, 9)), run(model, range(5, 9)))
    assert copy.deepcopy(state).state_dict().keys() == saved.keys()
    with pytest.raises(ValueError, match=f"not of rank{RANK}"):
        state.load_state_dict({"rank99": saved[f"rank{RANK}"]})


@pytest.mark.parametrize("bound", [{"error_bound": 1e-3}, {"relative_bound": 0.5}])
@pytest.mark.parametrize("place", [0, -1])
def test_a_step_with_an_infinity_leaves_no_trace(bound, place):
    models = probe(), probe()
    for model in models:
        ddp.compress_gradients(model, **bound)
        run(model, range(3))
    spike = gradient(RANK, 3) * 1e15
    spike[place] = math.inf if RANK == 1 else 0
    assert average(models[0], spike)[place] == math.inf
    assert torch.equal(run(models[0], range(3, 6)), run(models[1], range(3, 6)))


@pytest.mark.parametrize("by_initial_size", [False, True])
def test_ranks_that_have_joined_count_as_join_says(by_initial_size):
    ddp.compress_gradients(model := probe(), error_bound=1e-7)
    with model.join(divide_by_initial_world_size=by_initial_size):
        got = run(model, range(2 if RANK == 0 else 4))
    expected = mean(3, range(1, SIZE)) * ((SIZE - 1) / SIZE if by_initial_size else 1)
    assert RANK == 0 or (got[3] - expected).abs().max() < 2.1e-7


def test_the_models_own_group_averages():
    members = [0, SIZE - 1]
    group = dist.new_group(members)
    if RANK in members:
        ddp.compress_gradients(model := probe(process_group=group), error_bound=1e-7)
        assert (run(model, [0])[0] - mean(0, members)).abs().max() < 1.1e-7


def test_sparse_gradients_pass_uncompressed():
    model = DistributedDataParallel(nn.Embedding(SIZE, 1, sparse=True))
    ddp.compress_gradients(model, error_bound=10)
    model(torch.tensor([RANK])).sum().backward()
    torch.testing.assert_close(model.module.weight.grad.to_dense(), torch.full((SIZE, 1), 1 / SIZE))
