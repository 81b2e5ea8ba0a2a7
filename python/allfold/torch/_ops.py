"""Registers torch.ops.allfold, with its rules for autograd, autocast and tracing."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._library.autograd import Info, make_autograd_impl
from torch.autograd import forward_ad

from allfold import _core
from allfold.torch import _kernels

_SHARED = (
    "Tensor plan, Tensor? edge_weight, Tensor relation, Tensor input, SymInt num_rows, str mul, "
    "SymInt rotation_width"
)
_GRADIENTS = "bool[] wanted) -> (Tensor, Tensor, Tensor)"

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
    "(Tensor edge_index, Tensor edge_type, SymInt num_rows, SymInt num_nodes, "
    "SymInt num_relations, bool cached) -> Tensor",
)
confirm_plan = _define(
    _kernels.confirm_plan, "(Tensor plan, Tensor edge_index, Tensor edge_type) -> Tensor"
)
rspmm = _define(_kernels.rspmm, f"({_SHARED}, str sum) -> Tensor")
rspmm_backward = _define(
    _kernels.rspmm_backward, f"({_SHARED}, str sum, Tensor? out, Tensor out_gradient, {_GRADIENTS}"
)
pna = _define(_kernels.pna, f"({_SHARED}) -> (Tensor, Tensor, Tensor, Tensor)")
pna_backward = _define(
    _kernels.pna_backward,
    f"({_SHARED}, Tensor max, Tensor min, Tensor[] out_gradients, {_GRADIENTS}",
)


def _save(ctx: Any, inputs: tuple[Any, ...], *outputs: Tensor | None) -> None:
    # Hooks may swap a saved tensor for a copy, which would not keep the plan alive.
    ctx.plan = inputs[0]
    ctx.settings = inputs[4:]
    ctx.save_for_backward(*inputs[1:4], *outputs)


def _save_rspmm(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save(ctx, inputs, output if inputs[-1].lower() in ("min", "max") else None)


def _save_pna(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    _save(ctx, inputs, *output[2:])


def _differentiate(op: Any, ctx: Any, incoming: object) -> tuple[Tensor | None, ...]:
    saved = ctx.saved_tensors
    wanted = ctx.needs_input_grad[1:4]
    gradients = op(ctx.plan, *saved[:3], *ctx.settings, *saved[3:], incoming, wanted)
    given = [each if want else None for each, want in zip(gradients, wanted, strict=True)]
    return None, *given, *[None] * len(ctx.settings)


def _refuse_second_derivative(ctx: Any, *gradients: Tensor) -> None:
    raise NotImplementedError("rspmm: double backward is not supported")


def _refuse_tangents(arguments: Sequence[Any]) -> None:
    unpack: Any = forward_ad.unpack_dual
    for each in arguments:
        if isinstance(each, list):
            _refuse_tangents(each)
        elif isinstance(each, Tensor) and unpack(each).tangent is not None:
            raise NotImplementedError("rspmm: forward-mode differentiation is not supported")


def _register_autograd(op: Any, backward: Any, save: Any) -> None:
    """As `torch.library.register_autograd`, which would drop a tangent and so report 0.

    Only this kernel sees all tangents: the dispatcher comes here once for each nested transform.
    """
    reverse_mode = make_autograd_impl(op, Info(backward, save))

    def kernel(keyset: Any, *arguments: Any) -> Any:
        if forward_ad._current_level >= 0:
            _refuse_tangents(arguments)
        return reverse_mode(keyset, *arguments)

    _library.impl(op, _uncompiled(kernel), "Autograd", with_keyset=True)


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


def _add_rules(op: Any, save: Any, backward: Any, backward_op: Any) -> None:
    _register_autograd(op, backward, save)
    _register_autograd(backward_op, _refuse_second_derivative, None)
    for device_type in "cpu", "cuda":
        _library.impl(
            op, functools.partial(_promote, op, device_type), f"Autocast{device_type.upper()}"
        )


_add_rules(
    rspmm, _save_rspmm, lambda ctx, out: _differentiate(rspmm_backward, ctx, out), rspmm_backward
)
_add_rules(pna, _save_pna, lambda ctx, *out: _differentiate(pna_backward, ctx, out), pna_backward)
