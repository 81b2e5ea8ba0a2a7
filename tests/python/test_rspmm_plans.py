"""The plan cache, and explicit plans."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import rspmm_reference as reference
import torch
from rspmm_reference import problem
from torch.testing import assert_close

from allfold.torch import Plan, _graph, generalized_rspmm, plan_cache


@pytest.fixture(autouse=True)
def fresh_cache():
    before = plan_cache.info()
    plan_cache.clear()
    yield
    plan_cache.limit(plans=before.max_plans, memory=before.max_memory)


def run(arguments, **options):
    assert_close(generalized_rspmm(*arguments, **options), reference.rspmm(*arguments, **options))


def counts():
    return plan_cache.info()[:3]


def test_an_equal_graph_in_other_memory_is_a_hit():
    run(problem())
    run(problem(width=9))
    assert counts() == (1, 1, 1)


@pytest.mark.parametrize(("tensor", "position"), [(0, (0, 19)), (0, (1, 0)), (1, 7)])
def test_a_change_that_pytorch_cannot_see_is_a_miss(tensor, position):
    arguments = problem()
    run(arguments)
    values = arguments[tensor].numpy()
    values[position] = (values[position] + 1) % 3
    run(arguments)
    assert counts() == (0, 2, 2)


def test_the_same_edges_are_checked_again_for_another_shape():
    arguments = problem()
    run(arguments)
    run(arguments, num_rows=9)
    with pytest.raises(ValueError, match="relation has 2 rows"):
        generalized_rspmm(*arguments[:3], arguments[3][:2], arguments[4])


def test_backward_uses_the_graph_that_forward_saw():
    arguments = problem(grad=True)
    expected = torch.autograd.grad(reference.rspmm(*arguments).sum(), arguments[2:])
    out = generalized_rspmm(*arguments)
    arguments[0].fill_(-1)
    plan_cache.clear()
    assert_close(torch.autograd.grad(out.sum(), arguments[2:]), expected)


def test_the_least_recently_used_plan_goes_first():
    plan_cache.limit(plans=2)
    for seed in 0, 1, 0, 2, 0:
        run(problem(seed=seed))
    assert counts() == (2, 3, 2)
    run(problem(seed=1))
    assert counts() == (2, 4, 2)


def test_the_cache_stays_within_its_bytes():
    run(problem())
    size = plan_cache.info().memory
    plan_cache.limit(memory=size * 5 // 2)
    for seed in range(5):
        run(problem(seed=seed))
    run(problem(edges=50_000))
    assert plan_cache.info().plans == 2
    assert size < plan_cache.info().memory <= size * 5 // 2
    plan_cache.limit(memory=0)
    assert plan_cache.info().plans == 0
    with pytest.raises(ValueError, match="plans is -1"):
        plan_cache.limit(plans=-1)


def test_a_plan_is_freed_with_its_last_user():
    plan_cache.limit(plans=0)
    out = generalized_rspmm(*problem(grad=True))
    serial = max(_graph._alive)
    del out
    assert serial not in _graph._alive


def test_threads_share_the_cache():
    plan_cache.limit(plans=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [problem(seed=call % 3, edges=3000) for call in range(120)]))
    hits, misses, plans = counts()
    assert (hits + misses, plans) == (120, 2)


def test_an_explicit_plan_keeps_its_own_edges_and_rows():
    arguments = problem(rows=4)
    expected = reference.rspmm(*arguments, num_rows=4)
    plan = copy.deepcopy(Plan(*arguments[:2], 7, 3, num_rows=4))
    arguments[0].fill_(99)
    assert_close(generalized_rspmm(None, None, *arguments[2:], plan=plan), expected)
    assert counts() == (0, 0, 0)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(plan)


def compiled(function):
    return torch.compile(function, backend="aot_eager", fullgraph=True)


@pytest.mark.parametrize(
    "prepare", [lambda function: function, compiled], ids=["eager", "compiled"]
)
def test_edges_beside_a_plan_must_be_its_own(prepare):
    torch.compiler.reset()
    index, kind, *operands = problem()
    plan = Plan(index, kind, 7, 3)
    call = prepare(lambda *edges: generalized_rspmm(*edges, *operands, plan=plan))
    expected = reference.rspmm(index, kind, *operands)
    assert_close(call(index.int(), kind.int()), expected)
    for edges in (index.flip(0), kind), (index, kind.flip(0)):
        with pytest.raises(ValueError, match="differs from the plan's edges"):
            call(*edges)


def test_a_change_that_pytorch_does_not_count_is_noticed_beside_a_plan():
    arguments = problem()
    plan = Plan(*arguments[:2], 7, 3)
    arguments[1].numpy()[3:] = 0
    with pytest.raises(ValueError, match="differs from the plan's edges"):
        generalized_rspmm(*arguments, plan=plan)
