"""Values and gradients of allfold.torch against the plain reference."""

import itertools

import pytest
import rspmm_reference as reference
import torch
from rspmm_reference import problem, with_gradients
from torch.testing import assert_close

from allfold.torch import Plan, generalized_rspmm, pna

each_sum = pytest.mark.parametrize("sum", ["add", "min", "max", "mean"])
each_mul = pytest.mark.parametrize("mul", ["mul", "add", "rotate"])


def assert_agrees(arguments, *more, **options):
    assert_close(
        with_gradients(generalized_rspmm, arguments, *more, **options),
        with_gradients(reference.rspmm, arguments, *more, **options),
    )


@each_sum
@each_mul
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_values_and_gradients_agree_with_the_reference(sum, mul, dtype):
    assert_agrees(problem(width=38, dtype=dtype, grad=True), sum, mul)


@each_sum
@pytest.mark.parametrize("rows", [3, 12])
def test_a_graph_may_be_rectangular(sum, rows):
    assert_agrees(problem(rows=rows, grad=True), sum, num_rows=rows)


def test_a_row_may_hold_several_rotated_vectors():
    assert_agrees(problem(width=24, grad=True), "add", "rotate", rotation_width=6)


@each_mul
def test_pna_agrees_with_four_reference_calls(mul):
    arguments = problem(width=38, grad=True)
    assert_close(with_gradients(pna, arguments, mul), with_gradients(reference.pna, arguments, mul))


def test_pna_differentiates_one_aggregate_alone():
    arguments = problem(grad=True)
    assert_close(
        with_gradients(lambda *each: pna(*each).max, arguments),
        with_gradients(reference.rspmm, arguments, "max"),
    )


@each_sum
@each_mul
def test_gradcheck(sum, mul):
    index, kind, *operands = problem(width=4, grad=True)
    assert torch.autograd.gradcheck(
        lambda *each: generalized_rspmm(index, kind, *each, sum, mul)[:-1], operands, fast_mode=True
    )


@each_mul
def test_gradcheck_of_pna(mul):
    index, kind, *operands = problem(width=4, grad=True)
    assert torch.autograd.gradcheck(
        lambda *each: torch.stack(pna(index, kind, *each, mul))[:, :-1], operands, fast_mode=True
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("sum", ["add", "mean"])
def test_16_bit_floats_accumulate_in_float32(dtype, sum):
    arguments = problem(edges=2000, dtype=dtype, grad=True)
    exact = [*arguments[:2], *(each.double() for each in arguments[2:])]
    seed = torch.randn(7, 6, generator=torch.Generator().manual_seed(1)).to(dtype)
    out, expected = generalized_rspmm(*arguments, sum), reference.rspmm(*exact, sum)
    assert_close(out, expected.to(dtype))
    assert_close(
        torch.autograd.grad(out, arguments[2:], seed),
        torch.autograd.grad(expected, arguments[2:], seed.double()),
    )


@pytest.mark.parametrize("sum", ["min", "max"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_every_tied_edge_gets_the_whole_gradient(sum, dtype):
    index, kind = torch.tensor([[0, 0, 0], [0, 1, 1]]), torch.tensor([0, 0, 0])
    input = torch.full((2, 1), 0.3, dtype=dtype, requires_grad=True)
    relation = torch.full((1, 1), 0.7, dtype=dtype)
    generalized_rspmm(index, kind, None, relation, input, sum)[0].backward()
    assert_close(input.grad, torch.cat([relation, 2 * relation]))


@pytest.mark.parametrize("types", list(itertools.product([torch.int32, torch.int64], repeat=2)))
def test_indices_may_be_of_either_width(types):
    index, kind, *operands = problem(grad=True, seed=5)
    plan = Plan(index.to(types[0]), kind.to(types[1]), 7, 3)
    assert_agrees([index.to(types[0]), kind.to(types[1]), *operands])
    assert_close(
        generalized_rspmm(None, None, *operands, plan=plan), reference.rspmm(index, kind, *operands)
    )


@each_sum
@pytest.mark.parametrize("empty", [{"edges": 0}, {"width": 0}])
def test_no_edges_and_no_width(sum, empty):
    assert_agrees(problem(**empty, grad=True), sum)


def test_no_nodes():
    none = torch.empty(0, dtype=torch.int64)
    arguments = none.expand(2, 0), none, torch.empty(0), torch.empty(0, 4), torch.empty(0, 4)
    assert generalized_rspmm(*arguments).shape == (0, 4)
    assert_close(pna(*arguments, num_rows=2).sum, torch.zeros(2, 4))


def test_no_weights_mean_ones():
    index, kind, weight, relation, input = problem(grad=True)
    assert_close(
        with_gradients(generalized_rspmm, [index, kind, None, relation, input]),
        with_gradients(reference.rspmm, [index, kind, torch.ones_like(weight), relation, input]),
    )


def test_strided_expanded_and_negated_views():
    index, kind, weight, relation, input = problem(grad=True)
    triples = torch.stack([*index, kind], 1)
    negated = torch.complex(input, input).conj().imag
    assert negated.is_neg()
    for view in input.t().contiguous().t(), negated:
        assert_agrees(
            [
                triples[:, :2].t(),
                triples[:, 2],
                weight[0].expand(20),
                relation[:1].expand(3, 6),
                view,
            ]
        )
    assert_close(
        *(
            torch.autograd.grad(function(index, kind, weight, relation, input).sum(), input)
            for function in (generalized_rspmm, reference.rspmm)
        )
    )


def test_names_may_be_in_any_case():
    arguments = problem()
    assert_close(
        generalized_rspmm(*arguments, "MAX", "Add"), reference.rspmm(*arguments, "max", "add")
    )


def test_large_results_have_the_same_bits_at_any_thread_count():
    arguments = problem(nodes=4200, edges=9000, width=256, dtype=torch.float32, grad=True)
    before = torch.get_num_threads()
    results = []
    try:
        for threads in 1, 3:
            torch.set_num_threads(threads)
            results.append(with_gradients(generalized_rspmm, arguments))
    finally:
        torch.set_num_threads(before)
    assert_close(*results, rtol=0, atol=0)
    assert_close(results[0], with_gradients(reference.rspmm, arguments), rtol=1e-4, atol=1e-3)
