"""Runs on every rank: message passing with split edges, against one rank with all of them."""

import math

import other_derivatives
import pytest
import torch
from mpi4py import MPI

import allfold.torch as alone
from allfold.torch import distributed

RANK, SIZE = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
NODES, RELATIONS, EDGES, WIDTH = 40, 3, 90, 6
SPLITS = {
    "even": slice(RANK, None, SIZE),
    "all on the last rank": slice(None if RANK == SIZE - 1 else 0),
}


def graph(dtype=torch.float64):
    """Small integers make ties, and are exact in every type. Some rows have no edges."""
    torch.manual_seed(1)
    shapes = (EDGES,), (RELATIONS, WIDTH), (NODES, WIDTH)
    operands = [torch.randint(-2, 3, shape).to(dtype) for shape in shapes]
    return torch.randint(NODES, (2, EDGES)), torch.randint(RELATIONS, (EDGES,)), *operands


def results(module, sum, mul, edges, dtype=torch.float64):
    """The outputs, then the gradients of the weights, `relation` and `input`."""
    edge_index, edge_type, weight, relation, input = graph(dtype)
    operands = [each.requires_grad_() for each in (weight[edges], relation, input)]
    arguments = edge_index[:, edges], edge_type[edges], *operands
    if sum == "pna":
        outs = module.pna(*arguments, mul)
    else:
        outs = [module.generalized_rspmm(*arguments, sum, mul)]
    incoming = [torch.randint(-1, 2, out.shape).to(dtype) for out in outs]
    return [*outs, *torch.autograd.grad(outs, operands, incoming)]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("mul", ["mul", "add", "rotate"])
@pytest.mark.parametrize("sum", ["add", "min", "max", "mean", "pna"])
def test_outputs_and_gradients_are_those_of_one_rank(sum, mul, split):
    expected = results(alone, sum, mul, slice(None))
    expected[-3] = expected[-3][SPLITS[split]]
    torch.testing.assert_close(results(distributed, sum, mul, SPLITS[split]), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("sum", ["add", "max", "pna"])
def test_narrower_types_stay_themselves(sum, dtype):
    expected = results(alone, sum, "mul", slice(None), dtype)
    expected[-3] = expected[-3][SPLITS["even"]]
    torch.testing.assert_close(results(distributed, sum, "mul", SPLITS["even"], dtype), expected)


@pytest.mark.parametrize("value", [math.inf, -math.inf, math.nan])
def test_special_values_survive_a_rank_without_edges(value):
    def aggregates(module, count):
        edges = torch.zeros(2, count, dtype=torch.int32)
        operands = None, torch.ones(1, 1), torch.full((1, 1), value)
        return module.pna(edges, edges[0], *operands, num_rows=2)

    expected = aggregates(alone, 1)
    torch.testing.assert_close(aggregates(distributed, int(RANK == 0)), expected, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("sum", "value"), [("max", -math.inf), ("min", math.inf)])
def test_an_infinite_extreme_and_its_gradient_come_from_the_one_rank_with_edges(sum, value, dtype):
    edges = torch.zeros(2, int(RANK == 0), dtype=torch.int64)
    input = torch.full((2, 1), value, dtype=dtype, requires_grad=True)
    relation = torch.full((1, 1), 3, dtype=dtype)
    out = distributed.generalized_rspmm(edges, edges[0], None, relation, input, sum)
    assert out.tolist() == [[value], [math.copysign(torch.finfo(dtype).max, value)]]
    assert torch.autograd.grad(out, input, torch.ones_like(out))[0].tolist() == [[3], [0]]


@pytest.mark.parametrize("route", other_derivatives.ROUTES)
@pytest.mark.parametrize(
    "function", [distributed.generalized_rspmm, lambda *each: distributed.pna(*each).squares]
)
def test_no_other_derivative_is_silently_zero(function, route):
    *others, input = graph()
    with pytest.raises(RuntimeError, match=r"not supported|jvp|setup_context"):
        route(lambda each: function(*others, each).sum(), input)


def test_autocast_promotes_as_on_one_rank():
    edge_index, edge_type, weight, relation, input = graph(torch.float32)
    with torch.autocast("cpu"):
        arguments = edge_index, edge_type, weight, relation.bfloat16(), input
        out = distributed.generalized_rspmm(*arguments)
        torch.testing.assert_close(out, alone.generalized_rspmm(*arguments) * SIZE)


def test_a_bad_index_on_one_rank_raises_on_all():
    edge_index, *others = graph()
    edge_index[1, 7] = NODES if RANK == 1 else 0
    with pytest.raises(ValueError if RANK == 1 else RuntimeError, match=f"7.* is {NODES}"):
        distributed.generalized_rspmm(edge_index, *others)


def test_ranks_that_differ_are_named():
    with pytest.raises(ValueError, match="differ in sum: add on rank 0, max on rank 1"):
        distributed.generalized_rspmm(*graph(), "max" if RANK else "add")
    *others, input = graph()
    with pytest.raises(ValueError, match="need gradients"):
        distributed.pna(*others, input.requires_grad_(RANK == 0))
