"""Runs on every rank: the public functions inside `torch.compile`."""

import numpy as np
import pytest
import torch
from mpi4py import MPI
from rspmm_reference import problem, with_gradients

import allfold
from allfold.torch import distributed

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
pytestmark = pytest.mark.filterwarnings("error:Dynamo")

# Each overwrites its argument, of SIZE items, on every rank.
OVERWRITES = {
    "allreduce": allfold.allreduce,
    "allreduce into out": lambda x: allfold.allreduce(torch.ones(SIZE), WORLD, out=x),
    "scan": allfold.scan,
    "exscan": allfold.exscan,
    "reduce": lambda x: [allfold.reduce(x, root=root) for root in range(SIZE)],
    "reduce_scatter": lambda x: allfold.reduce_scatter(torch.ones(SIZE * SIZE), out=x),
    "bcast": lambda x: [allfold.bcast(x, root=root) for root in range(SIZE)],
    "allgather": lambda x: allfold.allgather(torch.ones(1), out=x),
    "gather": lambda x: [allfold.gather(torch.ones(1), out=x, root=root) for root in range(SIZE)],
    "scatter": lambda x: allfold.scatter(torch.ones(SIZE * SIZE), out=x),
    "decompress": lambda x: allfold.decompress(
        allfold.compress(torch.ones(SIZE), error_bound=0), out=x
    ),
}


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def assert_noticed(overwrite, view, backend):
    def total(weights):
        values = view(weights.exp())  # Backward needs the result of exp.
        overwrite(values)
        return values.sum()

    loss = torch.compile(total, backend=backend)(torch.zeros(SIZE, requires_grad=True))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("name", OVERWRITES)
def test_autograd_notices_an_overwritten_tensor(name):
    assert_noticed(OVERWRITES[name], lambda x: x, "aot_eager")


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_autograd_notices_an_overwritten_view(backend):
    assert_noticed(allfold.allreduce, lambda x: x.view(1, -1), backend)


def test_a_tensor_that_backward_does_not_need_may_be_overwritten():
    @torch.compile(backend="aot_eager")
    def total(weights):
        values = (weights.exp() + 1).view(1, -1)
        allfold.allreduce(values)
        return values.sum()

    weights = torch.zeros(3, requires_grad=True)
    loss = total(weights)
    loss.backward()
    assert (loss.item(), weights.grad.tolist()) == (6 * SIZE, [1, 1, 1])


@pytest.mark.parametrize("library", [torch, np])
def test_results_reach_compiled_code_at_any_size(library):
    @torch.compile(backend="aot_eager")
    def doubled_sum(values):
        values = (values + 1).T
        allfold.allreduce(values, WORLD)
        return allfold.decompress(allfold.compress(values, error_bound=0)) * 2

    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        for rows in range(1, 12):
            assert doubled_sum(library.zeros((rows, 2))).tolist() == [[2 * SIZE] * rows] * 2


@pytest.mark.parametrize("function", [distributed.generalized_rspmm, distributed.pna])
def test_the_distributed_operators_give_what_they_give_uncompiled(function):
    arguments = problem(grad=True)
    compiled = torch.compile(lambda *each: function(*each, comm=WORLD), backend="aot_eager")
    torch.testing.assert_close(
        with_gradients(compiled, arguments), with_gradients(function, arguments)
    )
