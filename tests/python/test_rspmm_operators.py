"""How the operators take part in autograd, autocast and torch.compile."""

import math

import other_derivatives
import pytest
import rspmm_reference as reference
import torch
from rspmm_reference import problem, with_gradients
from torch._dynamo.testing import CompileCounterWithBackend
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from allfold import _core
from allfold.torch import Plan, generalized_rspmm, plan_cache, pna

ops = torch.ops.allfold


@pytest.mark.parametrize(
    "name", ["plan", "confirm_plan", "rspmm", "rspmm_backward", "pna", "pna_backward"]
)
def test_opcheck(name):
    index, kind, *operands = problem(grad="backward" not in name)
    shared = Plan(index, kind, 7, 3).handle, *operands, 7, "mul", 0
    out = [each.detach() for each in ops.pna(*shared)]
    arguments = {
        "plan": (index, kind, 7, 7, 3, True),
        "confirm_plan": (shared[0], index, kind),
        "rspmm": (*shared, "mean"),
        "rspmm_backward": (*shared, "max", out[2], out[0], [False, True, True]),
        "pna": shared,
        "pna_backward": (*shared, out[2], out[3], [out[0], out[1]] * 2, [True, False, True]),
    }
    results = torch.library.opcheck(getattr(ops, name).default, arguments[name])
    assert set(results.values()) == {"SUCCESS"}


def layers(rspmm, pna):
    def model(index, kind, weight, relation, input, **options):
        hidden = rspmm(index, kind, weight, relation, input, "mean", "rotate", **options).tanh()
        return sum(
            each.clamp(-9, 9) for each in pna(index, kind, weight, relation, hidden, **options)
        )

    return model


@pytest.mark.parametrize("is_explicit", [False, True])
def test_compiled_code_follows_a_changed_graph_without_compiling_again(is_explicit):
    torch.compiler.reset()
    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(
        layers(generalized_rspmm, pna), backend=backend, fullgraph=True, dynamic=True
    )
    for seed, edges in (0, 40), (1, 40), (2, 45):
        arguments = problem(edges=edges, seed=seed, grad=True)
        options = {"plan": Plan(*arguments[:2], 7, 3)} if is_explicit else {}
        assert_close(
            with_gradients(compiled, arguments, **options),
            with_gradients(layers(reference.rspmm, reference.pna), arguments),
        )
    assert backend.frame_count == 1


def test_compiled_code_may_make_its_own_plan_and_keeps_it_for_backward():
    @torch.compile(backend="aot_eager", fullgraph=True)
    def compiled(index, kind, *operands):
        return generalized_rspmm(None, None, *operands, "max", plan=Plan(index, kind, 7, 3))

    arguments = problem(grad=True)
    assert_close(
        with_gradients(compiled, arguments), with_gradients(reference.rspmm, arguments, "max")
    )
    arguments[1][3] = 3
    with pytest.raises(ValueError, match=r"edge_type\[3\] is 3"):
        compiled(*arguments)


@pytest.mark.parametrize("function", [generalized_rspmm, pna])
def test_autocast_promotes_to_the_widest_operand(function):
    index, kind, weight, relation, input = problem(dtype=torch.float32, grad=True)
    narrow = relation.bfloat16()
    with torch.autocast("cpu"):
        results = with_gradients(function, [index, kind, weight, narrow, input])
        assert generalized_rspmm(index, kind, None, narrow, input.bfloat16()).dtype == narrow.dtype
    expected = list(with_gradients(function, [index, kind, weight, narrow.float(), input]))
    expected[-2] = expected[-2].bfloat16()
    assert_close(results, expected, rtol=0, atol=0)


def test_a_plan_from_inference_mode_serves_training():
    plan_cache.clear()
    with torch.inference_mode():
        arguments = problem()
        plan = Plan(*arguments[:2], 7, 3)
        assert_close(generalized_rspmm(*arguments), reference.rspmm(*arguments))
    arguments = problem(grad=True)
    expected = with_gradients(reference.rspmm, arguments)
    assert_close(with_gradients(generalized_rspmm, arguments), expected)
    assert_close(with_gradients(generalized_rspmm, arguments, plan=plan), expected)
    compiled = torch.compile(generalized_rspmm, backend="aot_eager", fullgraph=True)
    assert_close(with_gradients(compiled, arguments, plan=plan), expected)


@pytest.mark.parametrize("position", range(3))
def test_only_the_requested_gradient_is_computed_with_pytorchs_threads(position, monkeypatch):
    calls = []
    kernel = _core.rspmm_backward
    monkeypatch.setattr(_core, "rspmm_backward", lambda *each: calls.append(each) or kernel(*each))
    arguments = problem()
    arguments[2 + position].requires_grad_()
    assert_close(
        with_gradients(generalized_rspmm, arguments), with_gradients(reference.rspmm, arguments)
    )
    [(*_, gradients, launch)] = calls
    assert [each is not None for each in gradients] == [each == position for each in range(3)]
    assert launch == (torch.get_num_threads(), 0)


def test_only_an_extreme_is_saved_for_backward():
    arguments = problem(grad=True)
    generalized_rspmm(*arguments).relu_().sum().backward()
    pna(*arguments).sum.relu_().sum().backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        generalized_rspmm(*arguments, "max").relu_().sum().backward()


def test_checkpoints_and_hooks_that_copy_saved_tensors():
    arguments = problem(grad=True)

    def copying(*each):
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone):
            return generalized_rspmm(None, None, *each[2:], plan=Plan(*each[:2], 7, 3))

    def checkpointed(*each):
        return checkpoint(generalized_rspmm, *each, use_reentrant=False)

    for function in copying, checkpointed:
        assert_close(
            with_gradients(function, arguments), with_gradients(reference.rspmm, arguments)
        )


@pytest.mark.parametrize("is_explicit", [False, True])
def test_compiled_code_keeps_its_plan_under_hooks_that_copy(is_explicit):
    arguments = problem(grad=True)
    compiled = torch.compile(layers(generalized_rspmm, pna), backend="aot_eager", fullgraph=True)

    def copying(index, kind, *operands):
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone):
            if is_explicit:
                return compiled(None, None, *operands, plan=Plan(index, kind, 7, 3))
            out = compiled(index, kind, *operands)
        plan_cache.clear()
        return out

    expected = with_gradients(layers(reference.rspmm, reference.pna), arguments)
    assert_close(with_gradients(copying, arguments), expected)


def through_the_operator(index, kind, *operands):
    return ops.rspmm(ops.plan(index, kind, 7, 7, 3, True), *operands, 7, "mul", 0, "add")


@pytest.mark.parametrize(
    "route", [each for each in other_derivatives.ROUTES if "compiled" not in each.__name__]
)
@pytest.mark.parametrize("position", [2, 3, 4])
@pytest.mark.parametrize(
    "functions",
    [
        (through_the_operator, reference.rspmm),
        (lambda *each: sum(pna(*each)), lambda *each: sum(reference.pna(*each))),
    ],
)
def test_every_other_derivative_is_that_of_gather_and_scatter(functions, position, route):
    arguments = problem(edges=9, width=2)

    def total(function):
        return lambda each: (
            function(*arguments[:position], each, *arguments[position + 1 :])
            .clamp(-50, 50)
            .sin()
            .sum()
        )

    assert_close(*(route(total(function), arguments[position]) for function in functions))


def test_a_tangent_that_passes_by_is_kept():
    arguments, one = problem(), torch.ones((), dtype=torch.float64)
    _, tangent = torch.func.jvp(lambda each: each * generalized_rspmm(*arguments), (one,), (one,))
    assert_close(tangent, reference.rspmm(*arguments))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("mul", ["mul", "add"])
@pytest.mark.parametrize(("sum", "value"), [("max", -math.inf), ("min", math.inf)])
def test_an_infinite_extreme_stays_infinite_and_has_its_gradient(sum, value, mul, dtype):
    edges = torch.tensor([[0, 0], [0, 1]])
    input = torch.full((2, 1), value, dtype=dtype, requires_grad=True)
    arguments = edges, edges[0], None, torch.full((1, 1), 3, dtype=dtype), input
    for out in generalized_rspmm(*arguments, sum, mul), getattr(pna(*arguments, mul), sum):
        assert out.tolist() == [[value], [math.copysign(torch.finfo(dtype).max, value)]]
        [gradient] = torch.autograd.grad(out, input, torch.ones_like(out))
        assert gradient.tolist() == [[3 if mul == "mul" else 1]] * 2


def test_meta_tensors_give_the_shape():
    out = generalized_rspmm(*(each.to("meta") for each in problem()), num_rows=9)
    assert (out.shape, out.device.type) == ((9, 6), "meta")
