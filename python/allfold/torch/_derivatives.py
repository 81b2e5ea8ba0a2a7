"""The operators' kernels for autograd. The dispatcher comes here once for each nested transform.

A sum is linear in each of its factors, so its derivatives of every order are again sums over the
edges. The other aggregates have a kernel for one backward pass, and `_per_edge` for the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.function import Function, _SingleLevelFunction

from allfold.torch import _per_edge
from allfold.torch._calls import Backward, Call, Triple, parse_backward, parse_forward

_C: Any = torch._C
forward_ad: Any = torch.autograd.forward_ad


def _varied(call: Call, directions: Triple) -> Iterator[tuple[tuple[int, ...], Call]]:
    """For each factor that has a direction: its operands, and the call with that in their place."""
    for factor in ((0,), (1, 2)) if call.mul == "add" else ((0,), (1,), (2,)):
        if any(directions[each] is not None for each in factor):
            operands: list[Any] = list(call.operands)
            for each in factor:
                direction = directions[each]
                operands[each] = (
                    torch.zeros_like(operands[each]) if direction is None else direction
                )
            yield factor, call.of(operands)


def _total(terms: Sequence[Tensor | None]) -> Tensor | None:
    given = [each for each in terms if each is not None]
    return sum(given[1:], given[0]) if given else None


def _change_of_sum(call: Call, directions: Triple) -> Tensor | None:
    return _total([varied.forward()[0] for _, varied in _varied(call, directions)])


def _change_of_gradients(
    call: Call, incoming: Tensor, directions: Triple, wanted: Sequence[bool]
) -> Triple:
    terms = []
    for factor, varied in _varied(call, directions):
        others = [want and place not in factor for place, want in enumerate(wanted)]
        if any(others):
            terms.append(varied.backward((), [incoming], others))
    return [_total([term[place] for term in terms]) for place in range(3)]


class _Recorded(_SingleLevelFunction):
    """A node for one level of torch.func, or for plain autograd.

    Its inputs are primals, as a Function's own rule for tangents does not nest. It saves the
    tensors with their tangents, for forward over reverse.
    """

    _compiled_autograd_key = staticmethod(Function._compiled_autograd_key)

    @classmethod
    def record(cls, run: Callable[[], Any], *arguments: Any) -> Any:
        apply = cls.apply  # type: ignore[attr-defined]
        if not _C._are_functorch_transforms_active():
            return apply(run, *arguments)
        had_tangents = forward_ad._is_fwd_grad_enabled()

        def run_for_outer_levels() -> Any:
            with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(had_tangents):
                return run()

        with enable_single_level_autograd_function():
            return apply(run_for_outer_levels, *arguments)


class _Forward(_Recorded):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], call: Call, *_primals: Tensor | None) -> Any:
        out = run()
        # Hooks may swap a saved tensor for a copy, which would not keep the plan alive.
        ctx.call = call.of([None] * 3)
        ctx.save_for_backward(
            *call.operands, *call.extremes_among(out if call.sum == "pna" else [out])
        )
        return out

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> Any:
        saved = ctx.saved_tensors
        return (
            None,
            None,
            *ctx.call.of(saved[:3]).backward(saved[3:], incoming, ctx.needs_input_grad[2:]),
        )


class _BackwardOfSum(_Recorded):
    @staticmethod
    def forward(
        ctx: Any, run: Callable[[], Any], backward: Backward, *_primals: Tensor | None
    ) -> Any:
        call, _, incoming, wanted = backward
        ctx.call, ctx.wanted = call.of([None] * 3), wanted
        ctx.save_for_backward(*call.operands, *incoming)
        ctx.set_materialize_grads(False)
        return run()

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> Any:
        *operands, incoming = ctx.saved_tensors
        call = ctx.call.of(operands)
        directions = [each if want else None for each, want in zip(given, ctx.wanted, strict=True)]
        # Second derivatives are symmetric, so the rule for tangents serves here too.
        of_operands = _change_of_gradients(call, incoming, directions, ctx.needs_input_grad[2:5])
        of_incoming = _change_of_sum(call, directions) if ctx.needs_input_grad[5] else None
        return None, None, *of_operands, of_incoming


def _split_duals(tensors: Sequence[Tensor | None]) -> tuple[Sequence[Any], Sequence[Any]]:
    """The primals, and the tangents if there are any."""
    if forward_ad._current_level < 0:
        return tensors, ()
    pairs = [(None, None) if each is None else forward_ad.unpack_dual(each) for each in tensors]
    primals, tangents = zip(*pairs, strict=True)
    return (primals, tangents) if any(each is not None for each in tangents) else (tensors, ())


def _join_duals(primals: Sequence[Tensor | None], tangents: Sequence[Tensor | None]) -> list[Any]:
    return [
        primal if tangent is None else forward_ad.make_dual(primal, tangent)
        for primal, tangent in zip(primals, tangents, strict=True)
    ]


def _below_autograd(op: Any, keyset: Any, arguments: Sequence[Any]) -> Callable[[], Any]:
    def run() -> Any:
        with _C._AutoDispatchBelowAutograd():
            return op.redispatch(keyset & _C._after_autograd_keyset, *arguments)

    return run


def _needs_node(tensors: Sequence[Tensor | None]) -> bool:
    return torch.is_grad_enabled() and _C._any_requires_grad(*tensors)


def forward_rule(op: Any, is_pna: bool, keyset: Any, *arguments: Any) -> Any:
    primals, directions = _split_duals(arguments[1:4])
    run = _below_autograd(op, keyset, (arguments[0], *primals, *arguments[4:]))
    if not directions and not _needs_node(primals):
        return run()
    call = parse_forward(is_pna, arguments)
    out = _Forward.record(run, call, *primals) if _needs_node(primals) else run()
    if not directions:
        return out
    outputs = out if is_pna else [out]
    if call.is_sum:
        tangents = [_change_of_sum(call.of(primals), directions)]
    else:
        stand_ins = _per_edge.stand_ins(call, outputs)
        tangents = [forward_ad.unpack_dual(each).tangent for each in stand_ins]
    joined = _join_duals(outputs, tangents)
    return tuple(joined) if is_pna else joined[0]


def backward_rule(op: Any, is_pna: bool, keyset: Any, *arguments: Any) -> Any:
    incoming = arguments[9] if is_pna else arguments[9:10]
    primals, directions = _split_duals((*arguments[1:4], *incoming))
    if not directions and not _needs_node(primals):
        return _below_autograd(op, keyset, arguments)()
    call, _, _, wanted = backward = parse_backward(is_pna, arguments)
    if not call.is_sum:
        return call.as_result(_per_edge.gradients(backward))
    plain = arguments[0], *primals[:3], *arguments[4:9], primals[3], *arguments[10:]
    run = _below_autograd(op, keyset, plain)
    gradients = _BackwardOfSum.record(run, backward, *primals) if _needs_node(primals) else run()
    if not directions:
        return gradients
    call = call.of(primals[:3])
    tangents = _change_of_gradients(call, primals[3], directions[:3], wanted)
    if directions[3] is not None:
        more = call.backward((), directions[3:], wanted)
        tangents = [_total(pair) for pair in zip(tangents, more, strict=True)]
    return tuple(_join_duals(gradients, tangents))
