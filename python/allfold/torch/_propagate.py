"""Message passing by PyTorch Geometric's conventions."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from allfold.torch._batching import Folding
from allfold.torch._calls import Call
from allfold.torch._checks import MULS, check_choice
from allfold.torch._functions import Plan, edges_for_hooks, find_plan

_AGGREGATES = "sum", "add", "mean", "min", "max", "std"
_LEAST_VARIANCE = 1e-5  # As in PyTorch Geometric's StdAggregation.


def propagate(
    x: Tensor | tuple[Tensor, Tensor | None],
    edge_index: Tensor | None,
    edge_type: Tensor | None = None,
    relation: Tensor | None = None,
    edge_weight: Tensor | None = None,
    aggr: str | Sequence[str] = "sum",
    message: str = "mul",
    *,
    size: tuple[int, int] | None = None,
    plan: Plan | None = None,
) -> Tensor:
    """Aggregates `edge_weight[e] * (x[edge_index[0, e]] MESSAGE relation[edge_type[e]])` at node
    `edge_index[1, e]`, for each edge `e`. A node without edges gets 0.

    Args:
        x: `[..., nodes, width]`, or `[..., nodes, heads, width]` if the weights have heads. For a
            bipartite graph, a pair with the targets' features, of which only the number counts.
        relation: As `x`, with relations for nodes. Their leading dimensions broadcast.
        edge_weight: `[edges]` or `[edges, heads]`.
        aggr: "sum", "mean", "min", "max" or "std". Several are joined along the last dimension.
        message: "mul", "add" or "rotate".
        size: The numbers of sources and of targets.
        plan: Made with `source_first=True`. It stands for `edge_index` and `edge_type`.
    """
    asked = [aggr] if isinstance(aggr, str) or not aggr else aggr
    names = [check_choice("aggr", each, _AGGREGATES, "propagate") for each in asked]
    names = ["add" if each == "sum" else each for each in names]
    message = check_choice("message", message, MULS, "propagate")
    x, targets = x if isinstance(x, tuple) else (x, None)
    if relation is None and (message != "mul" or edge_type is not None):
        raise TypeError("propagate: edge_type and message need a relation")
    if relation is not None and edge_type is None and plan is None:
        raise TypeError("propagate: relation needs an edge_type")
    own = _own_dimensions(x, relation, edge_weight)
    rows = _count_targets(
        x.shape[-own], None if targets is None else targets.shape[-own], size, plan
    )
    shape = rows, x.shape[-own], None if relation is None else relation.shape[-own]
    handle = find_plan(edge_index, edge_type, shape, x, plan, source_first=True)
    features, dtype = x.shape[1 - own :], x.dtype
    # A variance from rounded sums would be mostly rounding.
    widens = x.itemsize == 2 and x.is_floating_point() and (len(names) > 1 or "std" in names)
    operands = [edge_weight, relation, x]
    if widens:
        operands = [each if each is None else each.float() for each in operands]
    batch = x.shape[:-own]
    if relation is not None and relation.ndim > own:
        batch = torch.broadcast_shapes(batch, relation.shape[:-own])
    folding = Folding(math.prod(batch), features[0] if own == 3 else 1, math.prod(features))
    if batch or own == 3:
        operands[1:] = [
            each if each is None else _as_matrix(each, own, batch, folding) for each in operands[1:]
        ]
    rotation_width = features[-1] if message == "rotate" else 0
    edges = edges_for_hooks(handle, edge_index, x, plan)
    call = Call._make((handle, *operands, rows, message, rotation_width, names[0], "pyg", edges))
    parts = _aggregate(call, names)
    if batch or own == 3:
        parts = [
            folding.unfold(each).transpose(0, 1).reshape(*batch, rows, *features) for each in parts
        ]
    out = torch.cat(list(parts), -1) if len(parts) > 1 else parts[0].contiguous()
    return out.to(dtype) if widens else out


def _own_dimensions(x: Tensor, relation: Tensor | None, weight: Tensor | None) -> int:
    """How many dimensions of `x` are not the batch's."""
    for name, each in ("x", x), ("relation", relation), ("edge_weight", weight):
        if not isinstance(each, Tensor) and (each is not None or name == "x"):
            raise TypeError(f"propagate: {name} is a {type(each).__name__}, but must be a tensor")
    if weight is not None and weight.ndim not in (1, 2):
        raise ValueError(
            f"propagate: edge_weight has shape {list(weight.shape)}, but must be [edges] "
            "or [edges, heads]"
        )
    own = 2 if weight is None else weight.ndim + 1
    if x.ndim < own or (weight is not None and own == 3 and x.shape[-2] != weight.shape[1]):
        heads = f"{weight.shape[1]} heads, " if weight is not None and own == 3 else ""
        raise ValueError(
            f"propagate: x has shape {list(x.shape)}, but must be [..., nodes, {heads}width]"
        )
    if relation is not None and (
        relation.ndim < own or relation.shape[1 - own :] != x.shape[1 - own :]
    ):
        raise ValueError(
            f"propagate: relation has shape {list(relation.shape)}, which does not fit x, "
            f"of shape {list(x.shape)}"
        )
    return own


def _count_targets(
    sources: int, targets: int | None, size: tuple[int, int] | None, plan: Plan | None
) -> int:
    if size is None:
        return (
            targets if targets is not None else plan.num_rows if isinstance(plan, Plan) else sources
        )
    if size[0] != sources or (targets is not None and targets != size[1]):
        raise ValueError(f"propagate: size is {tuple(size)}, but x has {(sources, targets)} nodes")
    return size[1]


def _as_matrix(tensor: Tensor, own: int, batch: Sequence[int], folding: Folding) -> Tensor:
    rows = tensor.shape[-own]
    spread = tensor.expand(*batch, *tensor.shape[-own:])
    return folding.fold(spread.reshape(folding.items, rows, folding.width))


def _aggregate(call: Call, names: Sequence[str]) -> Sequence[Tensor]:
    if len(names) == 1 and names[0] != "std":
        return call.forward()
    only_sums = all(name in ("add", "mean") for name in names)
    outputs = call._replace(sum="add" if only_sums else "pna").forward()
    parts = dict(zip(("add", "squares", "max", "min"), outputs, strict=False))
    if "mean" in names or "std" in names:
        degree = degrees_of(call).clamp(min=1)
        parts["mean"] = parts["add"] / degree
    if "std" in names:
        variance = parts["squares"] / degree - parts["mean"] ** 2
        spread = variance.clamp(min=_LEAST_VARIANCE).sqrt()
        parts["std"] = spread.masked_fill(spread <= math.sqrt(_LEAST_VARIANCE), 0)
    return [parts[name] for name in names]


def degrees_of(call: Call) -> Tensor:
    """Each row's number of edges, as a column."""
    ones = torch.ones(len(call.input), 1, dtype=call.input.dtype, device=call.input.device)
    return Call(
        call.plan, None, None, ones, call.rows, "mul", 0, "add", edges=call.edges
    ).forward()[0]
