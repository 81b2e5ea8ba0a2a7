"""The message passing of ULTRA's GeneralizedRelationalConv, on the kernels alone.

ULTRA has two paths, and checkpoints depend on how they differ. The one with its kernel sends to
`edge_index[0]`, counts degrees at `edge_index[1]`, and gives each tie the whole gradient. The one
for RotatE and for weights with a gradient sends to `edge_index[1]`, and squares whole messages.

Results lie node by node in memory, as the kernels want their input, so no layer transposes.
"""

import functools
from typing import Any, cast

import torch
from torch import Tensor

from allfold.torch._calls import Call
from allfold.torch._functions import edges_for_hooks, find_plan
from allfold.torch._memory import allocate

_BLOCK_ROWS = 2048
_MULS = {"distmult": "mul", "transe": "add", "rotate": "rotate"}
_SUMS = {"sum": "add", "mean": "add", "max": "max", "pna": "pna"}
_STEPS = "message", "aggregate", "message_and_aggregate", "update"
_HOOKS = [
    f"_{step}_forward_{kind}"
    for step in ("propagate", *_STEPS[:3])
    for kind in ("hooks", "pre_hooks")
]


def patch_layer(layer_class: Any) -> None:
    original = layer_class.propagate
    if hasattr(original, "__wrapped__"):
        return

    @functools.wraps(original)
    def propagate(self: Any, edge_index: Tensor, size: Any = None, **given: Any) -> Any:
        is_stock = (
            self.message_func in _MULS
            and self.aggregate_func in _SUMS
            and given["input"].ndim == 3
            and all(getattr(type(self), step) is getattr(layer_class, step) for step in _STEPS)
            and not any(getattr(self, hooks, None) for hooks in _HOOKS)
            and not getattr(self, "explain", False)
        )
        if not is_stock:
            return original(self, edge_index, size, **given)
        input = given["input"].transpose(0, 1).contiguous()
        return _update(self, input, _gather(self, edge_index, input, given)).transpose(0, 1)

    layer_class.propagate = propagate


def _gather(layer: Any, edge_index: Tensor, input: Tensor, given: dict[str, Tensor]) -> Tensor:
    nodes, items, width = input.shape
    weight, boundary = given["edge_weight"], given["boundary"].transpose(0, 1)
    relation = given["relation"].expand(items, -1, -1).transpose(0, 1).flatten(1)
    mul = _MULS[layer.message_func]
    scatters = weight.requires_grad or mul == "rotate"
    plan = find_plan(
        edge_index, given["edge_type"], (nodes, nodes, len(relation)), input, None, scatters
    )
    call = Call(
        plan,
        weight,
        relation,
        input.flatten(1),
        nodes,
        mul,
        width if mul == "rotate" else 0,
        _SUMS[layer.aggregate_func],
        "scatter" if scatters else "ultra",
        edges_for_hooks(plan, edge_index, input, None),
    )
    parts = [each.view(input.shape) for each in call.forward()]
    if layer.aggregate_func == "max":
        return torch.max(parts[0], boundary)
    total = parts[0] + boundary if torch.is_grad_enabled() else parts[0].add_(boundary)
    if layer.aggregate_func == "sum":
        return total
    ones = torch.ones(edge_index.shape[1], device=input.device)
    degree = ones.new_ones(nodes).index_add_(0, edge_index[1], ones).view(nodes, 1, 1)
    mean = total / degree
    if layer.aggregate_func == "mean":
        return mean
    _, squares, largest, least = parts
    if scatters and mul == "add":
        squares = squares + 2 * call._replace(mul="mul", sum="add").forward()[0].view(input.shape)
    spread = ((squares + boundary**2) / degree - mean**2).clamp(min=layer.eps).sqrt()
    features = torch.stack(
        [mean, torch.max(largest, boundary), torch.min(least, boundary), spread], -1
    )
    scale = degree.log() / degree.log().mean()
    scales = torch.stack([torch.ones_like(scale), scale, 1 / scale.clamp(min=1e-2)], -1)
    return (features.flatten(2).unsqueeze(-1) * scales).flatten(2)


def _update(layer: Any, input: Tensor, update: Tensor) -> Tensor:
    """In inference on the CPU, nodes go in blocks that stay in the cache, with no `cat`."""
    linear = layer.linear
    is_plain = (
        not (
            torch.is_grad_enabled()
            or torch.compiler.is_compiling()
            or torch.is_autocast_enabled("cpu")
        )
        and input.is_cpu
        and type(linear) is torch.nn.Linear
        and layer.activation is torch.nn.functional.relu
        and not any(each._forward_hooks or each._forward_pre_hooks for each in layer.children())
    )
    if not is_plain:
        return cast(Tensor, layer.update(update, input))
    out = allocate(input, *input.shape[:2], linear.out_features)
    for_input, for_update = linear.weight.t().split([input.shape[2], update.shape[2]])
    blocks = (each.flatten(0, 1).split(_BLOCK_ROWS) for each in (input, update, out))
    for own, gathered, result in zip(*blocks, strict=True):
        block = torch.addmm(linear.bias, own, for_input).addmm_(gathered, for_update)
        torch.clamp(layer.layer_norm(block) if layer.layer_norm else block, min=0, out=result)
    return out
