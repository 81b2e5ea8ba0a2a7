"""The operators' kernels. Each takes `run`, and without it only checks and allocates, for tracing.

`wanted` says which of the gradients of edge_weight, relation and input to compute. The others
come back empty.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from allfold import _core
from allfold.torch._cache import plan_cache
from allfold.torch._checks import (
    MULS,
    SUMS,
    check_choice,
    check_count,
    check_edges,
    check_messages,
    check_output,
)
from allfold.torch._graph import Graph, graph_of
from allfold.torch._memory import allocate
from allfold.torch._tensors import export, launch


class _Call:
    """The arguments that all operators on a plan begin with, checked."""

    __slots__ = ("input", "messages", "operands", "plan", "rows", "run")

    def __init__(
        self,
        run: bool,
        handle: Tensor,
        weight: Tensor | None,
        relation: Tensor,
        input: Tensor,
        rows: int,
        mul: str,
        rotation_width: int,
    ) -> None:
        mul = check_choice("mul", mul, MULS)
        check_count("num_rows", rows)
        check_messages(weight, relation, input, mul, rotation_width)
        self.run, self.rows, self.input = run, rows, input
        self.operands = weight, relation, input
        if run:
            graph = graph_of(handle)
            graph.check_fit(rows, weight, relation, input)
            self.plan = graph.plan
            self.messages = (
                export(weight),
                export(relation),
                export(input),
                MULS[mul],
                rotation_width,
            )

    def output(self) -> Tensor:
        return self._allocate(self.rows, self.input.shape[1])

    def gradients(self, wanted: Sequence[bool]) -> tuple[Tensor, ...]:
        if len(wanted) != 3:
            raise ValueError(f"rspmm: wanted has {len(wanted)} entries, but must have 3")
        if wanted[0] and self.operands[0] is None:
            raise ValueError("rspmm: the gradient of edge_weight is wanted, but it is None")
        return tuple(
            self._allocate(*operand.shape) if want and operand is not None else self._allocate(0)
            for operand, want in zip(self.operands, wanted, strict=True)
        )

    def _allocate(self, *shape: int) -> Tensor:
        return allocate(self.input, *shape) if self.run else self.input.new_empty(shape)


def _export_wanted(gradients: Sequence[Tensor], wanted: Sequence[bool]) -> list[object]:
    return [export(each) if want else None for each, want in zip(gradients, wanted, strict=True)]


def plan(
    run: bool,
    edge_index: Tensor,
    edge_type: Tensor,
    rows: int,
    nodes: int,
    relations: int,
    cached: bool,
) -> Tensor:
    check_edges(edge_index, edge_type)
    check_count("num_nodes", nodes)
    check_count("num_rows", rows)
    check_count("num_relations", relations)
    if not run:
        return _traced_handle()
    make = plan_cache._find if cached else Graph
    return make(edge_index, edge_type, (rows, nodes, relations)).handle()


def confirm_plan(run: bool, handle: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
    """Gives a new handle, since compiled code would drop a check whose result nothing uses."""
    check_edges(edge_index, edge_type)
    if not run:
        return _traced_handle()
    graph = graph_of(handle)
    graph.check_same_edges(edge_index, edge_type)
    return graph.handle()


def _traced_handle() -> Tensor:
    return torch.zeros(1, dtype=torch.int64, device="cpu")


def rspmm(run: bool, *arguments: Any) -> Tensor:
    *shared, sum = arguments
    call = _Call(run, *shared)
    sum = check_choice("sum", sum, SUMS)
    out = call.output()
    if run:
        _core.rspmm(call.plan, call.messages, SUMS[sum], export(out), launch(out.device))
    return out


def rspmm_backward(run: bool, *arguments: Any) -> tuple[Tensor, ...]:
    *shared, sum, out, out_gradient, wanted = arguments
    call = _Call(run, *shared)
    sum = check_choice("sum", sum, SUMS)
    check_output("out_gradient", out_gradient, call.rows, call.input)
    if sum not in ("min", "max"):
        out = None
    elif out is None:
        raise ValueError(f"rspmm: out is None, but the gradient of {sum} needs it")
    else:
        check_output("out", out, call.rows, call.input)
    gradients = call.gradients(wanted)
    if run:
        _core.rspmm_backward(
            call.plan,
            call.messages,
            SUMS[sum],
            (export(out), export(out_gradient)),
            _export_wanted(gradients, wanted),
            launch(out_gradient.device),
        )
    return gradients


def pna(run: bool, *arguments: Any) -> tuple[Tensor, ...]:
    call = _Call(run, *arguments)
    out = tuple(call.output() for _ in range(4))
    if run:
        _core.pna(call.plan, call.messages, [export(each) for each in out], launch(out[0].device))
    return out


def pna_backward(run: bool, *arguments: Any) -> tuple[Tensor, ...]:
    *shared, max, min, out_gradients, wanted = arguments
    call = _Call(run, *shared)
    if len(out_gradients) != 4:
        raise ValueError(f"rspmm: out_gradients has {len(out_gradients)} entries, but must have 4")
    check_output("max", max, call.rows, call.input)
    check_output("min", min, call.rows, call.input)
    for position, each in enumerate(out_gradients):
        check_output(f"out_gradients[{position}]", each, call.rows, call.input)
    gradients = call.gradients(wanted)
    if run:
        _core.pna_backward(
            call.plan,
            call.messages,
            [None, None, export(max), export(min)],
            [export(each) for each in out_gradients],
            _export_wanted(gradients, wanted),
            launch(max.device),
        )
    return gradients
