"""The operators under vmap. A batch on one graph is folded into the width, and takes one call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from allfold.torch._calls import Call, parse_backward, parse_forward
from allfold.torch._graph import graph_of, handle_of


class Folding(NamedTuple):
    """Puts the items of a batch side by side within each of the `heads` that they share."""

    items: int
    heads: int
    width: int

    def fold(self, batch: Tensor) -> Tensor:
        """From [items, rows, width], or from one matrix for all items, to a matrix."""
        rows = batch.shape[-2]
        parts = batch.expand(self.items, rows, batch.shape[-1])
        parts = torch.unflatten(parts, 2, (self.heads, batch.shape[-1] // self.heads))
        return parts.permute(1, 2, 0, 3).flatten(1)

    def unfold(self, matrix: Tensor) -> Tensor:
        """To [rows, items, width]."""
        parts = torch.unflatten(matrix, 1, (self.heads, self.items, self.width // self.heads))
        return parts.transpose(1, 2).flatten(2)


def _in_front(value: Any, dimension: int | None) -> Any:
    return value if dimension is None else value.movedim(dimension, 0)


def _fold_call(
    call: Call, items: int, is_weight_batched: bool, splits_weights: bool
) -> tuple[Call, Folding]:
    """With `splits_weights`, each item has heads of its own."""
    weight: Any = call.weight
    width = call.input.shape[-1]
    heads = 1 if weight is None or weight.ndim - is_weight_batched == 1 else weight.shape[-1]
    folding = Folding(items, 1 if splits_weights else heads, width)
    if splits_weights:
        weight = folding.fold(weight if weight.ndim - is_weight_batched == 2 else weight[..., None])
    relation = None if call.relation is None else folding.fold(call.relation)
    if call.mul == "rotate":
        call = call._replace(rotation_width=call.rotation_width or width // heads)
    return call.of([weight, relation, folding.fold(call.input)]), folding


def _item_by_item(
    op: Any, items: int, arguments: Sequence[Any], dimensions: Sequence[Any]
) -> list[Any]:
    def select(value: Any, dimension: Any, item: int) -> Any:
        if isinstance(value, list):
            inner = dimension or [None] * len(value)
            return [select(*pair, item) for pair in zip(value, inner, strict=True)]
        return value if dimension is None else value.select(dimension, item)

    return [op(*select(list(arguments), dimensions, item)) for item in range(items)]


def _on_several_graphs(
    op: Any, items: int, arguments: Sequence[Any], dimensions: Sequence[Any]
) -> Any:
    results = _item_by_item(op, items, arguments, dimensions)
    return tree_map(lambda *each: torch.stack(each), *results), 0


def plan_rule(op: Any, info: Any, dimensions: Sequence[Any], *arguments: Any) -> Any:
    handles = _item_by_item(op, info.batch_size, arguments, dimensions)
    return handle_of([graph_of(each) for each in handles])[:, None], 0


def edges_rule(op: Any, info: Any, dimensions: Sequence[Any], *arguments: Any) -> Any:
    return _on_several_graphs(op, info.batch_size, arguments, dimensions)


def _batches_in_front(arguments: Sequence[Any], dimensions: Sequence[Any]) -> list[Any]:
    return [
        _batches_in_front(value, dimension or [None] * len(value))
        if isinstance(value, list)
        else _in_front(value, dimension)
        for value, dimension in zip(arguments, dimensions, strict=True)
    ]


def forward_rule(
    op: Any, is_pna: bool, info: Any, dimensions: Sequence[Any], *arguments: Any
) -> Any:
    if dimensions[0] is not None:
        return _on_several_graphs(op, info.batch_size, arguments, dimensions)
    call = parse_forward(is_pna, _batches_in_front(arguments, dimensions))
    is_weight_batched = dimensions[1] is not None
    folded, folding = _fold_call(call, info.batch_size, is_weight_batched, is_weight_batched)
    outputs = tuple(folding.unfold(each) for each in folded.forward())
    return outputs if is_pna else outputs[0], 1


def backward_rule(
    op: Any, is_pna: bool, info: Any, dimensions: Sequence[Any], *arguments: Any
) -> Any:
    if dimensions[0] is not None:
        return _on_several_graphs(op, info.batch_size, arguments, dimensions)
    call, extremes, incoming, wanted = parse_backward(
        is_pna, _batches_in_front(arguments, dimensions)
    )
    is_weight_batched = dimensions[1] is not None
    folded, folding = _fold_call(
        call, info.batch_size, is_weight_batched, is_weight_batched or wanted[0]
    )
    of_weight, *others = folded.backward(
        [folding.fold(each) for each in extremes], [folding.fold(each) for each in incoming], wanted
    )
    if of_weight is not None and call.weight is not None:
        of_weight = torch.unflatten(
            of_weight, 1, (folding.items, *call.weight.shape[1 + is_weight_batched :])
        )
    gradients = [of_weight, *(None if each is None else folding.unfold(each) for each in others)]
    return call.as_result(gradients), tuple(1 if want else None for want in wanted)
