"""Registers torch.ops.allfold, with its rules for autograd, vmap, autocast and tracing."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from allfold import _core
from allfold.torch import _batching, _derivatives, _kernels

_SHARED = (
    "Tensor plan, Tensor? edge_weight, Tensor? relation, Tensor input, SymInt num_rows, str mul, "
    "SymInt rotation_width"
)
# From `edges`, a plan that has been freed is made again.
_LAST = 'str convention="ultra", Tensor? edges=None'
_GRADIENTS = f"bool[] wanted, {_LAST}) -> (Tensor, Tensor, Tensor)"

_library: Any = torch.library.Library("allfold", "FRAGMENT")  # type: ignore[no-untyped-call]


def _uncompiled(kernel: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    """Where torch.compile gives a caller up, it would go on to trace the kernels themselves."""
    return functools.partial(_core.uncompiled, kernel, *first)


def _define(kernel: Callable[..., Any], signature: str) -> Any:
    name = kernel.__name__
    # A CUDA graph would replay the plan that it captured, whichever is passed later.
    tags = [getattr(torch.Tag, tag, None) for tag in ("pt2_compliant_tag", "cudagraph_unsafe")]
    _library.define(name + signature, tags=[tag for tag in tags if tag is not None])
    _library.impl(name, _uncompiled(kernel, True), "CompositeExplicitAutograd")
    op = getattr(torch.ops.allfold, name).default
    torch.library.register_fake(op, functools.partial(kernel, False), lib=_library)
    return op


plan = _define(
    _kernels.plan,
    "(Tensor edge_index, Tensor? edge_type, SymInt num_rows, SymInt num_nodes, "
    "SymInt num_relations, bool cached, bool source_first=False) -> Tensor",
)
confirm_plan = _define(
    _kernels.confirm_plan,
    "(Tensor plan, Tensor edge_index, Tensor? edge_type, bool source_first=False) -> Tensor",
)
subgraph = _define(_kernels.subgraph, "(Tensor plan, Tensor mask) -> Tensor")
edges = _define(
    _kernels.edges, "(Tensor plan, Device device, SymInt? count, bool for_hooks) -> Tensor"
)
rspmm = _define(_kernels.rspmm, f"({_SHARED}, str sum, {_LAST}) -> Tensor")
rspmm_backward = _define(
    _kernels.rspmm_backward, f"({_SHARED}, str sum, Tensor? out, Tensor out_gradient, {_GRADIENTS}"
)
pna = _define(_kernels.pna, f"({_SHARED}, {_LAST}) -> (Tensor, Tensor, Tensor, Tensor)")
pna_backward = _define(
    _kernels.pna_backward,
    f"({_SHARED}, Tensor max, Tensor min, Tensor[] out_gradients, {_GRADIENTS}",
)


def _promote(op: Any, device_type: str, *arguments: Any) -> Any:
    """Under autocast, the operands meet in the widest of their types, as in `scatter_add`."""
    operands = arguments[1:4]
    types = [each.dtype for each in operands if each is not None and each.is_floating_point()]
    widest = functools.reduce(torch.promote_types, types) if types else None
    promoted = [
        each.to(widest) if each is not None and each.is_floating_point() else each
        for each in operands
    ]
    with torch.autocast(device_type, enabled=False):
        return op(arguments[0], *promoted, *arguments[4:])


def _add_vmap_rule(op: Any, rule: Callable[..., Any], *first: Any) -> None:
    torch.library.register_vmap(op, functools.partial(rule, op, *first), lib=_library)


def _add_rules(op: Any, backward_op: Any) -> None:
    is_pna = op is pna
    for each, rule in (op, _derivatives.forward_rule), (backward_op, _derivatives.backward_rule):
        _library.impl(each, _uncompiled(rule, each, is_pna), "Autograd", with_keyset=True)
    _add_vmap_rule(op, _batching.forward_rule, is_pna)
    _add_vmap_rule(backward_op, _batching.backward_rule, is_pna)
    for device_type in "cpu", "cuda":
        _library.impl(
            op, functools.partial(_promote, op, device_type), f"Autocast{device_type.upper()}"
        )


_add_rules(rspmm, rspmm_backward)
_add_rules(pna, pna_backward)
_add_vmap_rule(plan, _batching.plan_rule)
_add_vmap_rule(edges, _batching.edges_rule)
