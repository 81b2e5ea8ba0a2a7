"""Runs on every rank: the hook, and collectives on tensors."""

import runpy
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from mpi4py import MPI
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import parameters_to_vector

import allfold
from allfold.torch import ddp

WORLD = MPI.COMM_WORLD
train = runpy.run_path(Path(__file__).parents[3] / "examples/train_ddp.py")["train"]


@pytest.fixture(scope="module", autouse=True)
def _process_group():
    ddp.init_process_group()
    yield
    dist.destroy_process_group()


def test_training_ends_where_it_does_with_gloo():
    (ours, losses), (gloos, _) = train(ddp.HookState(), 30), train(None, 30)
    torch.testing.assert_close(ours.state_dict(), gloos.state_dict())
    assert losses[-1] < losses[0] / 2


def test_compressed_gradients_are_within_the_bound_of_gloos_and_alike_on_all_ranks():
    def gradients(state):
        return parameters_to_vector(each.grad for each in train(state, 1)[0].parameters())

    ours = gradients(ddp.HookState(error_bound=1e-3))
    assert 1e-4 < (ours - gradients(None)).abs().max() <= 1e-3 + 1e-6
    assert all(each == ours.tolist() for each in WORLD.allgather(ours.tolist()))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_an_average_of_16_bits_does_not_overflow(dtype):
    model = DistributedDataParallel(torch.nn.Linear(1, 1, bias=False, dtype=dtype))
    model.register_comm_hook(ddp.HookState(), ddp.allreduce_hook)
    model(torch.full((1,), torch.finfo(dtype).max, dtype=dtype)).backward()
    assert model.module.weight.grad.item() == torch.finfo(dtype).max


def test_a_group_of_other_ranks_is_refused():
    with pytest.raises(RuntimeError, match=r"communicator has 1\..*MPI launcher"):
        ddp.HookState(MPI.COMM_SELF)


def test_a_transposed_bfloat16_tensor_is_summed_in_place():
    whole = torch.arange(12, dtype=torch.bfloat16).reshape(3, 4)
    mine = whole.clone()
    allfold.allreduce(mine.T if WORLD.rank else mine.view(4, 3).copy_(whole.T))
    assert torch.equal(mine.T if WORLD.rank else mine.view(4, 3), whole.T * WORLD.size)
