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
from allfold.torch._calls import Call, parse_backward, parse_forward
from allfold.torch._checks import (
    CONVENTIONS,
    MULS,
    SUMS,
    check_choice,
    check_count,
    check_dense,
    check_edges,
    check_messages,
    check_output,
)
from allfold.torch._graph import Edges, graph_of, handle_of, living_graph, plan_graph
from allfold.torch._memory import allocate
from allfold.torch._tensors import export, launch


class _CheckedCall:
    __slots__ = ("input", "messages", "operands", "plan", "rows", "run")

    def __init__(self, run: bool, call: Call) -> None:
        handle, weight, relation, input, rows, mul, rotation_width, _, convention, edges = call
        mul = check_choice("mul", mul, MULS)
        check_count("num_rows", rows)
        check_messages(weight, relation, input, mul, rotation_width)
        self.run, self.rows, self.input = run, rows, input
        self.operands = weight, relation, input
        if run:
            graph = living_graph(handle)
            if graph is None and edges is not None:
                shape = rows, input.shape[0], 0 if relation is None else relation.shape[0]
                graph = plan_cache._find(
                    Edges(edges[:2], None if relation is None else edges[2], False), shape
                )
            graph = graph or graph_of(handle)
            graph.check_fit(rows, weight, relation, input)
            self.plan = graph.plan
            self.messages = (
                export(weight),
                export(relation),
                export(input),
                MULS[mul],
                rotation_width,
                CONVENTIONS[check_choice("convention", convention, CONVENTIONS)],
            )

    def output(self) -> Tensor:
        return self._allocate(self.rows, self.input.shape[1])

    def gradients(self, wanted: Sequence[bool]) -> tuple[Tensor, ...]:
        if len(wanted) != 3:
            raise ValueError(f"rspmm: wanted has {len(wanted)} entries, but must have 3")
        for place, name in enumerate(("edge_weight", "relation")):
            if wanted[place] and self.operands[place] is None:
                raise ValueError(f"rspmm: the gradient of {name} is wanted, but it is None")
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
    edge_type: Tensor | None,
    rows: int,
    nodes: int,
    relations: int,
    cached: bool,
    source_first: bool = False,
) -> Tensor:
    check_edges(edge_index, edge_type)
    check_count("num_nodes", nodes)
    check_count("num_rows", rows)
    check_count("num_relations", relations)
    if not run:
        return _traced_handle()
    make = plan_cache._find if cached else plan_graph
    return handle_of([make(Edges(edge_index, edge_type, source_first), (rows, nodes, relations))])


def confirm_plan(
    run: bool,
    handle: Tensor,
    edge_index: Tensor,
    edge_type: Tensor | None,
    source_first: bool = False,
) -> Tensor:
    """Gives a new handle, since compiled code would drop a check whose result nothing uses."""
    check_edges(edge_index, edge_type)
    if not run:
        return _traced_handle()
    graph = graph_of(handle)
    graph.check_same_edges(Edges(edge_index, edge_type, source_first))
    return handle_of([graph])


def subgraph(run: bool, handle: Tensor, mask: Tensor) -> Tensor:
    check_dense("the mask", mask, 1)
    if mask.dtype is not torch.bool:
        raise TypeError(f"rspmm: the mask is {mask.dtype}, but must be torch.bool")
    return handle_of([graph_of(handle).subgraph(mask)]) if run else _traced_handle()


def edges(
    run: bool, handle: Tensor, device: torch.device, count: int | None, for_hooks: bool
) -> Tensor:
    """A plan's rows, columns and types. With `for_hooks`, only if saved tensors may be copied."""
    length: Any = count
    if count is None:
        length = graph_of(handle).edges if run else torch.library.get_ctx().new_dynamic_size()
    out = torch.empty(3, length, dtype=torch.int64, device=device)
    if run and for_hooks and not saved_tensors_have_hooks():
        out[:, :1] = -1  # No plan can be made of it.
    elif run:
        graph_of(handle).plan.copy_edges(export(out), launch(device))
    return out


def saved_tensors_have_hooks() -> bool:
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def _traced_handle() -> Tensor:
    return torch.zeros(1, dtype=torch.int64, device="cpu")


def rspmm(run: bool, *arguments: Any) -> Tensor:
    given = parse_forward(False, arguments)
    call = _CheckedCall(run, given)
    sum = check_choice("sum", given.sum, SUMS)
    out = call.output()
    if run:
        _core.rspmm(call.plan, call.messages, SUMS[sum], export(out), launch(out.device))
    return out


def rspmm_backward(run: bool, *arguments: Any) -> tuple[Tensor, ...]:
    given, extremes, [out_gradient], wanted = parse_backward(False, arguments)
    call = _CheckedCall(run, given)
    sum = check_choice("sum", given.sum, SUMS)
    check_output("out_gradient", out_gradient, call.rows, call.input)
    out = extremes[0] if extremes else None
    if out is not None:
        check_output("out", out, call.rows, call.input)
    elif extremes:
        raise ValueError(f"rspmm: out is None, but the gradient of {sum} needs it")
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
    call = _CheckedCall(run, parse_forward(True, arguments))
    out = tuple(call.output() for _ in range(4))
    if run:
        _core.pna(call.plan, call.messages, [export(each) for each in out], launch(out[0].device))
    return out


def pna_backward(run: bool, *arguments: Any) -> tuple[Tensor, ...]:
    given, (max, min), out_gradients, wanted = parse_backward(True, arguments)
    call = _CheckedCall(run, given)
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
