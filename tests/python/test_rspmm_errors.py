"""Bad input names its cause."""

import re

import pytest
import torch
from rspmm_reference import problem

from allfold.torch import Plan, generalized_rspmm, pna

NAMES = "edge_index", "edge_type", "edge_weight", "relation", "input"
ops = torch.ops.allfold


def arguments():
    return dict(zip(NAMES, problem(), strict=True))


def refused(error, message):
    return pytest.raises(error, match="^rspmm: " + re.escape(message))


def freed(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize("value", [-1, 7, 2**32, -(2**63)])
@pytest.mark.parametrize(
    ("name", "position", "limit"),
    [
        ("edge_index", (0, 19), "has 7 rows"),
        ("edge_index", (1, 7), "input has 7 rows"),
        ("edge_type", (0,), "relation has 3 rows"),
    ],
)
def test_a_bad_index_is_named_with_its_position_value_and_limit(name, position, limit, value):
    given = arguments()
    generalized_rspmm(**given)
    given[name][position] = value
    with refused(ValueError, f"{name}{list(position)} is {value}, but ") as caught:
        generalized_rspmm(**given)
    assert limit in str(caught.value)


@pytest.mark.parametrize("function", [generalized_rspmm, pna])
@pytest.mark.parametrize(
    ("name", "change", "error", "message"),
    [
        ("edge_index", torch.t, ValueError, "edge_index has shape [20, 2], but must have 2 rows"),
        ("edge_index", torch.Tensor.float, TypeError, "edge_index is torch.float32, but must be"),
        ("edge_index", lambda _: None, TypeError, "edge_index is a NoneType"),
        ("edge_type", lambda x: x[1:], ValueError, "edge_type has 19 entries, but edge_index has"),
        ("edge_type", torch.Tensor.byte, TypeError, "edge_type is torch.uint8"),
        ("edge_weight", lambda x: x[1:], ValueError, "edge_weight has 19 entries, but the graph"),
        ("edge_weight", torch.Tensor.float, TypeError, "edge_weight is torch.float32, but input"),
        ("relation", lambda x: x[:, 1:], ValueError, "relation has width 5, but input has width 6"),
        ("relation", torch.Tensor.half, TypeError, "relation is torch.float16, but input"),
        ("input", torch.Tensor.long, TypeError, "input is torch.int64, but must be float16"),
        ("input", freed, ValueError, "a tensor of shape [7, 6] has had its storage freed"),
    ],
)
def test_a_mismatch_is_named(function, name, change, error, message):
    given = arguments()
    given[name] = change(given[name])
    with refused(error, message):
        function(**given)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (lambda x: x.to("meta"), ValueError, "is on meta"),
        (torch.Tensor.to_sparse, TypeError, "is sparse"),
        (torch.Tensor.numpy, TypeError, "is a ndarray"),
        (lambda x: x[None], ValueError, "has shape [1, "),
    ],
)
def test_each_tensor_must_be_dense_and_on_one_device(name, change, error, cause):
    given = arguments()
    given[name] = change(given[name])
    with pytest.raises(error, match=re.escape(f"{name} {cause}")):
        generalized_rspmm(**given)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sum": "prod"}, "sum is 'prod', but must be one of add, min, max, mean"),
        ({"mul": None}, "mul is None, but must be one of mul, add, rotate"),
        ({"num_rows": -1}, "num_rows is -1"),
        ({"rotation_width": 2}, "rotation_width is 2, but mul is 'mul'"),
        *(({"mul": "rotate", "rotation_width": n}, f"rotation_width is {n}") for n in (-2, 3, 4)),
    ],
)
def test_a_bad_option_is_named(options, message):
    with refused(ValueError, message):
        generalized_rspmm(*problem(), **options)


def test_an_impossible_number_of_rows_is_refused():
    with pytest.raises((ValueError, OverflowError, MemoryError)):
        generalized_rspmm(*problem(), num_rows=2**62)


def test_an_explicit_plan_must_fit():
    index, kind, *operands = problem()
    with refused(ValueError, "input has 7 rows, but the plan has 8"):
        generalized_rspmm(index, kind, *operands, plan=Plan(index, kind, 8, 3))
    with refused(ValueError, "edge_index has 20 edges, but the plan has 19"):
        generalized_rspmm(index, kind, *operands, plan=Plan(index[:, 1:], kind[1:], 7, 3))
    with refused(TypeError, "beside a plan, give both"):
        generalized_rspmm(index, None, *operands, plan=Plan(index, kind, 7, 3))
    with refused(TypeError, "plan is a str"):
        generalized_rspmm(index, kind, *operands, plan="plan")


def test_the_operators_check_their_own_arguments():
    index, kind, *operands = problem()
    handle, out, everything = Plan(index, kind, 7, 3).handle, operands[2], [True] * 3
    outlived = Plan(index, kind, 7, 3).handle.clone()
    for bad in (
        outlived,
        handle.double(),
        handle.expand(2),
        handle.to_sparse(),
        freed(handle.clone()),
    ):
        with refused(ValueError, "plan is not from"):
            ops.rspmm(bad, *operands, 7, "mul", 0, "add")
    with refused(ValueError, "the output has 2 rows, but the plan has 7"):
        ops.pna(handle, *operands, 2, "mul", 0)
    with refused(TypeError, "edge_index is sparse"):
        ops.plan(index.to_sparse(), kind, 7, 7, 3, False)
    shared = handle, *operands, 7, "mul", 0
    with refused(ValueError, "out is None"):
        ops.rspmm_backward(*shared, "max", None, out, everything)
    with refused(ValueError, "out_gradient has shape [6, 6]"):
        ops.rspmm_backward(*shared, "add", None, out[1:], everything)
    with refused(ValueError, "wanted has 0 entries"):
        ops.rspmm_backward(*shared, "add", None, out, [])
    with refused(ValueError, "out_gradients has 1 entries"):
        ops.pna_backward(*shared, out, out, [out], everything)
    with refused(TypeError, "min is torch.float32"):
        ops.pna_backward(*shared, out, out.float(), [out] * 4, everything)
