"""The public calls, on top of torch.ops.allfold."""

from contextlib import nullcontext
from typing import Any, NamedTuple, NoReturn, Self

import torch
from torch import Tensor

from allfold.torch import _ops
from allfold.torch._checks import MULS, SUMS, check_choice, check_dense, check_device


class Aggregates(NamedTuple):
    """`squares` is the sum with `relation` and `input` squared; for rotate, with the message."""

    sum: Tensor
    squares: Tensor
    max: Tensor
    min: Tensor


class Plan:
    """A checked and sorted copy of a graph, which later changes to the tensors do not reach.

    `num_nodes` and `num_relations` are the rows of `input` and of `relation`. `num_rows`, those of
    the output, defaults to `num_nodes`.
    """

    def __init__(
        self,
        edge_index: Tensor,
        edge_type: Tensor,
        num_nodes: int,
        num_relations: int,
        *,
        num_rows: int | None = None,
    ) -> None:
        check_dense("edge_index", edge_index, 2)
        check_dense("edge_type", edge_type, 1)
        self.num_rows = num_nodes if num_rows is None else num_rows
        self.num_edges = edge_type.shape[0]
        shape = self.num_rows, num_nodes, num_relations
        # Compiled code could not save an inference tensor for backward.
        with nullcontext() if torch.compiler.is_compiling() else torch.inference_mode(False):
            self.handle: Tensor = _ops.plan(edge_index, edge_type, *shape, False)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Plan cannot be pickled: save the edges, and make the plan again")


def generalized_rspmm(
    edge_index: Tensor | None,
    edge_type: Tensor | None,
    edge_weight: Tensor | None,
    relation: Tensor,
    input: Tensor,
    sum: str = "add",
    mul: str = "mul",
    *,
    num_rows: int | None = None,
    rotation_width: int = 0,
    plan: Plan | None = None,
) -> Tensor:
    """Folds `edge_weight[e] * (relation[edge_type[e]] MUL input[edge_index[1, e]])` into row
    `edge_index[0, e]` of the result, for each edge `e`.

    Args:
        edge_weight: None gives every edge the weight 1.
        sum: "add", "min", "max" or "mean".
        mul: "mul" (DistMult), "add" (TransE) or "rotate" (RotatE).
        num_rows: The rows of the result. By default, the plan's or else those of `input`.
        rotation_width: For "rotate", a row is a series of vectors of this length, each with its
            real parts first. 0 means the whole row.
        plan: Stands for `edge_index` and `edge_type`, which may then both be None. If they are
            given, they must hold the plan's edges.
    """
    sum, mul = check_choice("sum", sum, SUMS), check_choice("mul", mul, MULS)
    shared = _arguments(edge_index, edge_type, edge_weight, relation, input, num_rows, plan)
    out: Tensor = _ops.rspmm(*shared, mul, rotation_width, sum)
    return out


def pna(
    edge_index: Tensor | None,
    edge_type: Tensor | None,
    edge_weight: Tensor | None,
    relation: Tensor,
    input: Tensor,
    mul: str = "mul",
    *,
    num_rows: int | None = None,
    rotation_width: int = 0,
    plan: Plan | None = None,
) -> Aggregates:
    """The four aggregates of PNA in one pass. The arguments are those of `generalized_rspmm`."""
    mul = check_choice("mul", mul, MULS)
    shared = _arguments(edge_index, edge_type, edge_weight, relation, input, num_rows, plan)
    return Aggregates(*_ops.pna(*shared, mul, rotation_width))


def _arguments(
    edge_index: Any,
    edge_type: Any,
    edge_weight: Tensor | None,
    relation: Tensor,
    input: Tensor,
    num_rows: int | None,
    plan: Plan | None,
) -> tuple[Any, ...]:
    """Checks what the dispatcher would report less clearly, or no single operator can see."""
    check_dense("input", input, 2)
    check_dense("relation", relation, 2)
    if edge_weight is not None:
        check_dense("edge_weight", edge_weight, 1)
    if plan is None:
        check_dense("edge_index", edge_index, 2)
        check_dense("edge_type", edge_type, 1)
        check_device("edge_index", edge_index, "input", input)
        nodes = input.shape[0]
        rows = nodes if num_rows is None else num_rows
        handle = _ops.plan(edge_index, edge_type, rows, nodes, relation.shape[0], True)
        return handle, edge_weight, relation, input, rows
    if not isinstance(plan, Plan):
        raise TypeError(f"rspmm: plan is a {type(plan).__name__}, but must be a Plan")
    handle = plan.handle
    if edge_index is not None or edge_type is not None:
        if edge_index is None or edge_type is None:
            raise TypeError("rspmm: beside a plan, give both edge_index and edge_type, or neither")
        check_dense("edge_index", edge_index, 2)
        check_dense("edge_type", edge_type, 1)
        handle = _ops.confirm_plan(handle, edge_index, edge_type)
    return handle, edge_weight, relation, input, plan.num_rows if num_rows is None else num_rows
