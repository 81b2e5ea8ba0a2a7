"""The arguments of the four message-passing operators in one form, for their shared rules."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

# One entry each for edge_weight, relation and input.
Triple = Sequence[Tensor | None]

_ops: Any = torch.ops.allfold


class Call(NamedTuple):
    plan: Tensor
    weight: Tensor | None
    relation: Tensor | None
    input: Tensor
    rows: int
    mul: str
    rotation_width: int
    sum: str  # Or "pna".
    convention: str = "ultra"
    edges: Tensor | None = None

    @property
    def operands(self) -> Triple:
        return self.weight, self.relation, self.input

    @property
    def heads(self) -> int:
        return 1 if self.weight is None or self.weight.ndim == 1 else self.weight.shape[1]

    @property
    def is_sum(self) -> bool:
        return self.sum in ("add", "mean")

    def of(self, operands: Sequence[Any]) -> "Call":
        return Call._make((self.plan, *operands, *self[4:]))

    def extremes_among(self, outputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return () if self.is_sum else outputs[2:] if self.sum == "pna" else outputs

    def forward(self) -> Sequence[Tensor]:
        if self.sum == "pna":
            return tuple(_ops.pna.default(*self[:7], *self[8:]))
        return (_ops.rspmm.default(*self),)

    def backward(
        self, extremes: Sequence[Tensor], incoming: Sequence[Tensor], wanted: Sequence[bool]
    ) -> Triple:
        if self.sum == "pna":
            gradients = _ops.pna_backward.default(*self[:7], *extremes, incoming, wanted, *self[8:])
        else:
            out = extremes[0] if extremes else None
            gradients = _ops.rspmm_backward.default(*self[:8], out, incoming[0], wanted, *self[8:])
        return [each if want else None for each, want in zip(gradients, wanted, strict=True)]

    def as_result(self, gradients: Triple) -> tuple[Tensor, ...]:
        """An operator gives an empty tensor for a gradient that is not wanted."""
        return tuple(self.input.new_empty(0) if each is None else each for each in gradients)


class Backward(NamedTuple):
    call: Call
    extremes: Sequence[Tensor]
    incoming: Sequence[Tensor]
    wanted: Sequence[bool]


def parse_forward(is_pna: bool, arguments: Sequence[Any]) -> Call:
    sum, rest = ("pna", arguments[7:]) if is_pna else (arguments[7].lower(), arguments[8:])
    fields: list[Any] = [*arguments[:5], arguments[5].lower(), arguments[6], sum, *rest]
    return Call(*fields)


def parse_backward(is_pna: bool, arguments: Sequence[Any]) -> Backward:
    call = parse_forward(is_pna, [*arguments[: 7 if is_pna else 8], *arguments[11:]])
    if is_pna:
        return Backward(call, arguments[7:9], arguments[9], arguments[10])
    return Backward(call, () if call.is_sum else arguments[8:9], arguments[9:10], arguments[10])
