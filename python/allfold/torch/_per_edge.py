"""Extremes and squares beyond one backward pass, in PyTorch's own operators, which it can
differentiate in any mode and to any order. Unlike the kernels, these hold a row for each edge."""

from collections.abc import Sequence

import torch
from torch import Tensor

from allfold.torch._calls import Backward, Call, Triple
from allfold.torch._checks import CONVENTIONS


class _Messages:
    """Its tensors have the shape [edges, heads, width of a head]."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.conventions = CONVENTIONS[call.convention]
        self.dtype = torch.promote_types(call.input.dtype, torch.float32)
        edges = torch.ops.allfold.edges(call.plan, call.input.device, None, False)
        self.row, self.column, self.type = edges.unbind()
        self.x = self.gather(call.input, self.column)
        one = self.x.new_ones(())
        self.r = one if call.relation is None else self.gather(call.relation, self.type)
        self.w = one
        if call.weight is not None:
            self.w = call.weight.to(self.dtype).reshape(len(self.row), call.heads, 1)
        self.product = self.r + self.x if call.mul == "add" else self.times(self.x, self.r)
        self.message = self.w * self.product

    def gather(self, matrix: Tensor, index: Tensor) -> Tensor:
        heads = self.call.heads
        rows = matrix.to(self.dtype).index_select(0, index)
        return rows.reshape(len(index), heads, matrix.shape[1] // heads)

    def scatter(self, values: Tensor, index: Tensor, rows: int) -> Tensor:
        values = values.flatten(1)
        return values.new_zeros(rows, values.shape[1]).index_add(0, index, values)

    def times(self, left: Tensor, right: Tensor, conjugates: bool = False) -> Tensor:
        if self.call.mul != "rotate":
            return left * right
        length = self.call.rotation_width or left.shape[2]
        shape = *left.shape[:2], left.shape[2] // max(length, 1), 2, length // 2
        (a, b), (c, d) = left.reshape(shape).unbind(3), right.reshape(shape).unbind(3)
        d = -d if conjugates else d
        return torch.stack([a * c - b * d, a * d + b * c], 3).reshape(left.shape)

    def if_extreme(self, values: Tensor, extreme: Tensor) -> Tensor:
        rounded = self.message.detach().to(extreme.dtype)
        wins = rounded == self.gather(extreme.detach(), self.row)
        if self.conventions.shares_ties:
            ties = self.scatter(wins.to(self.dtype), self.row, self.call.rows).clamp(min=1)
            values = values / self.gather(ties, self.row)
        return values.where(wins, 0)

    def squares(self) -> Tensor:
        if self.conventions.squares_messages:
            return self.message**2
        return self.w * (self.r**2 + self.x**2 if self.call.mul == "add" else self.product**2)


def stand_ins(call: Call, outputs: Sequence[Tensor]) -> list[Tensor]:
    """Tensors with the derivatives of a call's outputs, though not with their values."""
    edges = _Messages(call)
    parts = [edges.if_extreme(edges.message, each) for each in call.extremes_among(outputs)]
    if call.sum == "pna":
        parts = [edges.message, edges.squares(), *parts]
    return [edges.scatter(each, edges.row, call.rows).to(call.input.dtype) for each in parts]


def gradients(backward: Backward) -> Triple:
    call, extremes, incoming, wanted = backward
    edges = _Messages(call)
    w, r, x, product = edges.w, edges.r, edges.x, edges.product
    arriving = [edges.gather(each, edges.row) for each in incoming]
    zero = product.new_zeros(())
    of_message = arriving[0] if call.sum == "pna" else zero
    for gradient, extreme in zip(arriving[-len(extremes) :], extremes, strict=True):
        of_message = of_message + edges.if_extreme(gradient, extreme)

    def by_square(term: Tensor) -> Tensor:
        """Unused squares must not turn an infinite term into NaN."""
        return arriving[1] * term.where((arriving[1] != 0) | term.isfinite(), 0)

    of_w = of_r = of_x = of_product = zero
    if call.sum == "pna" and edges.conventions.squares_messages:
        of_message = of_message + 2 * by_square(edges.message)
    elif call.sum == "pna" and call.mul == "add":
        of_w, of_r, of_x = by_square(r**2 + x**2), 2 * w * by_square(r), 2 * w * by_square(x)
    elif call.sum == "pna":
        of_w, of_product = by_square(product**2), 2 * w * by_square(product)
    of_product = of_product + w * of_message

    def of_factor(own: Tensor, other: Tensor, index: Tensor, matrix: Tensor) -> Tensor:
        sent = of_product if call.mul == "add" else edges.times(of_product, other, conjugates=True)
        return edges.scatter(own + sent, index, len(matrix)).to(matrix.dtype)

    weight, relation = call.weight if wanted[0] else None, call.relation if wanted[1] else None
    return (
        None
        if weight is None
        else (of_w + of_message * product).sum(2).reshape(weight.shape).to(weight.dtype),
        None if relation is None else of_factor(of_r, x, edges.type, relation),
        of_factor(of_x, r, edges.column, call.input) if wanted[2] else None,
    )
