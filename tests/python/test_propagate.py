"""propagate, against gather and scatter by PyTorch Geometric's conventions."""

import re

import pytest
import rspmm_reference as reference
import torch
from rspmm_reference import problem, with_gradients
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, jacfwd, jacrev, vmap
from torch.testing import assert_close

from allfold import _core
from allfold.torch import Plan, generalized_rspmm, pna, propagate

AGGREGATES = ["sum", "mean", "min", "max", "std"]


def by_scatter(
    x, index, kind=None, relation=None, weight=None, aggr="sum", message="mul", size=None
):
    axis = -2 if weight is None else -1 - weight.ndim
    rows = size[1] if size else x.shape[axis]
    sent = x.index_select(axis, index[0])
    if relation is not None:
        pair = torch.broadcast_tensors(relation.index_select(axis, kind), sent)
        sent = reference.combine(*(each.flatten(0, -2) for each in pair), message, 0).view(
            pair[0].shape
        )
    sent = (sent if weight is None else sent * weight[..., None]).movedim(axis, 0)
    is_isolated = (torch.bincount(index[1], minlength=rows) == 0)[:, None]

    def fold(values, how):
        if how == "std":
            spread = (fold(values**2, "mean") - fold(values, "mean") ** 2).clamp(min=1e-5).sqrt()
            return spread.masked_fill(spread <= 1e-5**0.5, 0)
        return reference.fold(values, index[1], rows, how.replace("sum", "add")).masked_fill(
            is_isolated, 0
        )

    parts = [fold(sent.flatten(1), each) for each in ([aggr] if isinstance(aggr, str) else aggr)]
    return torch.cat([each.view(rows, *sent.shape[1:]).movedim(0, axis) for each in parts], -1)


def case(*, heads=(), batch=(), width=4, edges=20, typed=True, weighted=True):
    """The last node gets no edge."""
    index, kind, *_ = problem(edges=edges)
    generator = torch.Generator().manual_seed(1)

    def normal(*shape):
        return torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)

    relations = [kind, normal(3, *heads, width)] if typed else [None, None]
    return [
        normal(*batch, 7, *heads, width),
        index.flip(0),
        *relations,
        normal(edges, *heads) if weighted else None,
    ]


def assert_as_by_scatter(arguments, *more, function=propagate, **options):
    assert_close(
        with_gradients(function, arguments, *more, **options),
        with_gradients(by_scatter, arguments, *more, **options),
    )


@pytest.mark.parametrize("aggr", [*AGGREGATES, AGGREGATES, ["mean", "sum"]])
@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("mul", {"typed": False, "weighted": False, "width": 1}),
        ("mul", {"typed": False, "heads": (3,), "width": 9}),
        ("add", {"batch": (2, 3), "weighted": False}),
        ("rotate", {"batch": (2,), "heads": (3,)}),
    ],
)
def test_values_and_gradients(aggr, message, options):
    assert_as_by_scatter(case(**options), aggr, message)


@pytest.mark.parametrize("aggr", ["min", "max", ["max", "min"]])
def test_ties_share_the_gradient(aggr):
    x, *others = case(edges=60, typed=False, weighted=False)
    assert_as_by_scatter([x.detach().round().requires_grad_(), *others], aggr)


def test_a_bipartite_graph_and_a_batch_of_relations():
    x, index, kind, relation, weight = case()
    assert_as_by_scatter([x, index, kind, torch.stack([relation, -relation]), weight], size=(7, 9))
    assert_close(propagate((x, torch.empty(9, 1)), index), by_scatter(x, index, size=(7, 9)))


def test_a_graph_without_edges_gives_zeros():
    assert (
        propagate(torch.ones(3, 2), torch.zeros(2, 0, dtype=int), aggr=AGGREGATES).tolist()
        == [[0] * 10] * 3
    )


def test_the_spread_of_16_bit_floats_is_found_in_float32():
    x, index, *_ = case(edges=60)
    x = (x.detach() + 30).bfloat16()
    assert_close(
        propagate(x, index, aggr="std"), by_scatter(x.double(), index, aggr="std").bfloat16()
    )


def check_derivatives(function, leaves):
    options = {"fast_mode": True, "check_batched_grad": False}
    assert gradcheck(function, leaves, check_forward_ad=True, **options)
    assert gradgradcheck(function, leaves, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("message", ["mul", "add", "rotate"])
@pytest.mark.parametrize("aggr", AGGREGATES)
def test_gradcheck_and_gradgradcheck(aggr, message):
    x, index, kind, relation, weight = case(heads=(2,))
    check_derivatives(
        lambda x, r, w: propagate(x, index, kind, r, w, aggr, message), (x, relation, weight)
    )
    check_derivatives(lambda x: propagate(x.flatten(1), index, aggr=aggr), (x,))


@pytest.mark.parametrize("mul", ["mul", "add", "rotate"])
def test_gradcheck_by_ultras_conventions(mul):
    index, kind, *leaves = problem(grad=True)
    check_derivatives(
        lambda *each: tuple(part[:-1] for part in pna(index, kind, *each, mul)), leaves
    )
    check_derivatives(lambda *each: generalized_rspmm(index, kind, *each, "mean", mul), leaves)


@pytest.mark.parametrize("aggr", ["mean", ["max", "std"]])
@pytest.mark.parametrize("heads", [(), (2,)])
@pytest.mark.parametrize("position", [0, 3, 4])
def test_the_transforms_of_torch_func(aggr, heads, position):
    arguments = [each.detach() for each in case(heads=heads, width=2)]
    value = arguments[position]

    def results(function):
        def call(each):
            return function(*arguments[:position], each, *arguments[position + 1 :], aggr, "rotate")

        batch = torch.stack([value, value.cos(), -value], 1)
        with torch.no_grad():
            plain_jacobian = jacrev(call)(value)
        per_item = vmap(grad(lambda each: call(each).sin().sum()), 1)(batch)
        return (
            vmap(call, 1)(batch),
            per_item,
            plain_jacobian,
            jacrev(call)(value),
            jacfwd(call)(value),
        )

    assert_close(results(propagate), results(by_scatter))


def test_vmap_takes_one_call_unless_the_graphs_differ(monkeypatch):
    x, index, *_ = case(batch=(12,))
    graphs = torch.stack([(index + shift) % 7 for shift in range(12)])
    graphs[7:] = graphs[7:].flip(1)
    assert_close(vmap(propagate)(x, graphs), torch.stack([*map(by_scatter, x, graphs)]))
    calls = []
    kernel = _core.rspmm
    monkeypatch.setattr(_core, "rspmm", lambda *each: calls.append(each) or kernel(*each))
    assert_close(vmap(propagate, (0, None))(x, index), by_scatter(x, index))
    assert len(calls) == 1


def test_it_compiles_whole():
    compiled = torch.compile(propagate, backend="aot_eager", fullgraph=True)
    assert_as_by_scatter(case(heads=(2,), batch=(3,)), ["mean", "max"], function=compiled)


def test_a_subgraph_is_the_plan_of_the_edges_that_are_left():
    x, index, kind, relation, weight = case(edges=300)
    mask = weight.detach() > 0
    plan = Plan(index, kind, 7, 3, source_first=True).subgraph(mask)
    arguments = [x, index[:, mask], kind[mask], relation, weight[mask]]
    assert plan.num_edges == mask.sum()
    expected = with_gradients(propagate, arguments, AGGREGATES)
    assert_close(
        with_gradients(propagate, arguments, AGGREGATES, plan=plan), expected, rtol=0, atol=0
    )
    with pytest.raises(ValueError, match="the mask has 300 entries, but the plan has"):
        plan.subgraph(mask)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"edge_index": torch.tensor([[0, 9], [1, 1]])},
            ValueError,
            "edge_index[0, 1] is 9, but x has 7 rows",
        ),
        (
            {"edge_index": torch.tensor([[0], [7]])},
            ValueError,
            "edge_index[1, 0] is 7, but the output has",
        ),
        ({"aggr": ["sum", "lstm"]}, ValueError, "aggr is 'lstm'"),
        ({"aggr": []}, ValueError, "aggr is []"),
        ({"message": "add"}, TypeError, "need a relation"),
        ({"relation": torch.ones(3, 4)}, TypeError, "needs an edge_type"),
        ({"edge_weight": torch.ones(20, 3)}, ValueError, "must be [..., nodes, 3 heads, width]"),
        ({"size": (8, 8)}, ValueError, "size is (8, 8)"),
        ({"plan": Plan(torch.zeros(2, 0, dtype=int), None, 7)}, ValueError, "source_first=True"),
    ],
)
def test_bad_input_is_named(change, error, message):
    x, index, *_ = case()
    with pytest.raises(error, match=re.escape(message)):
        propagate(**{"x": x, "edge_index": index, **change})
