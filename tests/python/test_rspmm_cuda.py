"""The graph operators on CUDA tensors, against the same calls on the CPU."""

import itertools

import pytest
import torch
from rspmm_reference import problem, with_gradients
from torch.testing import assert_close

import allfold
from allfold.torch import Plan, generalized_rspmm, pna, propagate

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

MULS = "mul", "add", "rotate"


def on_gpu(arguments):
    return [each.detach().cuda().requires_grad_(each.requires_grad) for each in arguments]


def assert_same_on_gpu(function, *options):
    arguments = problem(nodes=50, edges=5000, width=72, grad=True)
    actual = with_gradients(function, on_gpu(arguments), *options)
    assert all(each.is_cuda for each in actual)
    assert_close([each.cpu() for each in actual], with_gradients(function, arguments, *options))


@pytest.mark.parametrize(
    ("sum", "mul"), list(itertools.product(("add", "min", "max", "mean"), MULS))
)
def test_rspmm_agrees_with_the_cpu(sum, mul):
    assert_same_on_gpu(generalized_rspmm, sum, mul)


@pytest.mark.parametrize("mul", MULS)
def test_pna_agrees_with_the_cpu(mul):
    assert_same_on_gpu(pna, mul)


def test_a_call_follows_the_current_stream():
    *others, input = on_gpu(problem(nodes=50, edges=5000, width=72, dtype=torch.float32))
    expected = generalized_rspmm(*others, input)
    late = torch.zeros_like(input)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        late.copy_(input)
        assert torch.equal(generalized_rspmm(*others, late), expected)


def test_a_bad_index_is_named_and_the_gpu_goes_on_working():
    arguments = on_gpu(problem())
    expected = generalized_rspmm(*arguments)
    good = arguments[1].clone()
    arguments[1][5] = 3
    with pytest.raises(ValueError, match=r"edge_type\[5\] is 3, but relation has 3 rows"):
        generalized_rspmm(*arguments)
    arguments[1].copy_(good)
    assert torch.equal(generalized_rspmm(*arguments), expected)


def test_plans_and_scratch_memory_come_from_pytorchs_allocator():
    edge_index, edge_type, *_ = on_gpu(problem(nodes=50, edges=5000))
    before = torch.cuda.memory_allocated()
    plan = Plan(edge_index, edge_type, 50, 3)
    assert torch.cuda.memory_allocated() - before >= 5000 * 16
    del plan
    assert torch.cuda.memory_allocated() == before


def test_a_cuda_graph_outlives_its_plan():
    edge_index, edge_type, *operands = on_gpu(problem(nodes=50, edges=5000, width=72))
    expected = generalized_rspmm(edge_index, edge_type, *operands)
    plan, other = (Plan(edge_index, edge_type, 50, 3) for _ in range(2))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = generalized_rspmm(None, None, *operands, plan=plan)
        del plan, other
    Plan(edge_index.flip(0), edge_type.flip(0), 50, 3)  # It would take over freed memory.
    graph.replay()
    assert torch.equal(out, expected)


def test_compression_of_a_tensor_gives_the_bytes_of_the_cpu():
    field = torch.linspace(0, 100, 100_000).sin()
    packed = allfold.compress(field.cuda(), error_bound=1e-3)
    assert packed == allfold.compress(field, error_bound=1e-3)
    allfold.decompress(packed, out=(restored := torch.empty_like(field, device="cuda")))
    assert torch.equal(restored.cpu(), allfold.decompress(packed))


@pytest.mark.parametrize("aggr", ["sum", "max", ["mean", "min", "std"]])
def test_propagate_on_a_subgraph_agrees_with_the_cpu(aggr):
    def with_heads(index, _kind, weight, relation, x):
        mask = weight.detach() > -1
        plan = Plan(index, None, 50, source_first=True).subgraph(mask)
        weights = torch.stack([weight[mask], weight[mask].cos()], 1)
        out = propagate(x.view(50, 2, -1), None, edge_weight=weights, aggr=aggr, plan=plan)
        [slope] = torch.autograd.grad(out.sin().sum(), x, create_graph=True)
        return out, slope * relation[0]

    assert_same_on_gpu(with_heads)
