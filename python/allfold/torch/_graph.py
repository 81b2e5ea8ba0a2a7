"""A planned graph, and the tensor that stands for it in an operator's arguments."""

import itertools
import re
import secrets
import sys
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from allfold import _core
from allfold.torch._tensors import export, launch

# The rows of the output, of `input` and of `relation`.
Shape = tuple[int, int, int]

# A random start keeps a handle from another process from naming a graph of this one.
_serials = itertools.count(secrets.randbits(62) + 1)
_alive: "weakref.WeakValueDictionary[int, Graph]" = weakref.WeakValueDictionary()


class _Ticket(bytearray):
    """A handle's storage. It holds the serial numbers of graphs, and keeps those alive."""

    __slots__ = ("graphs",)
    graphs: "Sequence[Graph]"


class Edges(NamedTuple):
    ends: Tensor
    types: Tensor | None
    source_first: bool

    def exported(self) -> tuple[object, object, bool]:
        return export(self.ends), export(self.types), self.source_first


def plan_graph(edges: Edges, shape: Shape) -> "Graph":
    device = edges.ends.device
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"rspmm: edge_index is on {device}, but must be on cpu or cuda")
    try:
        return Graph(_core.GraphPlan(edges.exported(), shape, launch(device)), shape, device)
    except ValueError as error:
        message = str(error).removeprefix("Plan: ")
    if not edges.source_first:
        raise ValueError(f"rspmm: {message}")
    message = re.sub(r"(?<=edge_index\[)[01]", lambda row: str(1 - int(row[0])), message)
    raise ValueError(f"propagate: {message.replace('input', 'x')}")


class Graph:
    def __init__(self, plan: _core.GraphPlan, shape: Shape, device: torch.device) -> None:
        self.plan, self.shape, self.device = plan, shape, device
        self.edges, self.memory = plan.edges, plan.memory
        serial = next(_serials)
        self.serial = serial.to_bytes(8, sys.byteorder)
        _alive[serial] = self

    def matches(self, edges: Edges, shape: Shape) -> bool:
        return (
            shape == self.shape
            and edges.ends.shape[1] == self.edges
            and edges.ends.device == self.device
            and self.plan.matches(edges.exported(), launch(self.device))
        )

    def check_same_edges(self, edges: Edges) -> None:
        if (device := edges.ends.device) != self.device:
            raise ValueError(f"rspmm: edge_index is on {device}, but the plan is on {self.device}")
        if (count := edges.ends.shape[1]) != self.edges:
            raise ValueError(f"rspmm: edge_index has {count} edges, but the plan has {self.edges}")
        if not self.matches(edges, self.shape):
            raise ValueError(
                "rspmm: edge_index or edge_type differs from the plan's edges: make a new plan, "
                "or pass None for both to use the plan's"
            )

    def subgraph(self, mask: Tensor) -> "Graph":
        if mask.device != self.device:
            raise ValueError(
                f"rspmm: the mask is on {mask.device}, but the plan is on {self.device}"
            )
        return Graph(self.plan.subgraph(export(mask), launch(self.device)), self.shape, self.device)

    def check_fit(
        self, rows: int, weight: Tensor | None, relation: Tensor | None, input: Tensor
    ) -> None:
        if input.device != self.device:
            raise ValueError(f"rspmm: input is on {input.device}, but the plan is on {self.device}")
        given = rows, input.shape[0], self.shape[2] if relation is None else relation.shape[0]
        if given != self.shape:
            names = "the output", "input", "relation"
            for name, count, planned in zip(names, given, self.shape, strict=True):
                if count != planned:
                    raise ValueError(f"rspmm: {name} has {count} rows, but the plan has {planned}")
        if weight is not None and weight.shape[0] != self.edges:
            raise ValueError(
                f"rspmm: edge_weight has {weight.shape[0]} entries, but the graph has "
                f"{self.edges} edges"
            )


def handle_of(graphs: Sequence[Graph]) -> Tensor:
    """As a tensor, a plan passes through compiled code, and a new one compiles nothing anew."""
    ticket = _Ticket(b"".join([each.serial for each in graphs]))
    ticket.graphs = graphs
    return torch.frombuffer(ticket, dtype=torch.int64)


def living_graph(handle: Tensor) -> Graph | None:
    is_handle = (
        handle.is_cpu
        and handle.layout is torch.strided
        and handle.dtype is torch.int64
        and handle.shape == (1,)
        and handle.untyped_storage().nbytes() != 0
    )
    return _alive.get(handle.item()) if is_handle else None  # type: ignore[arg-type]


def graph_of(handle: Tensor) -> Graph:
    graph = living_graph(handle)
    if graph is None:
        raise ValueError("rspmm: plan is not from torch.ops.allfold.plan, or has been freed")
    return graph
