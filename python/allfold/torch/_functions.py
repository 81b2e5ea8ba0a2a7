"""The public calls, on top of torch.ops.allfold."""

from contextlib import nullcontext
from typing import Any, NamedTuple, NoReturn, Self, cast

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


def _savable() -> Any:
    """Compiled code could not save an inference tensor for backward."""
    return nullcontext() if torch.compiler.is_compiling() else torch.inference_mode(False)


def _check_tensors(edge_index: object, edge_type: object, is_typed: bool) -> None:
    check_dense("edge_index", edge_index, 2)
    if is_typed or edge_type is not None:
        check_dense("edge_type", edge_type, 1)


class Plan:
    """A checked and sorted copy of a graph, which later changes to the tensors do not reach.

    `num_nodes` and `num_relations` are the rows of `input` and of `relation`. `num_rows`, those of
    the output, defaults to `num_nodes`. `propagate` needs `source_first`, which says that row 0 of
    `edge_index` holds the sources.
    """

    def __init__(
        self,
        edge_index: Tensor,
        edge_type: Tensor | None,
        num_nodes: int,
        num_relations: int = 0,
        *,
        num_rows: int | None = None,
        source_first: bool = False,
    ) -> None:
        _check_tensors(edge_index, edge_type, num_relations != 0)
        self.num_rows = num_nodes if num_rows is None else num_rows
        self.num_edges = edge_index.shape[1]
        self.source_first = source_first
        shape = self.num_rows, num_nodes, num_relations
        with _savable():
            self.handle: Tensor = _ops.plan(edge_index, edge_type, *shape, False, source_first)

    def subgraph(self, mask: Tensor) -> "Plan":
        """The plan of `edge_index[:, mask]`, made from this one's orders."""
        check_dense("the mask", mask, 1)
        part = object.__new__(Plan)
        with _savable():
            part.handle = _ops.subgraph(self.handle, mask)
        part.num_rows, part.source_first = self.num_rows, self.source_first
        part.num_edges = int(mask.count_nonzero())
        return part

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
    edges = edges_for_hooks(shared[0], edge_index, input, plan)
    out: Tensor = _ops.rspmm(*shared, mul, rotation_width, sum, "ultra", edges)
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
    edges = edges_for_hooks(shared[0], edge_index, input, plan)
    return Aggregates(*_ops.pna(*shared, mul, rotation_width, "ultra", edges))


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
    nodes = input.shape[0]
    rows = num_rows if num_rows is not None else plan.num_rows if isinstance(plan, Plan) else nodes
    handle = find_plan(edge_index, edge_type, (rows, nodes, relation.shape[0]), input, plan, False)
    return handle, edge_weight, relation, input, rows


def find_plan(
    edge_index: Any,
    edge_type: Any,
    shape: tuple[int, int, int | None],
    input: Tensor,
    plan: Plan | None,
    source_first: bool,
) -> Tensor:
    """`shape` has the rows of the output, of `input`, and of `relation` if there is one."""
    rows, nodes, relations = shape
    if plan is None:
        _check_tensors(edge_index, edge_type, relations is not None)
        check_device("edge_index", edge_index, "input", input)
        found = _ops.plan(edge_index, edge_type, rows, nodes, relations or 0, True, source_first)
        return cast(Tensor, found)
    if not isinstance(plan, Plan):
        raise TypeError(f"rspmm: plan is a {type(plan).__name__}, but must be a Plan")
    if plan.source_first != source_first:
        raise ValueError(f"rspmm: this function needs a plan made with source_first={source_first}")
    if edge_index is None and edge_type is None:
        return plan.handle
    if edge_index is None or (edge_type is None and relations is not None):
        raise TypeError("rspmm: beside a plan, give both edge_index and edge_type, or neither")
    _check_tensors(edge_index, edge_type, False)
    return cast(Tensor, _ops.confirm_plan(plan.handle, edge_index, edge_type, source_first))


def edges_for_hooks(
    handle: Tensor, edge_index: Any, input: Tensor, plan: Plan | None
) -> Tensor | None:
    """Compiled code saves a handle as any tensor. A hook may copy it, and so let its plan go."""
    if not (torch.compiler.is_compiling() and torch.is_grad_enabled()):
        return None
    count = plan.num_edges if plan is not None and edge_index is None else edge_index.shape[1]
    edges: Tensor = _ops.edges(handle, input.device, count, True)
    return edges
